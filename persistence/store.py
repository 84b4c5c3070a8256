"""Session snapshots in SQLite. Calls block; the persister makes them in a thread.

A reply's text is written once, beside the snapshot that is rewritten at every change.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Self

import cattrs

from ..domain.codec import explain, strict_converter
from ..domain.errors import Refusal
from ..domain.session import Session

# Entry n takes a store from version n to n + 1. A new field with a default needs no entry.
_MIGRATIONS = (
    """
    CREATE TABLE sessions (id TEXT PRIMARY KEY, snapshot TEXT NOT NULL);
    CREATE TABLE replies (session TEXT, id TEXT, text TEXT NOT NULL, PRIMARY KEY (session, id));
    CREATE TABLE records (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    """,
)
VERSION = len(_MIGRATIONS)
_converter = strict_converter()


def database_file(root: Path) -> Path:
    return root / "board.db"


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    @classmethod
    def open(cls, root: Path) -> Self:
        path = database_file(root)
        try:
            if not path.exists():
                path.touch(0o600)
            version = _checked_version(path)
            db = sqlite3.connect(path, check_same_thread=False)
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = FULL")
            for number, script in enumerate(_MIGRATIONS[version:], version + 1):
                db.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")
        except (sqlite3.Error, OSError) as error:
            raise _unusable(path, error) from None
        return cls(db)

    def close(self) -> None:
        self._db.close()

    def load(self) -> tuple[list[Session], list[str]]:
        """The sessions, and a warning for each that can't be read. Those stay as they are."""
        texts: dict[str, dict[str, bytes]] = defaultdict(dict)
        sessions, warnings = [], []
        try:
            for session_id, reply_id, text in self._db.execute(
                "SELECT session, id, CAST(text AS BLOB) FROM replies"
            ):
                texts[session_id][reply_id] = text
            for session_id, snapshot in self._db.execute("SELECT id, CAST(snapshot AS BLOB) FROM sessions"):
                try:
                    sessions.append(_restore(snapshot, texts.get(session_id, {})))
                except (ValueError, LookupError, TypeError, cattrs.BaseValidationError) as error:
                    why = explain(error) if isinstance(error, cattrs.BaseValidationError) else repr(error)
                    warnings.append(
                        f"Session {session_id} is damaged in the store and is left out ({why:.120})."
                    )
        except sqlite3.Error as error:
            raise _unusable("board.db", error) from None
        return sessions, warnings

    def load_records(self) -> dict[str, Any]:
        """What is kept beside the sessions. A damaged record is left out, and stays as it is."""
        records = {}
        for key, value in self._db.execute("SELECT key, CAST(value AS BLOB) FROM records"):
            with suppress(ValueError):
                records[key] = json.loads(value)
        return records

    def write(self, changes: Mapping[str, Session | None], records: Mapping[str, Any]) -> None:
        """All or nothing. None removes a session or a record."""
        with self._db:
            for key, value in records.items():
                self._db.execute("DELETE FROM records WHERE key = ?", (key,))
                if value is not None:
                    self._db.execute("INSERT INTO records VALUES (?, ?)", (key, json.dumps(value)))
            for session_id, session in changes.items():
                self._write_replies(session_id, session)
                if session is None:
                    self._db.execute("DELETE FROM sessions WHERE id = ?", (session_id,))
                    continue
                snapshot = _converter.unstructure(session)
                for reply in snapshot["outbox"]:
                    del reply["text"]
                self._db.execute("REPLACE INTO sessions VALUES (?, ?)", (session_id, json.dumps(snapshot)))

    def _write_replies(self, session_id: str, session: Session | None) -> None:
        wanted = {reply.id: reply.text for reply in session.outbox} if session else {}
        held = {row[0] for row in self._db.execute("SELECT id FROM replies WHERE session = ?", (session_id,))}
        for reply_id in held - wanted.keys():
            self._db.execute("DELETE FROM replies WHERE session = ? AND id = ?", (session_id, reply_id))
        for reply_id in wanted.keys() - held:
            self._db.execute(
                "INSERT INTO replies VALUES (?, ?, ?)", (session_id, reply_id, json.dumps(wanted[reply_id]))
            )


def inspect(root: Path) -> tuple[int, list[str]]:
    """How many sessions a store holds and what is wrong with it, without writing to it."""
    path = database_file(root)
    try:
        if not path.exists() or not _checked_version(path):
            return 0, []
        with closing(_read_only(path)) as db:
            sessions, warnings = Store(db).load()
    except sqlite3.Error as error:
        raise _unusable(path, error) from None
    return len(sessions), warnings


def _restore(snapshot: bytes, texts: Mapping[str, bytes]) -> Session:
    fields = json.loads(snapshot)
    for reply in fields["outbox"]:
        reply["text"] = json.loads(texts[reply["id"]])
    return _converter.structure(fields, Session)


def _read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)


def _checked_version(path: Path) -> int:
    with closing(_read_only(path)) as db:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise Refusal(
            f"{path} was written by a newer agent-board (format {version}; this one reads {VERSION}). "
            "Upgrade agent-board. The store was not changed."
        )
    return version


def _unusable(path: object, error: Exception) -> Refusal:
    return Refusal(
        f"The store {path} can't be used: {error}. Check the disk, or move the file aside to start afresh."
    )
