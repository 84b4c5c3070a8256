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
_PROMPT = " ❯ "


class _HangingLayout(urwid.StandardTextLayout):
    """Starts each further line of a box under the first one's text, and not under its prompt."""

    def layout(self, text: Any, width: int, align: Any, wrap: Any) -> Any:
        indent = len(_PROMPT)
        if width <= 2 * indent or text[:indent] != _PROMPT:
            return super().layout(text, width, align, wrap)

        def moved(segment: tuple[Any, ...]) -> tuple[Any, ...]:
            columns, *rest = segment
            return columns, *(each + indent if isinstance(each, int) else each for each in rest)

        lines = super().layout(text[indent:], width - indent, align, wrap)
        return [
            [(indent, None) if number else (indent, 0, indent), *map(moved, line)]
            for number, line in enumerate(lines)
        ]


class Editor(urwid.Edit):
    """A box with readline's keys, in which a long or unprintable paste shows as one token."""

    def __init__(self, placeholder: str = "", on_change: Callable[[], None] = lambda: None) -> None:
        super().__init__(("accent", _PROMPT), layout=_HangingLayout(), placeholder=("faint", placeholder))
        self._command_map = urwid.command_map.copy()
        self._command_map.bind_readline()
        self._command_map.bind(urwid.CURSOR_LEFT, "ctrl b")
        self._command_map.bind(urwid.CURSOR_RIGHT, "ctrl f")
        # This maps each token to the text that it stands for.
        self._pastes: dict[str, str] = {}
        self._cleared_text = ""
        self._on_change = on_change
        urwid.connect_signal(self, "postchange", lambda *_: self._on_change())

    @property
    def is_empty(self) -> bool:
        return not self.edit_text

    @property
    def value(self) -> str:
        """The whole text, with each paste in the place of its token."""
        return _TOKEN.sub(lambda token: self._pastes.get(token[0], token[0]), self.edit_text)

    @value.setter
    def value(self, text: str) -> None:
        self._pastes = {}
        self.set_edit_text(self._text_or_token(text))
        self.edit_pos = len(self.edit_text)

    def paste(self, text: str) -> None:
        self.insert_text(self._text_or_token(text))

    def begin_word(self) -> None:
        """Puts the caret at the end of the text, after a space."""
        self.edit_pos = len(self.edit_text)
        if not self.edit_text[-1:].isspace():
            self.insert_text(" ")

    def _text_or_token(self, text: str) -> str:
        if len(text) <= _LONGEST_INLINE and printable(text) == text:
            return text
        lines = text.count("\n") + 1
        size = f"{lines:,} lines" if lines > 1 else f"{len(text):,} characters"
        token = f"[paste #{len(self._pastes) + 1}, {size}]"
        self._pastes[token] = text
        return token

    def break_line_at_backslash(self) -> bool:
        """Turns a backslash before the caret into a new line. Returns False if there is none."""
        before, after = str(self.edit_text[: self.edit_pos]), self.edit_text[self.edit_pos :]
        if not before.endswith("\\"):
            return False
        self.set_edit_text(f"{before[:-1]}\n{after}")
        self.edit_pos = len(before)
        return True

    def has_line(self, direction: int, width: int) -> bool:
        """Returns whether the box has a line above (-1) or below (1) the caret."""
        _, caret_line = self.position_coords(width, self.edit_pos)
        return bool(0 <= caret_line + direction < self.rows((width,)))

    def clear(self) -> None:
        """Empties the box, in such a way that Ctrl+Y brings the text back."""
        self._cleared_text, self.value = self.value, ""

    def keypress(self, size: Any, key: str) -> str | None:
        if key == "ctrl y" and self._cleared_text:
            self.paste(self._cleared_text)
            self._cleared_text = ""
            return None
        text_before, caret_before = str(self.edit_text), self.edit_pos
        unhandled = super().keypress(size, key)
        deleted = len(text_before) - len(self.edit_text)
        if self._pastes and deleted == 0:
            self._step_over_token(text_before, forwards=self.edit_pos > caret_before)
        elif self._pastes and deleted > 0:
            self._delete_whole_tokens(text_before, deleted)
        return unhandled

    def _step_over_token(self, text: str, *, forwards: bool) -> None:
        """Moves a caret that has entered a token out at its other side."""
        for token in _TOKEN.finditer(text):
            if token.start() < self.edit_pos < token.end():
                self.edit_pos = token.end() if forwards else token.start()

    def _delete_whole_tokens(self, text_before: str, deleted: int) -> None:
        """Widens a deletion at the caret to the whole of any token that it cut into."""
        start, end = self.edit_pos, self.edit_pos + deleted
        for token in _TOKEN.finditer(text_before):
            if token.start() < start < token.end() or token.start() < end < token.end():
                start, end = min(start, token.start()), max(end, token.end())
                self.set_edit_text(text_before[:start] + text_before[end:])
                self.edit_pos = start


class EditorBox(urwid.WidgetWrap[urwid.Filler[Editor]]):
    """Shows an editor that grows with its text, and then scrolls. It has the cursor while it is `active`."""

    _sizing = frozenset([urwid.FLOW])
    no_cache = ["render", "rows"]  # noqa: RUF012

    def __init__(
        self,
        editor: Editor,
        active: Callable[[], bool] = lambda: True,
        tallest: Callable[[], int] = lambda: _TALLEST,
    ) -> None:
        super().__init__(urwid.Filler(editor, valign="top"))
        self._editor = editor
        self._active = active
        self._tallest = tallest

    def sizing(self) -> frozenset[urwid.Sizing]:
        return self._sizing

    def pack(self, size: tuple[int], focus: bool = False) -> tuple[int, int]:  # type: ignore[override]
        return size[0], self.rows(size)

    def rows(self, size: tuple[int], focus: bool = False) -> int:
        return min(self._editor.rows(size), self._tallest())

    def render(self, size: tuple[int], focus: bool = False) -> urwid.Canvas:  # type: ignore[override]
        # The terminal's own cursor sits at the caret, where an input method needs it.
        return self._w.render((size[0], self.rows(size)), self._active())

    def mouse_event(self, *_: object) -> bool:
        return False
