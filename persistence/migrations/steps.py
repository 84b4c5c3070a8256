"""The steps from each store format to the next."""

import json
import sqlite3
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import ledger
from .snapshots import choices_in_format_3, in_format_3, operations_in_format_3

# The key of the record that lists the sessions whose worktrees and records are still as in format 2.
TO_UPGRADE = "sessions to upgrade"


# Entry n takes a store from version n to n + 1. A new field with a default needs no entry.
_MIGRATIONS = (
    """
    CREATE TABLE sessions (id TEXT PRIMARY KEY, snapshot TEXT NOT NULL);
    CREATE TABLE replies (session TEXT, id TEXT, text TEXT NOT NULL, PRIMARY KEY (session, id));
    CREATE TABLE records (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    """,
    # The supervisor fills the ledger. Snapshots of the first format stay until the next step.
    ledger.SCHEMA,
    # Worktrees have git folders of their own, and records of files are in the store. The supervisor sees to
    # both for each session that this lists: see actors/upgrading.py.
    # A reply has room for images, and each past run has a row of its own.
    f"""
    REPLACE INTO records SELECT '{TO_UPGRADE}', json_group_array(id) FROM sessions
    WHERE typeof(id) = 'text' GROUP BY typeof(id);
    UPDATE sessions SET snapshot = coalesce(in_format_3(CAST(snapshot AS BLOB)), snapshot);
    UPDATE records SET value = coalesce(choices_in_format_3(CAST(value AS BLOB)), value)
    WHERE key = 'board/choices';
    UPDATE records SET value = coalesce(operations_in_format_3(CAST(value AS BLOB)), value)
    WHERE CAST(key AS TEXT) LIKE 'repository/%';
    UPDATE replies SET text = '{{"text": ' || text || '}}';
    CREATE TABLE runs (session TEXT, number INTEGER, run TEXT NOT NULL, PRIMARY KEY (session, number));
    INSERT INTO runs SELECT sessions.id, run.key, run.value
    FROM sessions, json_each(iif(json_valid(snapshot), snapshot, '{{}}'), '$.history.runs') AS run;
    UPDATE sessions SET snapshot = json_remove(snapshot, '$.history.runs')
    WHERE id IN (SELECT session FROM runs);
    """,
)


VERSION = len(_MIGRATIONS)


def migrate(db: sqlite3.Connection, version: int) -> None:
    """Brings a database that has this format up to the latest."""
    for convert in (in_format_3, choices_in_format_3, operations_in_format_3):
        db.create_function(convert.__name__, 1, partial(_converted, convert))
    for number, script in enumerate(_MIGRATIONS[version:], version + 1):
        db.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")


def _converted(convert: Callable[[Any], Any], stored: bytes) -> str | None:
    """Returns None for a value that is damaged. Loading the store reports that."""
    try:
        return json.dumps(convert(json.loads(stored)))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
