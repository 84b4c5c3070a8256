"""Searching a transcript, from its end backwards. It works in short steps, so keys never wait for it."""

import time
from collections.abc import Callable
from functools import partial

import trio
import urwid

from ...pi.transcript import Item
from ..navigation import Navigator, View
from ..requests import Requests
from ..widgets.conversation import ConversationPager
from ..widgets.editor import Editor, EditorBox
from ..widgets.lines import Line, LinesWidget, rule
from ..widgets.text_search import Needle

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
        # This has an item, and how many of its matches come later, for each match.
        self._matches: list[tuple[Item, int]] = []
        self._current = 0

    def look_for(self, text: str) -> None:
        """Starts afresh. A blank text ends the search."""
        self._scan.cancel()
        text = " ".join(text[:_LONGEST_NEEDLE].split())
        self.needle = Needle(text) if text else None
        self._matches, self._current, self._is_scanning = [], 0, bool(text)
        self._conversation.mark(self.needle)
        if self.needle:
            self._scan = trio.CancelScope()
            self._requests.spawn(partial(self._find_all, self.needle, self._scan))

    async def _find_all(self, needle: Needle, scope: trio.CancelScope) -> None:
        with scope:
            await trio.lowlevel.checkpoint()
            paused = painted = time.monotonic()
            for item in self._conversation.items_backwards():
                is_first = not self._matches
                self._matches += ((item, later) for later in range(needle.count_in(item)))
                if is_first and self._matches:
                    self._show()
                    self._requests.redraw()
                if time.monotonic() - painted > _PROGRESS_SECONDS:
                    self._requests.redraw()
                    painted = time.monotonic()
                if time.monotonic() - paused > _STEP_SECONDS:
                    await trio.lowlevel.checkpoint()
                    paused = time.monotonic()
            self._is_scanning = False

    def step(self, direction: int) -> None:
        """Shows the next earlier (1) or later (-1) match. Once all are known, it goes round at the ends."""
        wanted = self._current + direction
        if self._matches and (0 <= wanted < len(self._matches) or not self._is_scanning):
            self._current = wanted % len(self._matches)
            self._show()

    def _show(self) -> None:
        self._conversation.reveal(*self._matches[self._current])

    def standing(self) -> Line:
        """Says how far the search has come, as in "2 of 17"."""
        if self._matches:
            return [
                ("", f"{self._current + 1:,} of {len(self._matches):,}{'+' if self._is_scanning else ''}")
            ]
        if self._is_scanning:
            return [("dim", "searching…")]
        return [("warn", "no match")] if self.needle else []


class SearchInput(View):
    """The box under a transcript in which the text to look for is typed."""

    context = "search"
    editor: Editor

    def __init__(
        self, navigator: Navigator, search: TranscriptSearch, above: Callable[[urwid.Pile], urwid.Widget]
    ) -> None:
        """`above` returns the transcript's screen with a widget under it."""
        super().__init__(navigator)
        self._search = search
        self.editor = Editor("text to find", on_change=lambda: search.look_for(self.editor.value))
        self.widget = above(urwid.Pile([LinesWidget(self._title), EditorBox(self.editor, tallest=lambda: 1)]))

    def _title(self, width: int) -> list[Line]:
        return [rule([("title", "Search")], width, "accent", self._search.standing())]

    def do_submit(self) -> None:
        self.close()

    def do_back(self) -> None:
        self._search.look_for("")
        self.close()

    def do_up(self) -> None:
        self._search.step(1)

    def do_down(self) -> None:
        self._search.step(-1)
