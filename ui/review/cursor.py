"""The cursor of a review, and the ways in which it moves through the files' rows."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from ...domain.review.comments import Place
from ...domain.review.patches import NO_FILE
from .files import ShownFile
from .rows import CodeRow, DiffRow, Remark, Title


class Position(NamedTuple):
    file: int
    row: int


class Cursor:
    def __init__(self) -> None:
        self.files: list[ShownFile] = []
        self.at = Position(0, 0)
        # While a range is being chosen, this is its other end, which is in the same file.
        self.anchor: Position | None = None

    @property
    def file(self) -> ShownFile:
        return self.files[self.at.file]

    @property
    def row(self) -> DiffRow:
        self.at = self.clamped(self.at)
        return self.row_at(self.at)

    def row_at(self, position: Position) -> DiffRow:
        row = self.files[position.file].row(position.row)
        assert row
        return row

    def clamped(self, position: Position) -> Position:
        """Returns the nearest position that exists, as rows come and go."""
        index = min(position.file, len(self.files) - 1)
        file = self.files[index]
        return Position(index, position.row if file.row(position.row) else file.row_count - 1)

    def go_to(self, position: Position) -> None:
        if self.anchor and self.anchor.file != position.file:
            self.anchor = None
        self.at = self.clamped(position)

    def walk(self, start: Position, direction: int) -> Iterator[Position]:
        """Yields the positions after one, or before it."""
        if direction > 0:
            for file in range(start.file, len(self.files)):
                rows = self.files[file].rows_from(start.row + 1 if file == start.file else 0)
                yield from (Position(file, index) for index, _ in rows)
        else:
            for file in range(start.file, -1, -1):
                end = start.row if file == start.file else self.files[file].row_count
                yield from (Position(file, index) for index in reversed(range(end)))

    def stepped(self, start: Position, steps: int) -> Position:
        return [start, *islice(self.walk(start, steps), abs(steps))][-1]

    def next_hunk(self, direction: int) -> Position | None:
        """Returns the first changed line of the next hunk, or the next comment."""
        for position in self.walk(self.at, direction):
            row = self.row_at(position)
            if isinstance(row, Remark) or (isinstance(row, CodeRow) and row.begins_hunk):
                return position
        return None

    def next_unread(self) -> Position | None:
        order = chain(range(self.at.file + 1, len(self.files)), range(self.at.file))
        unread = (index for index in order if self.files[index].is_changed and not self.files[index].is_read)
        return next((Position(index, 0) for index in unread), None)

    def next_match(self, sought: re.Pattern[str], direction: int) -> Position | None:
        """Returns the next line or file name that matches, going round. It unfolds a file to get there."""
        for turn in range(len(self.files) + 1):
            index = (self.at.file + turn * direction) % len(self.files)
            file = self.files[index]
            is_in_lines = sought.search(file.patch) is not None
            if not (is_in_lines or file.revealed or sought.search(file.path)):
                continue
            if is_in_lines and file.is_folded:
                file.is_folded = False
                file.rebuild()
            start = Position(index, -1 if direction > 0 else file.row_count) if turn else self.at
            for position in self.walk(start, direction):
                if position.file != index:
                    break
                if any(map(sought.search, _texts_of(file, self.row_at(position)))):
                    return position
        return None

    def is_chosen(self, position: Position) -> bool:
        other = self.anchor or self.at
        return min(other, self.at) <= position <= max(other, self.at)

    def chosen_lines(self) -> tuple[Place, bool] | None:
        """Returns what a comment would be about, and whether those are removed lines."""
        file, (first, last) = self.file, sorted((self.at.row, (self.anchor or self.at).row))
        code = [row for row in map(file.row, range(first, last + 1)) if isinstance(row, CodeRow)]
        if numbers := [row.new for row in code if row.new]:
            return Place(file.path, numbers[0], numbers[-1]), False
        if code:
            return Place(file.entry["old_path"], code[0].old, code[-1].old), True
        if isinstance(self.row, Title):
            return Place(file.path), file.entry["mode"] == NO_FILE
        return None


def _texts_of(file: ShownFile, row: DiffRow) -> list[str]:
    if isinstance(row, CodeRow):
        return [line.text for line in row.lines]
    return [file.path] if isinstance(row, Title) else []
