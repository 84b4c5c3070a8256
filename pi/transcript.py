"""Reads a session file as a conversation.

The file's entries form a tree, and the active branch is the last entry with its ancestors. So the file is
read from its end, and only as far back as the reader looks.
"""

import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import BinaryIO, Literal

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
    """The loaded part of a conversation. `load_earlier` extends it backwards, and `catch_up` forwards."""

    def __init__(self, path: str) -> None:
        self._path = Path(path)
        self._restart()

    def _restart(self) -> None:
        # The loaded part of the active branch, oldest first.
        self.items: list[Item] = []
        # `items` reaches back to the start of the conversation.
        self.whole = False
        # The bytes of the file that have been read.
        self._start = self._end = self._size()
        # The ids of the branch's last entry, and of the parent of its earliest loaded one.
        self._leaf: str | None = None
        self._wanted: str | None = None
        # By the call's id: calls whose result is still to come, and results whose call is further back.
        self._calls: dict[str, ToolCall] = {}
        self._results: dict[str, Record] = {}

    def _size(self) -> int:
        try:
            return self._path.stat().st_size
        except OSError:
            return 0

    def load_earlier(self, count: int | None = None) -> list[Item]:
        """Adds at least `count` items to the front, or all that there are, and returns them."""
        earlier: list[Item] = []
        if self._start and not self.whole:
            with self._path.open("rb") as file:
                for start, line in _backwards(file, self._start):
                    entry, self._start = parse(line), start
                    if not entry and self._leaf is None and start + len(line) == self._end:
                        # Pi may be in the middle of writing it.
                        self._end = start
                    if self._is_next_ancestor(entry):
                        earlier += reversed(self._items_of(entry))
                    if self.whole or (count is not None and len(earlier) >= count):
                        break
        self.whole = self.whole or not self._start
        earlier.reverse()
        self.items[:0] = earlier
        return earlier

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

    def catch_up(self) -> bool:
        """Reads what was appended. Returns False if the branch changed, and `items` must be loaded afresh."""
        size = self._size()
        if size < self._end:
            self._restart()
            return False
        if size == self._end:
            return True
        with self._path.open("rb") as file:
            file.seek(self._end)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._end += len(line)
                if not (entry := parse(line)) or entry.get("type") == "session":
                    continue
                if entry.get("parentId") != self._leaf:
                    self._restart()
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
                elif self._end > self._start and (not self.items or entry.get("id") == self._leaf):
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


def _backwards(file: BinaryIO, end: int) -> Iterator[tuple[int, bytes]]:
    """Yields each line before the byte `end`, last first, with the byte at which it starts."""
    tail: list[bytes] = []
    while end:
        start = max(end - _BLOCK, 0)
        block = os.pread(file.fileno(), end - start, start)
        stop = len(block)
        while (newline := block.rfind(b"\n", 0, stop)) >= 0:
            yield start + newline + 1, b"".join((block[newline + 1 : stop], *reversed(tail)))
            tail, stop = [], newline
        tail.append(block[:stop])
        end = start
    yield 0, b"".join(reversed(tail))
