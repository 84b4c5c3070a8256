"""Small questions that float over a screen: a menu, a line of text, and a pick from a list."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import urwid
from attrs import frozen

from ...domain.errors import Refusal
from ...domain.text import one_line
from .editor import Editor, EditorBox
from .lines import Line, LinesWidget, first_lines, paragraph, spread
from .navigation import Navigator, View

DIALOG_WIDTH = 72
_TEXT_LINES_SHOWN = 10


def framed(title: str, *parts: Any) -> Any:
    """Returns widgets stacked inside a dialog's titled border."""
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
    """One line of a menu."""

    key: str
    label: str
    run: Callable[[], object]
    # Without this, the menu is still there afterwards.
    closes: bool = True


CANCEL = Option("n", "Cancel", lambda: None)


class Menu(View):
    """A question with a few options. Each has a key, and Enter takes the one that is pointed at."""

    context = "choice"
    dialog_width = DIALOG_WIDTH

    def __init__(
        self,
        navigator: Navigator,
        title: str,
        text: str,
        options: Sequence[Option],
        *,
        also_takes_first: Callable[[str], bool] | None = None,
        on_cancel: Callable[[], None] | None = None,
    ) -> None:
        """`also_takes_first` is asked about any other key. `on_cancel` runs if the user backs out."""
        super().__init__(navigator)
        self._text = text
        self._options = options
        self._also_takes_first = also_takes_first
        self._on_cancel = on_cancel
        # The pointer goes by key, so that it stays on its option when others come or go.
        self._pointed_key: str | None = None
        self.widget = framed(title, LinesWidget(self._draw))

    def lines_above(self, width: int) -> list[Line]:
        """Returns what is shown above the options."""
        return first_lines(paragraph("", self._text, width), _TEXT_LINES_SHOWN)

    def options(self) -> Sequence[Option]:
        """Returns the options as they are now, which in a subclass may change while the menu is open."""
        return self._options

    @property
    def _index(self) -> int:
        keys = [option.key for option in self.options()]
        return keys.index(self._pointed_key) if self._pointed_key in keys else 0

    def _draw(self, width: int) -> list[Line]:
        lines, pointed = [*self.lines_above(width), []], self._index
        for index, option in enumerate(self.options()):
            pointer, style = ("❯ ", "bold") if index == pointed else ("  ", "")
            lines.append([("accent", pointer), ("dim", f"{option.key}  "), (style, option.label)])
        return lines

    def _take(self, option: Option) -> None:
        self._pointed_key = None
        if option.closes:
            self.close()
        option.run()

    def do_back(self) -> None:
        self.close()
        if self._on_cancel:
            self._on_cancel()

    def do_submit(self) -> None:
        self._take(self.options()[self._index])

    def do_up(self) -> None:
        self._step(-1)

    def do_down(self) -> None:
        self._step(1)

    def _step(self, direction: int) -> None:
        options = self.options()
        self._pointed_key = options[(self._index + direction) % len(options)].key

    def type(self, key: str) -> None:
        by_key = {option.key: option for option in self.options()}
        if key in by_key:
            self._take(by_key[key])
        elif self._also_takes_first and self._also_takes_first(key):
            self._take(self.options()[0])


def confirm(
    navigator: Navigator,
    title: str,
    text: str,
    verb: str,
    run: Callable[[], object],
    also_confirms: Callable[[str], bool] | None = None,
) -> None:
    """Opens a menu with two options: `verb`, which calls `run`, and Cancel."""
    options = [Option("y", verb, run), CANCEL]
    navigator.open(Menu(navigator, title, text, options, also_takes_first=also_confirms))


