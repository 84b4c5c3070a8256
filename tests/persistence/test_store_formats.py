"""A store in an older format is read whole, field by field."""

import json
import sqlite3
from collections import Counter
from contextlib import closing

import cattrs
import pytest
from agent_board.domain.rows.overlaps import Overlap
from agent_board.domain.rows.projection import row_of
from agent_board.domain.session.parts.history import History, PastRun
from agent_board.domain.session.parts.landing import Landing
from agent_board.domain.session.parts.run import Wait
from agent_board.domain.session.state import State
from agent_board.persistence.store import Store, inspect
from support.rig import CHECKOUT
from support.simulation import blank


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


def format_2(root, change, choices=None):
    """Returns the first session of a store in format 2 once it has been upgraded, and the store's records."""
    with closing(sqlite3.connect(root / "board.db")) as db, db:
        db.executescript((CHECKOUT / "tests/stores/0.2.0.sql").read_text())
        key, text = db.execute("SELECT * FROM sessions").fetchone()
        change(snapshot := json.loads(text))
        db.execute("UPDATE sessions SET snapshot = ? WHERE id = ?", (json.dumps(snapshot), key))
        db.execute("REPLACE INTO records VALUES ('board/choices', ?)", (json.dumps(choices or {}),))
    with closing(Store.open(root)) as store:
        return next(each for each in store.load()[0] if each.id == key), store.load_records()


def test_what_format_2_had_only_in_sentences_becomes_facts(tmp_path):
    reason = "It fails. `agent-board merge a --resolve` has the session fix it. --force skips the check.\nE1"

    def change(snapshot):
        snapshot |= {"name": "task (small #2)", "attempts": ["a", snapshot["id"]]}
        snapshot["launch"]["model"] = "fake/small"
        snapshot["work"]["landing"] = {"status": "failed", "reason": reason}
        snapshot["run"] = {"queued_at": 0, "seen_at": 0, "waiting_for": "Waiting", "waits_for_budget": True}

    session, _ = format_2(tmp_path, change)
    assert session.attempt_label == "small #2"
    assert session.work.landing == Landing("failed", reason=reason, cause="It fails.", output="E1")
    assert session.run.wait == Wait("budget", "Waiting")


@pytest.mark.parametrize(
    ("stored", "kept"),
    [
        ({"isolation": "auto", "model": "m"}, {"model": "m"}),
        ({"isolation": "in place"}, {"isolation": "in place"}),
        ({"isolation": "auto", "version": 2}, {"isolation": "auto"}),
    ],
)
def test_a_remembered_choice_is_kept_but_not_the_first_releases_default(tmp_path, stored, kept):
    assert format_2(tmp_path, lambda _: None, stored)[1]["board/choices"] == kept


@pytest.mark.parametrize("unread", [True, False])
def test_a_shell_job_that_had_been_seen_stays_done(tmp_path, unread):
    def change(snapshot):
        snapshot |= {"state": "completed", "unread": unread, "run": None, "outcome": {}}
        snapshot["launch"]["shell"] = "true"

    assert row_of(format_2(tmp_path, change)[0], Overlap()).marked_done is not unread


def test_format_2_keeps_its_runs_in_order_and_a_merge_that_was_deleting_goes_on(tmp_path):
    operations = [{"kind": "merging", "step": "delete"}, {"kind": "purging", "step": "delete"}]
    with closing(sqlite3.connect(tmp_path / "board.db")) as db, db:
        db.executescript((CHECKOUT / "tests/stores/0.2.0.sql").read_text())
        db.execute("INSERT INTO records VALUES ('repository//p', ?)", [json.dumps(operations)])
        key, text = db.execute(
            "SELECT * FROM sessions WHERE json_extract(snapshot, '$.name') = 'lands'"
        ).fetchone()
        snapshot, asked = json.loads(text), [f"run {number} \udce9" for number in range(12)]
        snapshot["history"]["runs"] = [snapshot["history"]["runs"][0] | {"asked": each} for each in asked]
        db.execute("REPLACE INTO sessions VALUES (?, ?)", (key, json.dumps(snapshot)))
    with closing(Store.open(tmp_path)) as store:
        (session,) = [each for each in store.load()[0] if each.id == key]
        assert [run.asked for run in session.history.runs] == asked
        assert [each["step"] for each in store.load_records()["repository//p"]] == ["report", "delete"]


def test_a_past_run_is_written_only_when_it_is_new_or_has_changed(tmp_path):
    def write(*runs):
        before = store._db.total_changes
        store.write({"s": blank(history=History(runs))}, {})
        return store._db.total_changes - before

    runs = [PastRun(str(number), State.IDLE, 0, 0, 0, 0, 0, None, None) for number in range(50)]
    with closing(Store.open(tmp_path)) as store:
        assert [write(*runs[:49]), write(*runs[:49]), write(*runs)] == [50, 1, 2]
        assert write(runs[1], *runs[1:48]) == 4
        assert store.load()[0][0].history.runs == (runs[1], *runs[1:48])
        store.write({"s": None}, {})
        assert not store._db.execute("SELECT * FROM runs").fetchall()
