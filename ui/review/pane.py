"""The body of the review view: the list of files, and beside it the part of the diff around the cursor.

It scrolls by rows and never lays out more than a screenful, so a key costs the same in a diff of any size.
"""

from itertools import chain, islice

import urwid

from ..kit.lines import Line, canvas, fit
from ..kit.pager import WHEEL_LINES
from ..kit.theme import as_selected
from .cursor import Cursor, Position
from .file_list import FileList
from .files import ShownFile
from .painter import DIVIDER, Painter, title

# Side by side, this leaves each file about seventy columns.
_NARROWEST_SPLIT = 150
# On a narrower screen, the list of files is not worth its columns for a single file.
_ROOMY = 110
# On a narrower one still, it would make ordinary lines of code wrap, so it is shown only on request.
_ROOM_FOR_LIST = 100
_NARROWEST_WITH_LIST = 70
# The cursor keeps this many rows between itself and the edge.
_MARGIN = 2
_BAR = ("accent", "▌")


class DiffPane(urwid.Widget):
    _sizing = frozenset([urwid.BOX])
    no_cache = ["render"]  # noqa: RUF012

    def __init__(self, cursor: Cursor) -> None:
        super().__init__()
        self._cursor = cursor
        self.painter = Painter()
        self._file_list = FileList(cursor)
        # This is shown while there are no files.
        self.placeholder = "Reading its changes…"
        # The user's choices. Without one, the width decides.
        self.wants_split: bool | None = None
        self.wants_list: bool | None = None
        self._top = Position(0, 0)
        self._digits = 3
        # These are as they were at the last paint. `_shown` has the row on each line of the screen.
        self.is_split = False
        self.list_width = 0
        self._height = 20
        self._shown: list[Position] = []

    def show(self, files: list[ShownFile]) -> None:
        """Takes other files. The cursor stays at its line, and that stays where it is on the screen."""
        cursor, paths = self._cursor, [file.path for file in files]
        if cursor.files == files:
            return
        path, line = (cursor.file.path, cursor.file.line_near(cursor.at.row)) if cursor.files else (None, 0)
        cursor.files, cursor.anchor = files, None
        for file in files:
            file.set_split(self.is_split)
        if path in paths:
            self.stay_at(Position(paths.index(path), files[paths.index(path)].index_of_line(line)))
        elif files:
            unread = (index for index, file in enumerate(files) if not file.is_read)
            self.jump_to(Position(cursor.at.file if path else next(unread, 0), 0))

    def jump_to(self, position: Position) -> None:
        """Moves the cursor, and shows what follows it."""
        self._cursor.go_to(position)
        at = self._cursor.at
        self._top = Position(at.file, max(at.row - self._height // 4, 0))

    def stay_at(self, position: Position) -> None:
        """Moves the cursor to a row that is to appear where the cursor was."""
        cursor, rows = self._cursor, list(dict.fromkeys(self._shown))
        above = rows.index(cursor.at) if cursor.at in rows else 0
        cursor.go_to(position)
        self._top = cursor.stepped(cursor.at, -above)

    def move(self, action: str) -> bool:
        """Moves as a key's action says. Returns False if the action is not one that moves."""
        cursor, page = self._cursor, max(len(set(self._shown)) - 2, 1)
        match action:
            case "up" | "down":
                cursor.go_to(cursor.stepped(cursor.at, 1 if action == "down" else -1))
            case "page_up" | "page_down":
                self.scroll(page if action == "page_down" else -page)
            case "top":
                cursor.go_to(Position(0, 0))
            case "bottom":
                cursor.go_to(Position(len(cursor.files) - 1, cursor.files[-1].row_count - 1))
            case _:
                return False
        return True

    def scroll(self, rows: int) -> None:
        cursor = self._cursor
        self._top = cursor.stepped(cursor.clamped(self._top), rows)
        cursor.go_to(cursor.stepped(cursor.at, rows))

    def render(self, size: tuple[int, int], focus: bool = False) -> urwid.Canvas:  # type: ignore[override]
        width, self._height = size
        files = self._cursor.files
        if not files:
            return canvas([[], [("dim", f" {self.placeholder}")]], *size)
        has_room = width >= (_ROOM_FOR_LIST if len(files) > 1 else _ROOMY)
        has_list = has_room if self.wants_list is None else self.wants_list
        self.list_width = self._file_list.width(width) if has_list and width >= _NARROWEST_WITH_LIST else 0
        room = width - self.list_width
        self._set_split(room >= _NARROWEST_SPLIT if self.wants_split is None else self.wants_split)
        # The numbers' column only ever widens, so that the code does not shift back and forth.
        nearby = files[max(self._cursor.at.file - self._height, 0) : self._cursor.at.file + self._height]
        self._digits = max(self._digits, *(file.digits for file in nearby))
        self.painter.set_width(room - 1, self._digits)
        self._bring_cursor_into_view()
        diff = canvas(self._visible_lines(room), room, self._height)
        if not self.list_width:
            return diff
        listing = canvas(self._file_list.lines(self.list_width, self._height), self.list_width, self._height)
        return urwid.CanvasJoin([(listing, None, False, self.list_width), (diff, None, False, room)])

    def draw_next_page(self) -> None:
        """Has the painter draw the rows below the screen, so that paging down finds them ready."""
        if self._shown and self._cursor.files:
            for position in islice(self._cursor.walk(self._cursor.clamped(self._shown[-1]), 1), self._height):
                self._lines_of(position)

    def _set_split(self, split: bool) -> None:
        if split == self.is_split:
            return
        cursor, line = self._cursor, self._cursor.file.line_near(self._cursor.at.row)
        self.is_split, cursor.anchor = split, None
        for file in cursor.files:
            file.set_split(split)
        self.stay_at(Position(cursor.at.file, cursor.file.index_of_line(line)))

    def _lines_of(self, position: Position) -> list[Line]:
        return self.painter.lines(self._cursor.files[position.file], self._cursor.row_at(position))

    def _height_of(self, position: Position) -> int:
        return len(self._lines_of(position)) + self._has_space_above(position)

    def _has_space_above(self, position: Position) -> bool:
        return (
            position.row == 0
            and position.file > 0
            and self._cursor.files[position.file - 1].row(1) is not None
        )

    def _top_that_ends_with(self, last: Position, highest: Position) -> Position:
        """Returns the highest top, up to `highest`, from which a row is still on the screen."""
        # The first line names the file.
        top, room = last, self._height - 1 - self._height_of(last)
        for position in self._cursor.walk(last, -1):
            if position < highest:
                break
            room -= self._height_of(position) if position != (0, 0) else 0
            if room < 0:
                break
            top = position
        return top

    def _bring_cursor_into_view(self) -> None:
        cursor = self._cursor
        at = cursor.at = cursor.clamped(cursor.at)
        top = min(cursor.clamped(self._top), Position(at.file, max(at.row - _MARGIN, 0)))
        top = min(self._top_that_ends_with(cursor.stepped(at, _MARGIN), top), at)
        last = cursor.stepped(top, self._height)
        if next(cursor.walk(last, 1), None) is None:
            # No space is left empty at the end while there are rows above that could fill it.
            top = min(top, self._top_that_ends_with(last, Position(0, 0)))
        self._top = top

    def _visible_lines(self, width: int) -> list[Line]:
        cursor, top = self._cursor, self._top
        lines: list[Line] = []
        self._shown = []
        if top.row:
            lines.append([("", " "), *title(cursor.files[top.file], width - 1)])
            self._shown.append(top)
        for position in chain([top], cursor.walk(top, 1)):
            if len(lines) >= self._height:
                break
            if position != top and self._has_space_above(position):
                lines.append([])
            if cursor.is_chosen(position):
                lines += [_with_cursor(line, width) for line in self._lines_of(position)]
            else:
                lines += [[("", " "), *line] for line in self._lines_of(position)]
            self._shown += [position] * (len(lines) - len(self._shown))
        return lines

    def mouse_event(self, size: object, event: str, button: int, col: int, row: int, focus: bool) -> bool:
        if event != "mouse press" or not self._cursor.files:
            return True
        if button in WHEEL_LINES:
            self.scroll(WHEEL_LINES[button])
        elif button == 1 and col < self.list_width:
            index = self._file_list.file_on_line(row)
            if index is not None:
                self.jump_to(Position(index, 0))
        elif button == 1 and row < len(self._shown):
            self._cursor.go_to(self._shown[row])
        return True


def _with_cursor(line: Line, width: int) -> Line:
    """Side by side, the new file's line gets a bar too."""
    return as_selected(fit([_BAR, *(_BAR if span is DIVIDER else span for span in line)], width))
