"""Full-text search of transcripts. The index is a file of its own, and can be deleted at any time."""

import re
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path

from ..domain.errors import Refusal
from ..domain.text import one_line

# From a file and a byte on: each piece of text, with the byte after its entry.
Reader = Callable[[str, int], Iterator[tuple[str, int]]]

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS files (session TEXT PRIMARY KEY, identity TEXT, indexed INTEGER);
    CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5(text, session UNINDEXED);
"""
# Scripts that put no spaces between words, which the tokenizer needs.
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")


def search(root: Path, files: Mapping[str, str], read: Reader, query: str) -> dict[str, str]:
    """An excerpt for each session that has every word in one message. Blocks."""
    if not any(map(str.isalnum, query)):
        raise Refusal("There is nothing to search for. Give at least one word.")
    path = root / "search.db"
    with suppress(sqlite3.Error):
        return _search(path, files, read, query)
    path.unlink(missing_ok=True)
    try:
        return _search(path, files, read, query)
    except sqlite3.Error as error:
        raise Refusal(f"The search index can't be built: {error}. Check the disk.") from None


def forget(root: Path) -> None:
    """Purged text must not linger in it."""
    (root / "search.db").unlink(missing_ok=True)


def _search(path: Path, files: Mapping[str, str], read: Reader, query: str) -> dict[str, str]:
    path.touch(0o600)
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA synchronous = OFF")
        db.executescript(_SCHEMA)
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
    known = {session: (identity, indexed) for session, identity, indexed in db.execute("SELECT * FROM files")}
    for session, file in files.items():
        with suppress(OSError):
            status = Path(file).stat()
            identity = f"{status.st_ino} {file!a}"
            was, indexed = known.get(session, (identity, 0))
            if was != identity or status.st_size < indexed:
                db.execute("DELETE FROM texts WHERE session = ?", (session,))
                indexed = 0
            if status.st_size > indexed:
                for text, end in read(file, indexed):
                    indexed = end
                    if text:
                        db.execute(
                            "INSERT INTO texts VALUES (?, ?)",
                            (text.encode(errors="replace").decode(), session),
                        )
                db.execute("REPLACE INTO files VALUES (?, ?, ?)", (session, identity, indexed))


def _excerpt(db: sqlite3.Connection, rowid: int, word: str) -> str:
    text: str = db.execute("SELECT text FROM texts WHERE rowid = ?", (rowid,)).fetchone()[0]
    start = max(text.lower().find(word.lower()) - 30, 0)
    return ("…" if start else "") + one_line(text[start:], 160)
