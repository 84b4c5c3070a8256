"""Small questions: a choice, a line of text, a pick from a list."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import urwid
from attrs import frozen

from ...domain.text import one_line
from ..shell import Shell, View
from .editor import Editor, EditorBox
from .lines import Line, Lines, first_lines, paragraph, spread

WIDTH = 72
_PICKS_SHOWN = 9


def framed(title: str, *parts: Any) -> Any:
    body = urwid.Padding(urwid.Pile([("pack", part) for part in parts]), left=1, right=1)
    box = urwid.LineBox(
        urwid.AttrMap(body, {None: ""}),
        one_line(title, 60),
        "left",
        "title",
        tlcorner="╭",
        trcorner="╮",
        blcorner="╰",
        brcorner="╯",
    )
    return urwid.AttrMap(box, "accent")


@frozen
class Option:
    key: str
    label: str
    run: Callable[[], object]


class Choice(View):
    """Enter takes the first option, or the one moved to. Each also has a letter."""

    context = "choice"

    def __init__(
        self,
        shell: Shell,
        title: str,
        text: str,
        *options: Option,
        again: str | None = None,
        cancelled: Callable[[], None] = lambda: None,
    ) -> None:
        """`again` is the action that opened it, whose key then confirms."""
        super().__init__(shell)
        self._text, self._options, self._again, self._index = text, options, again, 0
        self._cancelled = cancelled
        self.widget = framed(title, Lines(self._draw))
        shell.open(self, dialog_width=WIDTH)

    def _draw(self, width: int) -> list[Line]:
        lines = [*first_lines(paragraph("", self._text, width), 10), []]
        for index, option in enumerate(self._options):
            chosen = index == self._index
            lines.append(
                [
                    ("accent", "❯ " if chosen else "  "),
                    ("dim", f"{option.key}  "),
                    ("bold" if chosen else "", option.label),
                ]
            )
        return lines

    def _take(self, option: Option) -> None:
        self.shell.close(self)
        option.run()

    def do_back(self) -> None:
        self.shell.close(self)
        self._cancelled()

    def do_submit(self) -> None:
        self._take(self._options[self._index])

    def do_up(self) -> None:
        self._index = (self._index - 1) % len(self._options)

    def do_down(self) -> None:
        self._index = (self._index + 1) % len(self._options)

    def type(self, key: str, width: int) -> None:
        if option := next((option for option in self._options if option.key == key), None):
            self._take(option)
        elif self._again and self.shell.keymap.action("list", key) == self._again:
            self._take(self._options[0])


def confirm(
    shell: Shell, title: str, text: str, verb: str, run: Callable[[], object], again: str | None = None
) -> None:
    Choice(shell, title, text, Option("y", verb, run), Option("n", "Cancel", lambda: None), again=again)


class Prompt(View):
    context = "prompt"
    editor: Editor

    def __init__(
        self, shell: Shell, title: str, text: str, submit: Callable[[str], Awaitable[object]]
    ) -> None:
        super().__init__(shell)
        self.editor, self._submit = Editor(), submit
        self.editor.value = text
        self.widget = framed(title, EditorBox(self.editor))
        shell.open(self, dialog_width=WIDTH)

    def do_submit(self) -> None:
        async def submit() -> None:
            # Refused, it stays open with its text.
            await self._submit(self.editor.value)
            self.do_back()

        self.shell.spawn(submit)


@frozen
class Pick:
    value: str
    label: str
    remark: str = ""


def matching(picks: Sequence[Pick], text: str) -> list[Pick]:
    words = text.casefold().split()
    return [pick for pick in picks if all(word in f"{pick.label} {pick.remark}".casefold() for word in words)]


class Picker(View):
    context = "picker"
    editor: Editor

    def __init__(
        self,
        shell: Shell,
        title: str,
        source: Callable[[str], list[Pick]],
        take: Callable[[str], object],
        text: str = "",
    ) -> None:
        super().__init__(shell)
        self._source, self._take = source, take
        self.editor = Editor("type to search", self.search)
        self.editor.value = text
        self.search()
        self.widget = framed(title, EditorBox(self.editor), Lines(self._draw))
        shell.open(self, dialog_width=WIDTH)

    def search(self) -> None:
        self._picks, self._index = self._source(self.editor.value), 0

    def _draw(self, width: int) -> list[Line]:
        top = max(self._index - _PICKS_SHOWN + 1, 0)
        lines: list[Line] = [] if self._picks else [[("dim", "  Nothing matches.")]]
        for index, pick in enumerate(self._picks[top : top + _PICKS_SHOWN], top):
            chosen = index == self._index
            label: Line = [("accent", "▌ " if chosen else "  "), ("bold" if chosen else "", pick.label)]
            lines.append(spread(label, [("dim", f" {one_line(pick.remark, width // 2)}")], width))
        return lines + [[]] * (_PICKS_SHOWN - len(lines))

    def do_up(self) -> None:
        self._index = max(self._index - 1, 0)

    def do_down(self) -> None:
        self._index = min(self._index + 1, max(len(self._picks) - 1, 0))

    def do_complete(self) -> None:
        if self._picks:
            self.editor.value = self._picks[self._index].label

    def do_submit(self) -> None:
        if self._picks:
            self.do_back()
            self._take(self._picks[self._index].value)