class Prompt(View):
    """Asks for a line of text. If `submit` refuses it, the dialog stays open with the text."""

    context = "prompt"
    dialog_width = DIALOG_WIDTH
    editor: Editor

    def __init__(
        self,
        navigator: Navigator,
        spawn: Callable[[Callable[[], Awaitable[object]]], None],
        title: str,
        submit: Callable[[str], Awaitable[object]],
        text: str = "",
    ) -> None:
        super().__init__(navigator)
        self._spawn = spawn
        self._submit = submit
        self.editor = Editor()
        self.editor.value = text
        self.widget = framed(title, EditorBox(self.editor))

    def do_submit(self) -> None:
        self._spawn(self._submit_and_close)

    async def _submit_and_close(self) -> None:
        await self._submit(self.editor.value)
        self.close()


@frozen
class Pick:
    """One line of a picker."""

    value: str
    label: str
    remark: str = ""


def matching(picks: Sequence[Pick], text: str) -> list[Pick]:
    """Returns the picks that have every word of the text, in any case."""
    words = text.casefold().split()
    return [pick for pick in picks if all(word in f"{pick.label} {pick.remark}".casefold() for word in words)]


class Picker(View):
    """A list that narrows as the user types."""

    context = "picker"
    picks_shown = 9
    dialog_width = DIALOG_WIDTH
    editor: Editor

    def __init__(
        self,
        navigator: Navigator,
        title: str,
        picks_for: Callable[[str], list[Pick]],
        take: Callable[[str], object],
        text: str = "",
    ) -> None:
        """`picks_for` is given what has been typed, and `take` the value of the pick that is chosen."""
        super().__init__(navigator)
        self._picks_for = picks_for
        self._take = take
        self.editor = Editor("type to search", self.search)
        self.editor.value = text
        self.search()
        self.widget = framed(title, EditorBox(self.editor), LinesWidget(self._draw))

    def search(self) -> None:
        """Fetches the picks for the text in the box, and points at the first."""
        self._picks = self._picks_for(self.editor.value)
        self._index = 0

    def _draw(self, width: int) -> list[Line]:
        top = max(self._index - self.picks_shown + 1, 0)
        lines: list[Line] = [] if self._picks else [[("dim", "  Nothing matches.")]]
        for index, pick in enumerate(self._picks[top : top + self.picks_shown], top):
            pointer, style = ("▌ ", "bold") if index == self._index else ("  ", "")
            remark: Line = [("dim", f" {one_line(pick.remark, width // 2)}")]
            lines.append(spread([("accent", pointer), (style, pick.label)], remark, width))
        # The dialog keeps its height, so that it does not jump about while the user types.
        lines += [[]] * (self.picks_shown - len(lines))
        below = len(self._picks) - top - self.picks_shown
        return [*lines, [("faint", f"  ↓ {below} more")] if below > 0 else []]

    def do_up(self) -> None:
        self._index = max(self._index - 1, 0)

    def do_down(self) -> None:
        self._index = min(self._index + 1, max(len(self._picks) - 1, 0))

    def do_complete(self) -> None:
        if self._picks:
            self.editor.value = self._picks[self._index].label

    def do_submit(self) -> None:
        if self._picks:
            self.close()
            self._take(self._picks[self._index].value)


class FieldBox(View):
    """Enter hands the text to `keep`. If that refuses, the box stays open with the text and the reason."""

    context = "prompt"
    dialog_width = DIALOG_WIDTH
    editor: Editor

    def __init__(
        self, navigator: Navigator, title: str, hint: str, text: str, keep: Callable[[str], None]
    ) -> None:
        super().__init__(navigator)
        self._hint = hint
        self._keep = keep
        self._refusal: str | None = None
        self.editor = Editor(on_change=self._forget_refusal)
        self.editor.value = text
        self.widget = framed(title, EditorBox(self.editor), LinesWidget(self._draw))

    def _forget_refusal(self) -> None:
        self._refusal = None

    def _draw(self, width: int) -> list[Line]:
        style, text = ("bad", self._refusal) if self._refusal else ("faint", self._hint)
        return [[], *paragraph(style, text, width)]

    def do_submit(self) -> None:
        try:
            self._keep(self.editor.value)
        except Refusal as refusal:
            self._refusal = str(refusal)
        else:
            self.close()
