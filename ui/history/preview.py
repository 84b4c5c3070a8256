"""A diff to look over beneath a list. Flipping back to one finds it as it was left."""

from collections.abc import Hashable
from typing import Any

import urwid

from ...domain.errors import Refusal
from ...domain.text import one_line
from ..context.requests import Requests
from ..review.cursor import Cursor, Position
from ..review.pane import DiffPane
from ..review.work import ReviewedWork, Subject

# This many diffs are kept, which is enough for all the attempts at a task.
_KEPT = 8


class _UnseenCursor(Cursor):
    """The list above has the selection, so the diff shows none."""

    def is_chosen(self, position: Position) -> bool:
        return False


class _Diff:
    def __init__(self, subject: Subject, requests: Requests) -> None:
        self.cursor = _UnseenCursor()
        self.pane = DiffPane(self.cursor)
        self.work = ReviewedWork(subject, requests, report=lambda _: None, on_files=self.pane.show)
        # What the subject was like when it was last read, and is like now.
        self.read_at: Hashable = object()
        self.version: Hashable = None

    async def read(self) -> None:
        self.read_at = self.version
        try:
            await self.work.load(unseen=False)
            self.pane.placeholder = "No file was changed."
        except Refusal as refusal:
            self.pane.show([])
            self.pane.placeholder = one_line(str(refusal), 400)


class DiffPreview:
    def __init__(self, requests: Requests) -> None:
        self._requests = requests
        self.widget: Any = urwid.WidgetPlaceholder(urwid.SolidFill(" "))
        # The one that was shown last comes last.
        self._diffs: dict[tuple[str, int | None], _Diff] = {}
        self._shown: _Diff | None = None
        self._is_reading = False

    def show(self, subject: Subject, version: Hashable = None) -> None:
        """Shows a diff, which is read again if its `version` has changed."""
        key = subject.row.id, subject.run
        diff = self._diffs[key] = self._shown = self._diffs.pop(key, None) or _Diff(subject, self._requests)
        if len(self._diffs) > _KEPT:
            self._diffs.pop(next(iter(self._diffs))).work.stop()
        diff.version = version
        self.widget.original_widget = diff.pane
        if not self._is_reading and diff.read_at != version:
            self._is_reading = True
            self._requests.spawn(self._read)

    async def _read(self) -> None:
        """Reads one at a time, so that a key which is held down does not start git for each entry."""
        while self._shown and self._shown.read_at != self._shown.version:
            await self._shown.read()
        self._is_reading = False

    def move(self, action: str) -> bool:
        """Scrolls as a key's action says. Returns False if the action is not one that scrolls."""
        if not (self._shown and self._shown.cursor.files):
            return False
        if action in ("up", "down"):
            self._shown.pane.scroll(1 if action == "down" else -1)
            return True
        return self._shown.pane.move(action)

    def close(self) -> None:
        self._shown = None
        for diff in self._diffs.values():
            diff.work.stop()
