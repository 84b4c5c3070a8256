"""The store: board.db, an SQLite file that holds a snapshot of each session, records by key and the ledger.

A record is any other JSON that must outlive the supervisor, such as a team's cards or a draft.
A reply's content and each past run are written once, beside the snapshot that is rewritten at every change.
Every call blocks, so the persister makes its writes in a thread.
"""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import cattrs
from attrs import evolve

from ..domain.codec import explain, strict_converter
from ..domain.errors import Code, Refusal
from ..domain.session.parts.history import PastRun
from ..domain.session.record import Session
from ..domain.spending import LedgerLine
from ..domain.text import one_line
from . import ledger
from .migrations.steps import VERSION, migrate

_converter = strict_converter()


def database_file(root: Path) -> Path:
    return root / "board.db"


class Store:
    """An open board.db. Trouble with the file as a whole is raised as a `Refusal`."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path = path
        self._db = connection
        self._purged: set[str] = set()
        # The past runs of each session that has any, as the file has them.
        self._runs: dict[str, tuple[PastRun, ...]] = {}

    @classmethod
    def open(cls, root: Path, *, is_shared: bool = False) -> Self:
        """Opens the store for writing, after creating it or bringing it up to this version.

        One that `is_shared` between computers gets a rollback journal, which needs only POSIX locks. A
        write-ahead log has its index in shared memory, so SQLite rules it out on network file systems.
        """
        path = database_file(root)
        with _explaining_faults(path):
            if not path.exists():
                path.touch(0o600)
            if is_shared:
                # Only a connection that can write rolls back what a dead node left half done.
                with closing(sqlite3.connect(path)) as db:
                    db.execute("PRAGMA user_version")
            version = _checked_version(path)
            db = sqlite3.connect(path, check_same_thread=False, timeout=60 if is_shared else 5)
            # A journal that stays is never hidden from the next node by its cache of missing files.
            db.execute(f"PRAGMA journal_mode = {'TRUNCATE' if is_shared else 'WAL'}")
            db.execute("PRAGMA synchronous = FULL")
            db.execute("PRAGMA secure_delete = ON")
            # On macOS a plain fsync leaves the data in the drive's cache. Elsewhere this does nothing.
            db.execute("PRAGMA fullfsync = ON")
            migrate(db, version)
        return cls(path, db)

    def close(self) -> None:
        self._db.close()

    def load(self) -> tuple[list[Session], list[str]]:
        """Returns the sessions, and a warning for each session or record that can't be read.

        What can't be read stays in the file as it is.
        """
        texts: dict[str, dict[str, bytes]] = defaultdict(dict)
        for key, reply, text in self._select("replies", "session", "id", "text"):
            texts[_from_key(key)][_from_key(reply)] = text
        runs: dict[str, dict[bytes, bytes]] = defaultdict(dict)
        for key, number, run in self._select("runs", "session", "number", "run"):
            runs[_from_key(key)][number] = run
        sessions, warnings = [], []
        for key, snapshot in self._select("sessions", "id", "snapshot"):
            session_id = _from_key(key)
            try:
                sessions.append(_restore(snapshot, texts.pop(session_id, {}), runs.pop(session_id, {})))
                self._note_runs(session_id, sessions[-1])
            except (ValueError, LookupError, TypeError, cattrs.BaseValidationError) as error:
                why = explain(error) if isinstance(error, cattrs.BaseValidationError) else repr(error)
                warnings.append(
                    f"Session {session_id} is damaged in the store and is left out ({why:.120}). "
                    "Its Pi session file is unharmed: `agent-board adopt` it."
                )
        return sessions, warnings + self._read_records()[1]

    def load_records(self) -> dict[str, Any]:
        """Returns the records that can be read."""
        return self._read_records()[0]

    def _read_records(self) -> tuple[dict[str, Any], list[str]]:
        records, warnings = {}, []
        for key, value in self._select("records", "key", "value"):
            try:
                records[_from_key(key)] = json.loads(value)
            except (ValueError, TypeError, RecursionError):
                warnings.append(
                    f"The record “{one_line(_from_key(key))}” is damaged in the store and is left out. "
                    "Restore board.db from a backup if you need it."
                )
        return records, warnings

    def _select(self, table: str, *columns: str) -> Iterator[tuple[bytes, ...]]:
        """Reads columns as bytes, so that text which is not UTF-8 spoils only its own row."""
        as_bytes = ", ".join(f"CAST(ifnull({column}, '') AS BLOB)" for column in columns)
        with _explaining_faults(self._path):
            # One at a time: memory that held them all at once would never be given back.
            yield from self._db.execute(f"SELECT {as_bytes} FROM {table}")

    def write(
        self,
        changes: Mapping[str, Session | None],
        records: Mapping[str, Any],
        spending: Sequence[LedgerLine] = (),
    ) -> None:
        """Stores sessions, records and spending in one transaction. None removes a session or a record.

        Any exception but a `Refusal` means that the file is sound and one of the values can't be stored.
        """
        with _explaining_faults(self._path), self._db:
            ledger.write(self._db, spending)
            for key, value in records.items():
                self._db.execute("DELETE FROM records WHERE key = ?", (_to_key(key),))
                if value is not None:
                    self._db.execute("INSERT INTO records VALUES (?, ?)", (_to_key(key), json.dumps(value)))
            for session_id, session in changes.items():
                self._write_session(_to_key(session_id), session)
                self._write_replies(_to_key(session_id), session)
                self._write_runs(session_id, session.history.runs if session else ())
        for session_id, session in changes.items():
            self._note_runs(session_id, session)
        self._purged |= {key for key, session in changes.items() if session is None}
        if self._purged and (records or None in changes.values()):
            self._empty_log(records)

    def _empty_log(self, records: Mapping[str, Any]) -> None:
        """Takes purged text out of SQLite's log. That is repeated until the purge's own record has gone."""
        if records:
            written = json.dumps(records)
            self._purged = {key for key in self._purged if key in written}
        with suppress(sqlite3.Error):
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _write_session(self, key: str | bytes, session: Session | None) -> None:
        if session is None:
            self._db.execute("DELETE FROM sessions WHERE id = ?", (key,))
            return
        snapshot = _converter.unstructure(evolve(session, history=evolve(session.history, runs=())))
        for reply in snapshot["conversation"]["outbox"]:
            del reply["text"], reply["images"]
        self._db.execute("REPLACE INTO sessions VALUES (?, ?)", (key, json.dumps(snapshot)))

    def _write_runs(self, session_id: str, runs: tuple[PastRun, ...]) -> None:
        key, held = _to_key(session_id), self._runs.get(session_id, ())
        if runs and runs is held:
            return
        self._db.execute("DELETE FROM runs WHERE session = ? AND number >= ?", (key, len(runs)))
        for number, run in enumerate(runs):
            if number >= len(held) or run is not held[number]:
                stored = json.dumps(_converter.unstructure(run))
                self._db.execute("REPLACE INTO runs VALUES (?, ?, ?)", (key, number, stored))

    def _note_runs(self, session_id: str, session: Session | None) -> None:
        self._runs.pop(session_id, None)
        if session and session.history.runs:
            self._runs[session_id] = session.history.runs

    def _write_replies(self, key: str | bytes, session: Session | None) -> None:
        wanted = {_to_key(reply.id): reply for reply in session.conversation.outbox} if session else {}
        held = {row[0] for row in self._db.execute("SELECT id FROM replies WHERE session = ?", (key,))}
        for reply in held - wanted.keys():
            self._db.execute("DELETE FROM replies WHERE session = ? AND id = ?", (key, reply))
        for reply in wanted.keys() - held:
            content = json.dumps({"text": wanted[reply].text, "images": wanted[reply].images})
            self._db.execute("INSERT INTO replies VALUES (?, ?, ?)", (key, reply, content))


def inspect(root: Path) -> tuple[int, list[str]]:
    """Returns how many sessions a store holds and what is wrong with it, without writing to it."""
    sessions, warnings = read_sessions(root)
    return len(sessions), warnings


def read_sessions(root: Path) -> tuple[list[Session], list[str]]:
    """Returns the sessions that a store holds and what is wrong with it, without writing to it."""
    path = database_file(root)
    with _explaining_faults(path):
        if not path.exists():
            return [], []
        version = _checked_version(path)
        with closing(_read_only(path)) as db, closing(sqlite3.connect(":memory:")) as copy:
            db.backup(copy)
            migrate(copy, version)
            return Store(path, copy).load()


@contextmanager
def reading(root: Path) -> Iterator[sqlite3.Connection]:
    """Yields a connection that only reads, for a store that a supervisor has open."""
    path = database_file(root)
    with _explaining_faults(path), closing(_read_only(path)) as db:
        yield db


def _restore(snapshot: bytes, texts: Mapping[str, bytes], runs: Mapping[bytes, bytes]) -> Session:
    fields = json.loads(snapshot)
    if runs:
        fields["history"]["runs"] = [json.loads(runs[b"%d" % number]) for number in range(len(runs))]
    for reply in fields["conversation"]["outbox"]:
        reply |= json.loads(texts[reply["id"]])
    return _converter.structure(fields, Session)


def _to_key(text: str) -> str | bytes:
    """Returns a key as SQLite can hold it: as text, or as a blob if it has lone surrogates.

    That is how Python holds a path that is not UTF-8, and SQLite's text has no room for them.
    """
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode(errors="surrogatepass")
    return text


def _from_key(key: bytes) -> str:
    try:
        return key.decode(errors="surrogatepass")
    except UnicodeDecodeError:
        return key.decode(errors="replace")


def _read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)


def _checked_version(path: Path) -> int:
    """Returns the file's format, and refuses a file that is damaged, read-only or too new."""
    if not path.is_file():
        raise Refusal(f"The store {path} is not a file. Move it aside to start afresh.", Code.STORE_FAILED)
    # Before SQLite opens it: it would make its side files with the same mode, and fail on those later.
    for file in (path, Path(f"{path}-wal"), Path(f"{path}-shm")):
        if not os.access(file, os.R_OK | os.W_OK) and file.exists():
            raise _not_writable(file)
    with closing(_read_only(path)) as db:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            raise Refusal(
                f"{path} was written by a newer agent-board (format {version}; this one reads {VERSION}). "
                "Upgrade agent-board. The store was not changed.",
                Code.STORE_FAILED,
            )
        # Loading reads no index and no free page, so damage there would show only in some later write.
        try:
            verdict: str = db.execute("PRAGMA integrity_check(1)").fetchone()[0]
        except UnicodeDecodeError:
            verdict = "its schema is not text"
    if verdict != "ok":
        raise _damaged(path, verdict.splitlines()[-1])
    return version


