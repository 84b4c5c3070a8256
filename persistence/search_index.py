"""Full-text search of transcripts. The index is a file of its own, and can be deleted at any time."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path

from ..domain.errors import Code, Refusal
from ..domain.text import one_line

# Reads a session file from a byte on, and yields each piece of text with the byte after its entry.
Reader = Callable[[str, int], Iterator[tuple[str, int]]]

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS files (session TEXT PRIMARY KEY, identity TEXT, indexed INTEGER);
    CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5(text, session UNINDEXED);
"""
# Scripts that put no spaces between words, which the tokenizer needs.
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")


def search(root: Path, files: Mapping[str, str], read: Reader, query: str) -> dict[str, str]:
    """Returns an excerpt for each session that has every word of the query in one message.

    `files` gives every session's file. The index first catches up with them, so the call blocks.
    """
    if not any(map(str.isalnum, query)):
        raise Refusal("There is nothing to search for. Give at least one word.", Code.INVALID)
    path = root / "search.db"
    with suppress(sqlite3.Error, OSError):
        return _search(path, files, read, query)
    try:
        _discard(path)
        return _search(path, files, read, query)
    except (sqlite3.Error, OSError) as error:
        raise Refusal(
            f"The search index can't be built: {error}. Check the disk.", Code.STORE_FAILED
        ) from None


def forget(root: Path, session_id: str) -> None:
    """Removes a session's entries, and leaves none of its text in the file. Blocks."""
    path = root / "search.db"
    if not path.is_file():
        return
    try:
        with closing(_connect(path)) as db:
            _erase(db, [session_id])
    except sqlite3.Error:
        # On a damaged index or a full disk, this is the only way left to be rid of the text.
        _discard(path)


def _connect(path: Path) -> sqlite3.Connection:
    path.touch(0o600)
    db = sqlite3.connect(path)
    db.execute("PRAGMA synchronous = OFF")
    db.executescript(_SCHEMA)
    return db


def _discard(path: Path) -> None:
    for file in (path, Path(f"{path}-journal")):
        file.unlink(missing_ok=True)


def _erase(db: sqlite3.Connection, sessions: Iterable[str]) -> None:
    """Removes these sessions' text from the index, and from the bytes of its file."""
    keys = [(session,) for session in sessions]
    with db:
        if db.executemany("DELETE FROM texts WHERE session = ?", keys).rowcount > 0:
            # FTS5 only marks words as deleted, until its segments are merged.
            db.execute("INSERT INTO texts (texts) VALUES ('optimize')")
    # Free pages keep their old bytes. The row in `files` goes last, so that an erasure cut short is redone.
    if any(db.execute("SELECT 1 FROM files WHERE session = ?", key).fetchall() for key in keys):
        db.execute("VACUUM")
        with db:
            db.executemany("DELETE FROM files WHERE session = ?", keys)


def _search(path: Path, files: Mapping[str, str], read: Reader, query: str) -> dict[str, str]:
    with closing(_connect(path)) as db:
        # A purge that was killed may not have got as far as `forget`.
        _erase(db, {session for (session,) in db.execute("SELECT session FROM files")} - files.keys())
        with db:
            _update(db, files, read)
        words = one_line(query, 1000).split()
        if _UNSPACED.search(query):
            scan = " AND ".join(["instr(lower(text), lower(?))"] * len(words))
            found = db.execute(f"SELECT session, max(rowid) FROM texts WHERE {scan} GROUP BY session", words)
        else:
            # Quoted, so that nothing in them is query syntax.
            phrases = " ".join(
                '"{}"*'.format(word.replace('"', '""')) for word in words if any(map(str.isalnum, word))
            )
            found = db.execute(
                "SELECT session, max(rowid) FROM texts(?) GROUP BY session ORDER BY 2 DESC", (phrases,)
            )
        return {
            session: _excerpt(db, rowid, words[0]) for session, rowid in found.fetchall() if session in files
        }


def _update(db: sqlite3.Connection, files: Mapping[str, str], read: Reader) -> None:
    """Indexes what each file has gained, or all of a file that was replaced or cut short."""
    known = {session: (identity, indexed) for session, identity, indexed in db.execute("SELECT * FROM files")}
    for session, file in files.items():
        try:
            status = Path(file).stat()
        except OSError:
            continue
        identity = f"{status.st_ino} {file!a}"
        old_identity, indexed = known.get(session, (identity, 0))
        if old_identity != identity or status.st_size < indexed:
            db.execute("DELETE FROM texts WHERE session = ?", (session,))
            indexed = 0
        if status.st_size > indexed:
            with suppress(OSError):
                for text, end in read(file, indexed):
                    indexed = end
                    if text:
                        encodable = text.encode(errors="replace").decode()
                        db.execute("INSERT INTO texts VALUES (?, ?)", (encodable, session))
        if known.get(session) != (identity, indexed):
            db.execute("REPLACE INTO files VALUES (?, ?, ?)", (session, identity, indexed))


def _excerpt(db: sqlite3.Connection, rowid: int, word: str) -> str:
    """Returns a line of an indexed text, from a little before the word."""
    text: str = db.execute("SELECT text FROM texts WHERE rowid = ?", (rowid,)).fetchone()[0]
    start = max(text.lower().find(word.lower()) - 30, 0)
    return ("…" if start else "") + one_line(text[start:], 160)
