"""Reads a session file as a conversation.

The file's entries form a tree, and the active branch is the last entry with its ancestors. So the file is
read from its end, and only as far back as the reader looks.
"""

import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

from attrs import Factory, define

from .messages import Record, blocks, mapping, number, parse, sequence, string, text_of

_BLOCK = 1 << 18


@define(eq=False)
class Said:
    """Any part of a conversation that is not a tool call."""

    who: Literal["user", "assistant", "thinking", "notice", "error"]
    text: str


@define(eq=False)
class ToolCall:
    id: str
    name: str
    arguments: Record
    status: Literal["pending", "success", "error"] = "pending"
    output: str = ""
    diff: str | None = None
    started: float | None = None
    seconds: float | None = None
    nested: list["ToolCall"] = Factory(list)
    # A nested call that is known only from the stream has this, in place of a name and arguments.
    description: str = ""


Item = Said | ToolCall


class Transcript:
    """The loaded part of a conversation. It does no reading: its owner gives it the file's bytes.

    `take_earlier` and then `load_earlier` extend it backwards, and `take_later` forwards.
    """

    def __init__(self, size: int) -> None:
        """Begins at the end of a file that has `size` bytes."""
        # The loaded part of the active branch, oldest first.
        self.items: list[Item] = []
        # `items` reaches back to the start of the conversation.
        self.whole = not size
        # It has been given the bytes between these two.
        self.start = self.end = size
        # The lines that come before the loaded part, and the pieces of the line before those.
        self.unloaded: deque[bytes] = deque()
        self._first_line: deque[bytes] = deque()
        # The pieces of a last line that has no newline yet. None until it is known whether there is one.
        self._last_line: list[bytes] | None = None if size else []
        # The ids of the branch's last entry, and of the parent of its earliest loaded one.
        self._leaf: str | None = None
        self._wanted: str | None = None
        # By the call's id: calls whose result is still to come, and results whose call is further back.
        self._calls: dict[str, ToolCall] = {}
        self._results: dict[str, Record] = {}

    @property
    def earlier_bytes(self) -> tuple[int, int] | None:
        """The offset and the length of the bytes to give `take_earlier` next, if it can use any."""
        length = min(self.start, _BLOCK)
        return (self.start - length, length) if length and not self.whole else None

    def take_earlier(self, data: bytes) -> None:
        self.start -= len(data)
        before, *lines = data.split(b"\n")
        if not self.start:
            before, lines = b"", [before, *lines]
        if lines:
            lines[-1] += b"".join(self._first_line)
            self._first_line.clear()
            if self._last_line is None:
                # Pi may be in the middle of writing it.
                self._last_line = [] if parse(lines[-1]) else [lines.pop()]
            self.unloaded.extendleft(reversed(lines))
        self._first_line.appendleft(before)

    def load_earlier(self, count: int | None = None) -> list[Item]:
        """Adds at least `count` items to the front, or all that it has the bytes for, and returns them."""
        earlier: list[Item] = []
        while self.unloaded and not self.whole and (count is None or len(earlier) < count):
            if self._is_next_ancestor(entry := parse(self.unloaded.pop())):
                earlier += reversed(self._items_of(entry))
        self.whole = self.whole or not (self.start or self.unloaded)
        earlier.reverse()
        self.items[:0] = earlier
        return earlier

    def read_earlier(self, read: Callable[[int, int], bytes], count: int | None = None) -> None:
        """Loads until it has `count` items or all. `read` takes an offset and a length, and blocks."""
        while (count is None or len(self.items) < count) and (wanted := self.earlier_bytes):
            if not (data := read(*wanted)):
                return
            self.take_earlier(data)
            self.load_earlier()

    def _is_next_ancestor(self, entry: Record) -> bool:
        """Says whether an entry, met while reading backwards, is on the active branch, and steps to it if
        so.
        """
        if not entry or entry.get("type") == "session":
            return False
        # The oldest format has no ids: it is one line of descent.
        if "id" not in entry:
            return True
        if self._wanted not in (None, entry["id"]):
            return False
        self._leaf = self._leaf or string(entry["id"])
        self._wanted = string(entry.get("parentId")) or None
        self.whole = self._wanted is None
        return True

    def take_later(self, data: bytes) -> bool:
        """Adds what was appended, once an item has been loaded or it is `whole`.

        Returns False if the conversation has moved to another branch, which needs a new `Transcript`.
        """
        self.end += len(data)
        *lines, rest = data.split(b"\n")
        pieces = self._last_line or []
        if lines:
            lines[0], pieces = b"".join((*pieces, lines[0])), []
        self._last_line = [*pieces, rest]
        for entry in map(parse, lines):
            if entry and entry.get("type") != "session":
                if entry.get("parentId") != self._leaf:
                    return False
                self._leaf = entry.get("id")
                self.items += self._items_of(entry)
        return True

    def _items_of(self, entry: Record) -> list[Item]:
        match entry.get("type"):
            case "message":
                return self._message(entry, mapping(entry.get("message")))
            case "compaction":
                return [Said("notice", f"Context compacted. Summary:\n{string(entry.get('summary'))}")]
            case "branch_summary":
                return [Said("notice", f"Back from another branch:\n{string(entry.get('summary'))}")]
            case "custom_message" if entry.get("display"):
                return [Said("notice", text_of(entry.get("content")))]
        return []

    def _message(self, entry: Record, message: Record) -> list[Item]:
        match message.get("role"):
            case "user":
                text = _with_images(message.get("content"))
                return [Said("notice" if text.startswith("[agent-board]") else "user", text)]
            case "assistant":
                return self._response(entry, message)
            case "toolResult":
                call_id = string(message.get("toolCallId"))
                if call := self._calls.pop(call_id, None):
                    _finish(call, entry)
                else:
                    self._results[call_id] = entry
            case "bashExecution":
                status: Literal["error", "success"] = "error" if message.get("exitCode") else "success"
                return [
                    ToolCall(
                        "", "bash", {"command": message.get("command")}, status, string(message.get("output"))
                    )
                ]
            case "custom" | "hookMessage" if message.get("display"):
                return [Said("notice", text_of(message.get("content")))]
        return []

    def _response(self, entry: Record, message: Record) -> list[Item]:
        items: list[Item] = []
        for block in blocks(message.get("content")):
            if block.get("type") == "toolCall":
                call = ToolCall(
                    string(block.get("id")), string(block.get("name")), mapping(block.get("arguments"))
                )
                call.started = _time(entry)
                if result := self._results.pop(call.id, None):
                    _finish(call, result)
                elif not self.items or entry.get("id") == self._leaf:
                    self._calls[call.id] = call
                items.append(call)
            elif text := string(block.get("thinking")).strip():
                items.append(Said("thinking", text))
            elif text := string(block.get("text")).strip():
                items.append(Said("assistant", text))
        if trouble := _TROUBLE.get(string(message.get("stopReason"))):
            items.append(Said("error", string(message.get("errorMessage")) or trouble))
        return items


