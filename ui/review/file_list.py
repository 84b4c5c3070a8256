"""The list of files beside the diff, by folder, each with its counts and its mark."""

from ..kit.lines import Line, fit, joined, line_width, spread
from ..kit.theme import as_selected
from .colours import visible
from .cursor import Cursor
from .files import ShownFile
from .painter import COMMENT_ICON, counts

_NARROWEST, _WIDEST = 24, 40


class FileList:
    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._files: list[ShownFile] = []
        # Each entry is a folder's name, or the index of a file.
        self._entries: list[str | int] = []
        self._entry_of_file: list[int] = []
        self._top = 0

    def width(self, screen: int) -> int:
        return min(max(screen // 5, _NARROWEST), _WIDEST)

    def file_on_line(self, line: int) -> int | None:
        entry = self._entries[self._top + line] if self._top + line < len(self._entries) else None
        return entry if isinstance(entry, int) else None

    def lines(self, width: int, height: int) -> list[Line]:
        if self._files is not self._cursor.files:
            self._arrange(self._cursor.files)
        current = self._entry_of_file[self._cursor.at.file]
        self._top = max(min(self._top, current - 1, len(self._entries) - height), current - height + 2, 0)
        lines = [self._line(entry, width - 1) for entry in self._entries[self._top : self._top + height]]
        lines += [[("", " " * (width - 1))]] * (height - len(lines))
        return [[*line, ("faint", "│")] for line in lines]

    def _arrange(self, files: list[ShownFile]) -> None:
        self._files, self._entries, self._entry_of_file = files, [], []
        latest = ""
        for index, file in enumerate(files):
            folder = file.path.rpartition("/")[0]
            if folder != latest:
                self._entries.append(latest := folder)
            self._entry_of_file.append(len(self._entries))
            self._entries.append(index)

    def _line(self, entry: str | int, width: int) -> Line:
        if isinstance(entry, str):
            folder = f"{visible(entry)}/"
            return fit([("dim", f" {folder}" if len(folder) < width else f" …{folder[3 - width :]}")], width)
        file, is_current = self._files[entry], entry == self._cursor.at.file
        is_quiet = file.is_read or file.entry["generated"] or not file.is_changed
        style = "title" if is_current else "dim" if is_quiet else ""
        name: Line = [
            ("good", " ✓ " if file.is_read else "   "),
            (style, "(all)" if file.path == "." else visible(file.path.rpartition("/")[2])),
        ]
        comments = ("ask", COMMENT_ICON) if file.comments else None
        figures = joined([comments, counts(file.entry["added"], file.entry["removed"])], " ")
        line = spread(name, [("", " "), *figures, ("", " ")] if line_width(figures) else [], width)
        return as_selected(line) if is_current else line
