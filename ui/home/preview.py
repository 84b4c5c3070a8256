"""The live preview of the selected session, which stands beside or under the list where there is room."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import trio
import urwid

from ...domain.rows.groups import status_of
from ...domain.rows.row import Row
from ..context.board import Board
from ..context.session_names import with_names
from ..kit.lines import Line, canvas, fit, indented, joined, rule
from ..kit.pager import WHEEL_LINES
from ..kit.theme import icon, status_style
from . import preview_lines

# From this width on the preview stands beside the list, and has this share of it.
_LEAST_WIDTH_BESIDE = 140
_SHARE_BESIDE = 0.42
_WIDEST = 114
_LEAST_HEIGHT_BESIDE = 10
# On a narrower screen it goes under the list, if the two have this many lines between them. That is
# so on a terminal of 28 lines. The list keeps up to this share of them.
_LEAST_HEIGHT_UNDER = 22
_LEAST_WIDTH_UNDER = 50
_LISTS_SHARE = 0.55
_FEWEST_LIST_LINES = 6
# A key has been painted by then, and even one that is held down has not come again.
_PREPARE_AFTER_SECONDS = 0.015
_HIDDEN = "preview hidden"


class _Place(NamedTuple):
    is_beside: bool
    width: int
    height: int

    @property
    def inside(self) -> tuple[int, int]:
        """The width and height that its frame leaves."""
        return (self.width - 4, self.height - 2) if self.is_beside else (self.width - 2, self.height - 1)


class Preview:
    """Draws the selected session, and keeps how far that is scrolled."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._merge_key = board.keymap.first_label("list", "merge")
        self._down_key = board.keymap.first_label("list", "preview_down")
        # Markdown's libraries would slow the board's start. Answers are plain until a thread has loaded them.
        self._layout: preview_lines.Layout | None = None
        self._shown_id: str | None = None
        self._shown_index = 0
        self._top = 0
        # The lines are good for as long as the first of these stays the same.
        self._drawn: tuple[object, list[Line]] = (None, [])

    def scroll(self, lines: int) -> None:
        self._top = max(self._top + lines, 0)

    def lines(self, place: _Place) -> list[Line]:
        row = self._board.sessions.selected
        if row is None:
            return _framed([], [], [[("dim", "No session is selected.")]], place)
        if self._layout is None:
            self._layout = preview_lines.plain
            self._board.requests.spawn(self._load_markdown)
        if row.id != self._shown_id:
            index = self._board.sessions.cursor_index
            direction = -1 if index < self._shown_index else 1
            self._shown_id, self._shown_index, self._top = row.id, index, 0
            self._board.requests.spawn(partial(self._prepare_next, row.id, direction, place))
        content = (
            with_names(row, self._board.sessions.names),
            self._board.sessions.total_cost(row),
            place,
            self._layout,
        )
        if self._drawn[0] != (content, self._top):
            lines = self._draw(row, place)
            self._drawn = ((content, self._top), lines)
        return self._drawn[1]

    async def _prepare_next(self, shown_id: str, direction: int, place: _Place) -> None:
        """Lays out the session that the same key would select next, so that its Markdown is in the cache."""
        await trio.sleep(_PREPARE_AFTER_SECONDS)
        if self._shown_id != shown_id:
            return
        entries, index = self._board.sessions.entries, self._board.sessions.cursor_index
        # A heading may stand between the two.
        ahead = (
            entries[at].id for at in (index + direction, index + 2 * direction) if 0 <= at < len(entries)
        )
        if next_id := next(filter(None, ahead), None):
            self._body(self._board.sessions.rows[next_id], place, top=0)

    def _body(self, row: Row, place: _Place, top: int) -> list[Line]:
        """Returns the lines from the first to one past those in view, or more, unless they end before."""
        width, height = place.inside
        row, cost = with_names(row, self._board.sessions.names), self._board.sessions.total_cost(row)
        body = preview_lines.about(row, cost, width, height, self._merge_key)
        room = height - len(body)
        body += preview_lines.answer(row, self._layout or preview_lines.plain, width, top + room, room)
        while body and not body[-1]:
            body.pop()
        return body

    def _draw(self, row: Row, place: _Place) -> list[Line]:
        _, height = place.inside
        body = self._body(row, place, self._top)
        self._top = min(self._top, max(len(body) - height, 0))
        style = status_style(row)
        remarks = [
            ("dim", f"↑ {self._top} more") if self._top else None,
            ("dim", f"↓ more ({self._down_key})") if len(body) > self._top + height else None,
            (style, status_of(row).lower()),
        ]
        title = [(style, icon(row)), ("bold", f" {row.name}")]
        return _framed(title, joined(remarks), body[self._top : self._top + height], place)

    async def _load_markdown(self) -> None:
        markdown = await trio.to_thread.run_sync(importlib.import_module, "..kit.markdown", __package__)
        self._layout = markdown.render


