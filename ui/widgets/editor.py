"""The text box for tasks, replies and filters."""

import re
from collections.abc import Callable
from typing import Any

import urwid

from ...domain.text import printable

# Laying out a longer paste at every key would make typing lag, so a token stands for it.
_LONGEST_INLINE = 2000
_TOKEN = re.compile(r"\[paste #\d+, [\d,]+ (?:lines|characters)\]")
_TALLEST = 8


class Editor(urwid.Edit):
    def __init__(self, placeholder: str = "", on_change: Callable[[], None] = lambda: None) -> None:
        super().__init__(("accent", " ❯ "), placeholder=("faint", placeholder))
        self._command_map = urwid.command_map.copy()
        self._command_map.bind_readline()
        self._command_map.bind(urwid.CURSOR_LEFT, "ctrl b")
        self._command_map.bind(urwid.CURSOR_RIGHT, "ctrl f")
        self._pastes: dict[str, str] = {}
        self._cleared = ""
        self._on_change = on_change
        urwid.connect_signal(self, "postchange", lambda *_: self._on_change())

    @property
    def value(self) -> str:
        return _TOKEN.sub(lambda token: self._pastes.get(token[0], token[0]), self.edit_text)

    @value.setter
    def value(self, text: str) -> None:
        self._pastes = {}
        self.set_edit_text(self._shown(text))
        self.edit_pos = len(self.edit_text)

    def paste(self, text: str) -> None:
        self.insert_text(self._shown(text))

    def _shown(self, text: str) -> str:
        if len(text) <= _LONGEST_INLINE and printable(text) == text:
            return text
        lines = text.count("\n") + 1
        token = (
            f"[paste #{len(self._pastes) + 1}, "
            f"{f'{lines:,} lines' if lines > 1 else f'{len(text):,} characters'}]"
        )
        self._pastes[token] = text
        return token

    def continues_line(self) -> bool:
        """Turns a backslash before the caret into a new line, if there is one."""
        before, after = str(self.edit_text[: self.edit_pos]), self.edit_text[self.edit_pos :]
        if before.endswith("\\"):
            self.set_edit_text(f"{before[:-1]}\n{after}")
            self.edit_pos = len(before)
        return before.endswith("\\")

    def has_line(self, direction: int, width: int) -> bool:
        """Whether there is a line on the screen above or below the caret."""
        line = self.position_coords(width, self.edit_pos)[1]
        return bool(line > 0 if direction < 0 else line < self.rows((width,)) - 1)

    def clear(self) -> None:
        """Ctrl+Y brings it back."""
        self._cleared, self.value = self.value, ""

    def keypress(self, size: Any, key: str) -> str | None:
        if key == "ctrl y" and self._cleared:
            self.paste(self._cleared)
            self._cleared = ""
            return None
        text, position = str(self.edit_text), self.edit_pos
        unhandled = super().keypress(size, key)
        # A token is one character: the caret passes over it, and a delete takes all of it.
        start, end = self.edit_pos, self.edit_pos + len(text) - len(self.edit_text)
        for token in _TOKEN.finditer(text) if self._pastes and end >= start else ():
            if start == end and token.start() < start < token.end():
                self.edit_pos = token.end() if start > position else token.start()
            elif start < end and (token.start() < start < token.end() or token.start() < end < token.end()):
                start, end = min(start, token.start()), max(end, token.end())
                self.set_edit_text(text[:start] + text[end:])
                self.edit_pos = start
        return unhandled


class EditorBox(urwid.WidgetWrap[urwid.Filler[Editor]]):
    """An editor that grows with its text, and then scrolls."""

    _sizing = frozenset([urwid.FLOW])
    no_cache = ["render", "rows"]  # noqa: RUF012

    def __init__(self, editor: Editor, active: Callable[[], bool] = lambda: True) -> None:
        super().__init__(urwid.Filler(editor, valign="top"))
        self._editor = editor
        self._active = active

    def sizing(self) -> frozenset[urwid.Sizing]:
        return self._sizing

    def pack(self, size: tuple[int], focus: bool = False) -> tuple[int, int]:  # type: ignore[override]
        return size[0], self.rows(size)

    def rows(self, size: tuple[int], focus: bool = False) -> int:
        return min(self._editor.rows(size), _TALLEST)

    def render(self, size: tuple[int], focus: bool = False) -> urwid.Canvas:  # type: ignore[override]
        # The terminal's own cursor sits at the caret, where an input method needs it.
        return self._w.render((size[0], self.rows(size)), self._active())

    def mouse_event(self, *_: object) -> bool:
        return False
