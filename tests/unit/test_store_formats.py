"""A store in an older format is read whole, field by field."""

import json
import sqlite3
from collections import Counter
from contextlib import closing

import cattrs
from agent_board.persistence.store import Store, inspect
from support.rig import CHECKOUT


def values_in(value):
    """Every plain value, however it is nested."""
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return [each for item in items for each in values_in(item)]
    return [] if value is None else [json.dumps(value)]


def test_format_1_loses_no_value_and_a_damaged_snapshot_stays_as_it_was(tmp_path):
    with closing(sqlite3.connect(tmp_path / "board.db")) as db:
        db.executescript((CHECKOUT / "tests/stores/0.1.0.sql").read_text())
        flat = {key: json.loads(snapshot) for key, snapshot in db.execute("SELECT * FROM sessions")}
        texts = db.execute("SELECT session, text FROM replies").fetchall()
        db.executescript("INSERT INTO sessions VALUES ('damaged', '[1')")
    assert inspect(tmp_path)[0] == len(flat)
    # The first round reads the old format, and the second what the first wrote.
    for _ in range(2):
        with closing(Store.open(tmp_path)) as store:
            sessions, warnings = store.load()
            store.write({session.id: session for session in sessions}, {})
        assert (len(sessions), len(warnings)) == (len(flat), 1)
        for session in sessions:
            expected = values_in(flat[session.id]) + [text for key, text in texts if key == session.id]
            # Fields that were added since have their defaults.
            assert Counter(values_in(cattrs.unstructure(session))) >= Counter(expected)
    with closing(sqlite3.connect(tmp_path / "board.db")) as db:
        assert db.execute("SELECT snapshot FROM sessions WHERE id = 'damaged'").fetchone() == ("[1",)
        assert db.execute("PRAGMA user_version").fetchone() == (3,)
