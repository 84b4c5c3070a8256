"""A window that scrolls over lines."""

from collections.abc import Callable, Sequence

import urwid

from .lines import Line, canvas

# This maps the mouse wheel's two buttons to the lines that a notch moves by.
WHEEL_LINES = {4: -3, 5: 3}


def lines_to_move(action: str, height: int, total: int) -> int | None:
    """Returns how far a key's action moves through `total` lines, or None if it is not one that moves."""
    page = max(height - 2, 1)
    moves = {"up": -1, "down": 1, "page_up": -page, "page_down": page, "top": -total, "bottom": total}
    return moves.get(action)


class Pager(urwid.Widget):
    """Shows a screenful of the lines that `draw` returns for a width."""

    _sizing = frozenset([urwid.BOX])
    no_cache = ["render"]  # noqa: RUF012

    def __init__(self, draw: Callable[[int], Sequence[Line]], *, follow: bool = False) -> None:
        """With `follow`, it stays at the end as lines are added, except while it is scrolled away."""
        super().__init__()
        self.draw = draw
        self._can_follow = follow
        self.following = follow
        # This is the index of the first line in view.
        self.top = 0
        # These three are as they were at the last paint.
        self.total = 0
        self.width, self.height = 80, 20

    @property
    def _last_top(self) -> int:
        return max(self.total - self.height, 0)

    def scroll(self, lines: int) -> None:
        self.top = min(max(self.top + lines, 0), self._last_top)
        self.following = self._can_follow and self.top == self._last_top

    def move(self, action: str) -> bool:
        """Scrolls as a key's action says. Returns False if the action is not one that scrolls."""
        lines = lines_to_move(action, self.height, self.total)
        if lines is not None:
            self.scroll(lines)
        return lines is not None

    def click(self, line_index: int) -> None:
        """Is called for a click on a line. A plain pager does nothing with it."""

    def render(self, size: tuple[int, int], focus: bool = False) -> urwid.Canvas:  # type: ignore[override]
        self.width, self.height = size
        lines = self.draw(self.width)
        self.total = len(lines)
        self.top = self._last_top if self.following else min(self.top, self._last_top)
        return canvas(self.in_view(lines), *size)

    def in_view(self, lines: Sequence[Line]) -> Sequence[Line]:
        """Returns those of all the lines that are to be painted."""
        return lines[self.top : self.top + self.height]

    def mouse_event(self, size: object, event: str, button: int, col: int, row: int, focus: bool) -> bool:
        if event == "mouse press" and button in WHEEL_LINES:
            self.scroll(WHEEL_LINES[button])
        elif event == "mouse press" and button == 1:
            self.click(self.top + row)
        return True


class ShrinkToFit(urwid.Widget):
    """Makes a pager only as tall as its lines, up to a limit."""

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