def _framed(title: Line, remarks: Line, body: list[Line], place: _Place) -> list[Line]:
    """Puts lines in a box beside the list, or under a rule below it."""
    if not place.is_beside:
        return [rule(title, place.width, "faint", remarks), *indented(body, ("", " "))]
    inner = place.width - 2
    body = body + [[]] * (place.height - 2 - len(body))
    return [
        [("faint", "╭"), *rule(title, inner, "faint", remarks), ("faint", "╮")],
        *([("faint", "│ "), *fit(line, inner - 2), ("faint", " │")] for line in body),
        [("faint", f"╰{'─' * inner}╯")],
    ]


class ListWithPreview(urwid.Widget):
    """Shares its room between the list and the preview. The user's choice to hide that is remembered."""

    _sizing = frozenset([urwid.BOX])
    no_cache = ["render"]  # noqa: RUF012

    def __init__(self, board: Board, row_list: urwid.Widget, preview: Preview) -> None:
        self._board = board
        super().__init__()
        self._row_list = row_list
        self._preview = preview
        # This is its size at the last paint.
        self._size = (0, 0)

    def toggle(self, say: Callable[[str], None]) -> None:
        """Hides or shows the preview, or says that there is no room for one."""
        if self._place_in(*self._size):
            self._board.memory.remember(_HIDDEN, None if self._board.memory.get(_HIDDEN) else True)
        else:
            say(f"The preview needs a terminal of {_LEAST_WIDTH_BESIDE} columns or 28 lines.")

    def scroll(self, direction: int) -> None:
        """Moves the preview's text by half its height."""
        if place := self._place():
            self._preview.scroll(direction * (place.height // 2))

    def _place(self) -> _Place | None:
        is_wanted = self._board.sessions.rows and not self._board.memory.get(_HIDDEN)
        return self._place_in(*self._size) if is_wanted else None

    def _place_in(self, width: int, height: int) -> _Place | None:
        if width >= _LEAST_WIDTH_BESIDE and height >= _LEAST_HEIGHT_BESIDE:
            return _Place(True, min(int(width * _SHARE_BESIDE), _WIDEST), height)
        if width < _LEAST_WIDTH_UNDER or height < _LEAST_HEIGHT_UNDER:
            return None
        # A blank line follows the list, and stands between its groups if there is room for that too.
        most, packed = int(height * _LISTS_SHARE), len(self._board.sessions.entries) + 1
        spaced = packed + len(self._board.sessions.groups) - 1
        list_height = spaced if spaced <= most else min(packed, most)
        return _Place(False, width, height - max(list_height, _FEWEST_LIST_LINES))

    def _list_size(self, place: _Place | None) -> tuple[int, int]:
        width, height = self._size
        if place is None:
            return width, height
        return (width - place.width, height) if place.is_beside else (width, height - place.height)

    def render(self, size: tuple[int, int], focus: bool = False) -> urwid.Canvas:  # type: ignore[override]
        self._size = size
        place = self._place()
        rows = self._row_list.render(self._list_size(place))
        if place is None:
            return urwid.CompositeCanvas(rows)
        preview = canvas(self._preview.lines(place), place.width, place.height)
        if place.is_beside:
            return urwid.CanvasJoin([(rows, None, False, rows.cols()), (preview, None, False, place.width)])
        return urwid.CanvasCombine([(rows, None, False), (preview, None, False)])

    def mouse_event(self, size: object, event: str, button: int, col: int, row: int, focus: bool) -> bool:
        list_width, list_height = list_size = self._list_size(self._place())
        if col < list_width and row < list_height:
            self._row_list.mouse_event(list_size, event, button, col, row, focus)
        elif event == "mouse press" and button in WHEEL_LINES:
            self._preview.scroll(WHEEL_LINES[button])
        return True
