"""Reads Pi's session files, and makes the few changes to them that are ours to make.

A session file is JSON Lines: a header, then entries that are only ever appended.
"""

import os
import secrets
import shutil
import uuid
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from ..domain.session.parts.conversation import Flight
from ..domain.session.parts.usage import Usage
from ..domain.session.record import Session
from ..domain.session.recovery import Ended
from .messages import Record, blocks, encode, mapping, parse, response_of, text_of, usage_of


def size(path: str) -> int:
    try:
        return Path(path).stat().st_size
    except OSError:
        return 0


def entries(path: str, start: int = 0) -> Iterator[Record]:
    """Yields the entries from a byte on. Torn lines are skipped, as Pi skips them."""
    with suppress(FileNotFoundError, NotADirectoryError), Path(path).open("rb") as file:
        file.seek(start)
        yield from filter(None, map(parse, file))


def has_recorded(path: str, flight: Flight) -> bool:
    """Says whether the reply in flight has reached the file, and if so makes sure that it is on disk."""
    messages = (mapping(entry.get("message")) for entry in entries(path, flight.offset))
    if sum(message.get("role") == "user" for message in messages) <= flight.ahead:
        return False
    # Pi doesn't sync, and our own copy of the reply is about to go.
    with Path(path).open("rb") as file:
        os.fsync(file.fileno())
    return True


def audit(session: Session) -> Ended:
    """Reads what a Pi that has ended added to its file: the usage, the last response, and our reply."""
    path, usage, last = session.conversation.file, Usage(), None
    results = set()
    if session.launch.shell:
        return Ended(False, usage, 0, None)
    for entry in entries(path, session.conversation.audited_to):
        message = mapping(entry.get("message"))
        if message.get("role") == "assistant":
            response = response_of(message)
            usage, last = usage + response.usage, response
        else:
            usage += usage_of(message or entry)
            if message.get("role") == "toolResult" and not message.get("isError"):
                results.add(str(message.get("toolCallId")))
            last = None if message.get("role") in ("user", "toolResult") else last
    recorded = session.conversation.flight is not None and has_recorded(path, session.conversation.flight)
    # A file that has gone keeps its mark, so that its loss is noticed.
    return Ended(recorded, usage, size(path) or session.conversation.audited_to, last, frozenset(results))


def fork(origin: str, path: str, cwd: str, end: int | None = None) -> int:
    """Copies a conversation, up to the byte `end`, to a new session in another directory.

    Returns the copy's size. It replaces any file at `path`, which an attempt that was killed may have left.
    """
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with Path(origin).open("rb") as source, Path(path).open("wb") as copy:
        header = parse(source.readline())
        copy.write(
            encode(
                header | {"id": str(uuid.uuid4()), "timestamp": _now(), "cwd": cwd, "parentSession": origin}
            )
        )
        for line in source:
            # The origin may be in the middle of writing its last line.
            if not line.endswith(b"\n") or (end is not None and source.tell() > end):
                break
            copy.write(line)
        return copy.tell()


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def append_name(path: str, name: str) -> None:
    """Records a session's name as Pi would. The caller must hold the file's lock."""
    last: Record = {}
    for start in (max(size(path) - 65536, 0), 0):
        for entry in entries(path, start):
            last = entry
        if last:
            break
    # Entries of the oldest format have no ids; Pi migrates such a file when it next opens it.
    if "id" not in last:
        return
    entry = {
        "type": "session_info",
        "id": secrets.token_hex(4),
        "parentId": None if last.get("type") == "session" else last["id"],
        "timestamp": _now(),
        "name": name,
    }
    with Path(path).open("rb+") as file:
        file.seek(-1, os.SEEK_END)
        file.write((b"" if file.read(1) == b"\n" else b"\n") + encode(entry))


def searchable(path: str, start: int) -> Iterator[tuple[str, int]]:
    """Yields the text of each whole entry from a byte on, with the byte after that entry."""
    with Path(path).open("rb") as file:
        file.seek(start)
        for line in file:
            if not line.endswith(b"\n"):
                return
            start += len(line)
            entry = parse(line)
            message = mapping(entry.get("message")) or entry
            content = [] if message.get("role") == "system" else blocks(message.get("content"))
            parts = [
                text_of(content),
                message.get("summary"),
                message.get("errorMessage"),
                message.get("output"),
            ]
            parts += [value for block in content for value in mapping(block.get("arguments")).values()]
            yield "\n".join(part for part in parts if isinstance(part, str) and part), start


def relocate(origin: Path, path: Path, cwd: str) -> int:
    """Copies a session's file for the same session in another directory. Returns how much longer it is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with origin.open("rb") as source, path.open("wb") as copy:
        first = source.readline()
        header = encode(parse(first) | {"cwd": cwd}) if parse(first).get("type") == "session" else first
        copy.write(header)
        shutil.copyfileobj(source, copy)
    return len(header) - len(first)
