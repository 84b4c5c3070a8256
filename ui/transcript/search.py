"""Searching a transcript, from its end backwards. It works in short steps, so keys never wait for it."""

import time
from bisect import bisect_right
from collections.abc import Callable
from functools import partial

import trio
import urwid

from ...pi.transcript import Item
from ..context.requests import Requests
from ..kit.editor import Editor, EditorBox
from ..kit.lines import Line, LinesWidget, rule
from ..kit.navigation import View
from .conversation import ConversationPager
from .text_search import Needle

# The search lets the board read keys and paint at least this often.
_STEP_SECONDS = 0.004
_PROGRESS_SECONDS = 0.2
# Only this much of a pasted text is looked for.
_LONGEST_NEEDLE = 200


class TranscriptSearch:
    """The matches of one text in a conversation, latest first, and which of them is shown."""

    def __init__(self, conversation: ConversationPager, requests: Requests) -> None:
        self._conversation = conversation
        self._requests = requests
        self.needle: Needle | None = None
        self._scan = trio.CancelScope()
        self._is_scanning = False
        # Each item that matches is here, with the number of the matches in all later ones.
        self._found: list[tuple[int, Item]] = []
        self._total = 0
        self._current = 0

    def look_for(self, text: str) -> None:
        """Starts afresh. A blank text ends the search."""
        self._scan.cancel()
        text = " ".join(text[:_LONGEST_NEEDLE].split())
        self.needle = Needle(text) if text else None
        self._found, self._total, self._current, self._is_scanning = [], 0, 0, bool(text)
        self._conversation.mark(self.needle)
        if self.needle:
            self._scan = trio.CancelScope()
            self._requests.spawn(partial(self._find_all, self.needle, self._scan))

    async def _find_all(self, needle: Needle, scope: trio.CancelScope) -> None:
        with scope:
            await trio.lowlevel.checkpoint()
            if self._conversation.reader.file is None:
                await self._conversation.catch_up()
            paused = painted = time.monotonic()
            for item in self._conversation.items_backwards():
                if item is None:
                    await self._conversation.reader.read_earlier()
                elif count := needle.count_in(item):
                    self._add(item, count)
                if time.monotonic() - painted > _PROGRESS_SECONDS:
                    self._requests.redraw()
                    painted = time.monotonic()
                if time.monotonic() - paused > _STEP_SECONDS:
                    await trio.lowlevel.checkpoint()
                    paused = time.monotonic()
            self._is_scanning = False

    def _add(self, item: Item, count: int) -> None:
        self._found.append((self._total, item))
        self._total += count
        if len(self._found) == 1:
            self._show()
            self._requests.redraw()

    def after_stream(self) -> None:
        """Starts afresh if nothing was found, and the text has now been streamed."""
        found_nothing = not (self._total or self._is_scanning)
        if self.needle and found_nothing and self.needle.count_in(self._conversation.response_so_far()):
            self.look_for(self.needle.text)

    def step(self, direction: int) -> None:
        """Shows the next earlier (1) or later (-1) match. Once all are known, it goes round at the ends."""
        wanted = self._current + direction
        if self._total and (0 <= wanted < self._total or not self._is_scanning):
            self._current = wanted % self._total
            self._show()

    def _show(self) -> None:
        index = bisect_right(self._found, self._current, key=lambda found: found[0]) - 1
        in_later_items, item = self._found[index]
        self._conversation.reveal(item, self._current - in_later_items)

    def standing(self) -> Line:
        """Says how far the search has come, as in "2 of 17"."""
        if self._total:
            return [("", f"{self._current + 1:,} of {self._total:,}{'+' if self._is_scanning else ''}")]
        if self._is_scanning:
            return [("dim", "searching…")]
        return [("warn", "no match")] if self.needle else []


class SearchInput(View):
    """The box under a transcript in which the text to look for is typed."""

    context = "search"
    editor: Editor

    def __init__(self, transcript: View, search: TranscriptSearch, on_cancel: Callable[[], None]) -> None:
        super().__init__(transcript.navigator)
        self._search = search
        self._on_cancel = on_cancel
        self.editor = Editor("text to find", on_change=lambda: search.look_for(self.editor.value))
        box = urwid.Pile([LinesWidget(self._title), EditorBox(self.editor, tallest=lambda: 1)])
        self.widget = urwid.Frame(transcript.widget, footer=box, focus_part="footer")

    def _title(self, width: int) -> list[Line]:
        return [rule([("title", "Search")], width, "accent", self._search.standing())]

    def do_submit(self) -> None:
        self.close()

    def do_back(self) -> None:
        self._search.look_for("")
        self._on_cancel()
        self.close()

    def do_up(self) -> None:
        self._search.step(1)

    def do_down(self) -> None:
        self._search.step(-1)