@contextmanager
def _explaining_faults(path: Path) -> Iterator[None]:
    """Turns a fault of the file or its disk into a refusal with the remedy."""
    try:
        yield
    except (sqlite3.DataError, sqlite3.IntegrityError, sqlite3.ProgrammingError):
        # These are about a value, not the file.
        raise
    except (sqlite3.Error, OSError) as error:
        # The low byte is the kind of error, without its variant.
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB | sqlite3.SQLITE_ERROR:
                raise _damaged(path, str(error)) from None
            case sqlite3.SQLITE_READONLY:
                raise _not_writable(path) from None
            case sqlite3.SQLITE_BUSY:
                text = f"The store {path} is locked by another program. Close that, then try again."
            case _:
                text = f"The store can't be written ({error}). Free some disk space for {path}."
        raise Refusal(text, Code.STORE_FAILED) from None


def _damaged(path: Path, why: str) -> Refusal:
    return Refusal(
        f"The store {path} is damaged ({one_line(why, 80)}). Restore it from a backup, or move {path.name}* "
        "aside to start afresh; conversations and worktrees are kept apart from it.",
        Code.STORE_FAILED,
    )


def _not_writable(path: Path) -> Refusal:
    return Refusal(
        f"The store {path} is read-only, or not yours. Make it writable (chmod u+rw), "
        "or set AGENT_BOARD_ROOT to another folder.",
        Code.STORE_FAILED,
    )


def ids_elsewhere(root: Path) -> set[str]:
    """Returns the ids of the sessions that are on another machine, or between two, without writing."""
    if not database_file(root).exists():
        return set()
    query = """
        SELECT substr(key, length('remote row/') + 1) FROM records WHERE key LIKE 'remote row/%'
        UNION SELECT json_extract(session.value, '$.id')
        FROM records, json_each(records.value, '$.sessions') AS session WHERE records.key LIKE 'departure/%'
    """
    with reading(root) as db:
        return {session_id for (session_id,) in db.execute(query)}