_TROUBLE = {
    "error": "The provider reported an error",
    "aborted": "Aborted",
    "length": "Cut off at the output limit",
}


def _finish(call: ToolCall, entry: Record) -> None:
    """Fills in a tool call from the entry with its result."""
    result = mapping(entry.get("message"))
    call.status = "error" if result.get("isError") else "success"
    call.output = _with_images(result.get("content"))
    call.diff = string(mapping(result.get("details")).get("diff")) or None
    if took := number(result.get("durationMs")):
        call.seconds = took / 1000
    elif call.started and (ended := _time(entry)):
        call.seconds = ended - call.started
    for nested in map(mapping, sequence(mapping(result.get("nestedCalls")).get("calls"))):
        inner = ToolCall(
            string(nested.get("id")), string(nested.get("name")), mapping(nested.get("arguments"))
        )
        inner.status = "success" if nested.get("status") == "ok" else "error"
        inner.output = string(nested.get("error"))
        inner.seconds = number(nested["durationMs"]) / 1000 if "durationMs" in nested else None
        call.nested.append(inner)


def _with_images(content: object) -> str:
    """Returns a message's text, with a placeholder for each image."""
    images = ["[image]" for block in blocks(content) if block.get("type") == "image"]
    return "\n".join(filter(None, (text_of(content), *images)))


def _time(entry: Record) -> float | None:
    try:
        return datetime.fromisoformat(string(entry.get("timestamp"))).timestamp()
    except ValueError:
        return None


def recent_items(path: str, count: int) -> list[Item]:
    """Returns at least the last `count` items of a session file, or all that it has."""
    with suppress(OSError), Path(path).open("rb") as file:
        transcript = Transcript(os.fstat(file.fileno()).st_size)
        transcript.read_earlier(lambda start, length: os.pread(file.fileno(), length, start), count)
        return transcript.items
    return []
