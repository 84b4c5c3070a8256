"""A window onto lines that scrolls."""

from collections.abc import Callable, Sequence

import urwid

from .lines import Line, canvas

_WHEEL = {4: -3, 5: 3}


class Pager(urwid.Widget):
    _sizing = frozenset([urwid.BOX])
    no_cache = ["render"]  # noqa: RUF012

    def __init__(self, draw: Callable[[int], Sequence[Line]], *, follow: bool = False) -> None:
        super().__init__()
        self.draw = draw
        self._follows = follow
        # It stays at the end as lines are added, until it is scrolled away.
        self.following = follow
        self.top = self.total = 0
        self.width, self.height = 80, 20
        self.on_click: Callable[[int], None] = lambda _line: None
        self.on_scroll: Callable[[int], None] = self.scroll

    def scroll(self, lines: int) -> None:
        last = max(self.total - self.height, 0)
        self.top = min(max(self.top + lines, 0), last)
        self.following = self._follows and self.top == last

    def move(self, action: str) -> bool:
        page = max(self.height - 2, 1)
        steps = {
            "up": -1,
            "down": 1,
            "page_up": -page,
            "page_down": page,
            "top": -self.total,
            "bottom": self.total,
        }
        if action in steps:
            self.on_scroll(steps[action])
        return action in steps

    def render(self, size: tuple[int, int], focus: bool = False) -> urwid.Canvas:  # type: ignore[override]
        self.width, self.height = size
        lines = self.draw(self.width)
        self.total = len(lines)
        last = max(self.total - self.height, 0)
        self.top = last if self.following else min(self.top, last)
        return canvas(lines[self.top : self.top + self.height], *size)

    def mouse_event(self, size: object, event: str, button: int, col: int, row: int, focus: bool) -> bool:
        if event == "mouse press" and button in _WHEEL:
            self.on_scroll(_WHEEL[button])
        elif event == "mouse press" and button == 1:
            self.on_click(self.top + row)
        return True


class Shrunk(urwid.Widget):
    """A pager that is only as tall as its lines, up to a limit."""

    _sizing = frozenset([urwid.FLOW])
    no_cache = ["render", "rows"]  # noqa: RUF012

    def __init__(self, pager: Pager, tallest: Callable[[], int]) -> None:
        super().__init__()
        self._pager = pager
        self._tallest = tallest
        self.mouse_event = pager.mouse_event  # type: ignore[method-assign]

    def rows(self, size: tuple[int], focus: bool = False) -> int:
        return min(len(self._pager.draw(size[0])), self._tallest())

    def render(self, size: tuple[int], focus: bool = False) -> urwid.Canvas:  # type: ignore[override]
        return self._pager.render((size[0], self.rows(size)))
