"""The way from a key press or a paste to the view on top."""

from collections.abc import Awaitable, Callable
from typing import Any

from ...domain.limits import TEXT_BYTES
from ..context.keymap import Keymap
from ..kit.navigation import Navigator
from ..kit.status_line import StatusLine
from .word_starts import WordStarts

_PASTE_BEGIN, _PASTE_END = b"\x1b[200~", b"\x1b[201~"
# A paste is gathered up to this size, which is more than can be sent. A larger one is dropped whole, and
# the user is told.
LONGEST_PASTE = 2 * TEXT_BYTES


class Keyboard:
    def __init__(
        self,
        navigator: Navigator,
        keymap: Keymap,
        status: StatusLine,
        is_ignored: Callable[[str], bool],
        on_mouse: Callable[[Any], object],
        spawn: Callable[[Callable[[], Awaitable[object]]], None],
    ) -> None:
        self._navigator = navigator
        self._keymap = keymap
        self._status = status
        self._is_ignored = is_ignored
        self._on_mouse = on_mouse
        self._words = WordStarts(navigator, keymap, spawn, self._run_key)
        self.has_been_used = False
        self._in_paste = False
        self._paste_bytes = bytearray()
        self._paste_overflowed = False

    def take(self, events: list[Any], raw: list[int]) -> list[Any]:
        """Handles the keys and clicks of one read in their order, and returns the resizes for urwid.

        Urwid reports a paste key by key. Typed that way it would take quadratic time and its first newline
        would send it, so it is gathered from the raw bytes instead.
        """
        if self._in_paste or "begin paste" in events:
            self._gather(raw)
        for_urwid = []
        for event in events:
            if event == "begin paste":
                self._words.end_doubt()
                self._in_paste = True
            elif event == "end paste":
                self._end_paste()
            elif event == "window resize":
                for_urwid.append(event)
            elif self._in_paste:
                continue
            elif event in ("focus in", "focus out"):
                self._words.end_doubt()
            elif isinstance(event, str):
                self.press(event)
            else:
                self._words.end_doubt()
                self._on_mouse(event)
        if not self._in_paste:
            self._paste_bytes.clear()
        return for_urwid

    def press(self, key: str) -> None:
        self.has_been_used = True
        if self._is_ignored(key):
            return
        self._status.clear()
        self._words.press(key)

    def _run_key(self, key: str) -> None:
        """Runs the action that a key has in the top view, or else types the key there."""
        view = self._navigator.top
        action = self._keymap.action(view.context, key)
        if action and view.act(action):
            pass
        elif action == "help":
            from ..context.help import HelpView

            self._navigator.open(HelpView(self._navigator, self._keymap, only=view.context))
        else:
            view.type(key)
        self._navigator.top.after_input()

    def _gather(self, raw: list[int]) -> None:
        if len(self._paste_bytes) > LONGEST_PASTE:
            self._paste_bytes, self._paste_overflowed = bytearray(_PASTE_BEGIN), True
        self._paste_bytes += bytes(raw)

    def _end_paste(self) -> None:
        _, _, from_start = self._paste_bytes.partition(_PASTE_BEGIN)
        # What follows may hold the start of another paste.
        pasted, _, self._paste_bytes = from_start.partition(_PASTE_END)
        self._in_paste, self.has_been_used = False, True
        if self._paste_overflowed:
            self._paste_overflowed = False
            self._status.error("The paste is over 8 MiB. Put it in a file and name the file instead.")
            return
        text = pasted.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
        self._navigator.top.paste(text)
        self._navigator.top.after_input()
