"""Turns a file's hunks into rows, which are the things that the cursor can be on.

The rows are generated as they are needed, so the first screen of a huge file costs what any other does.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from attrs import define

from ...domain.review.patches import HUNK_HEADER, Hunk
from ...protocol.review import CommentJson

# Git shows this many lines after a change, unless the file ends sooner.
_CONTEXT = 3
# Finding which removed line became which added one takes time for each possible pair.
_MOST_PAIRS_COMPARED = 400
_WORD = re.compile(r"\w+")


@define(eq=False)
class CodeLine:
    sign: str
    # Its numbers in the old and the new file. It has 0 for a file that it is not in.
    old: int
    new: int
    # It is one of a run of lines with the same sign, which are coloured together.
    run: Sequence[str]
    index: int = 0
    # The line that it replaced, or that replaced it.
    partner: str | None = None

    @property
    def text(self) -> str:
        return self.run[self.index]


@define(eq=False)
class CodeRow:
    """A line of the diff, or side by side a line of each file, of which one may be missing."""

    sides: tuple[CodeLine | None, ...]
    # The line of the new file at which its hunk starts. It is None for context that was asked for.
    hunk: int | None
    begins_hunk: bool = False

    @property
    def lines(self) -> list[CodeLine]:
        return [line for line in self.sides if line]

    @property
    def old(self) -> int:
        return self.lines[0].old

    @property
    def new(self) -> int:
        return self.lines[-1].new


@define(eq=False)
class Gap:
    """Stands for unchanged lines of the new file. `last` is None if it is not known where the file ends."""

    first: int
    last: int | None
    # Git's guess at the function that the next hunk is in.
    heading: str = ""


@define(eq=False)
class Remark:
    comment: CommentJson
    # The lines that it is about are right above it.
    is_beside: bool


@define(eq=False)
class Note:
    text: str
    style: str = "faint"


class Title:
    """The first row of each file."""


DiffRow = Title | CodeRow | Gap | Remark | Note


def hunk_rows(patch: str, *, split: bool) -> Iterator[DiffRow]:
    """Yields the rows of a file's hunks, with a gap wherever lines are left out."""
    reached, trailing = 1, 0
    for text in _hunk_texts(patch):
        header = HUNK_HEADER.match(text)
        if header is None:
            continue
        hunk, lines = Hunk.of(header), text.split("\n")[1:]
        if hunk.new_start > reached:
            yield Gap(reached, hunk.new_start - 1, header[5])
        yield from _rows_of_hunk(hunk, lines, split=split)
        reached = hunk.new_start + hunk.new_count
        trailing = sum(line.startswith(" ") for line in lines[-_CONTEXT:])
    if trailing == _CONTEXT:
        yield Gap(reached, None)


def _hunk_texts(patch: str) -> Iterator[str]:
    start = 0
    while (end := patch.find("\n@@ ", start)) >= 0:
        yield patch[start:end]
        start = end + 1
    yield patch[start:]


def _rows_of_hunk(hunk: Hunk, lines: list[str], *, split: bool) -> Iterator[DiffRow]:
    old, new, is_first = hunk.old_start, hunk.new_start, True
    # Git's remark that a line has no newline follows that line, and would part it from its partner.
    remarked = [lines[index - 1][:1] for index in range(len(lines) - 1, 0, -1) if lines[index][:1] == "\\"]
    lines = [line for line in lines if line[:1] != "\\"] if remarked else lines
    for run in re.finditer(r" +|-+\+*|\++", "".join([line[:1] for line in lines])):
        texts = [line[1:] for line in lines[run.start() : run.end()]]
        if run[0][0] == " ":
            for index in range(len(texts)):
                yield _unchanged(CodeLine(" ", old + index, new + index, texts, index), hunk.new_start, split)
            old, new = old + len(texts), new + len(texts)
            continue
        removed, added = texts[: run[0].count("-")], texts[run[0].count("-") :]
        for sides in _changed_lines(removed, added, old, new, split=split):
            yield CodeRow(sides, hunk.new_start, begins_hunk=is_first)
            is_first = False
        old, new = old + len(removed), new + len(added)
    if remarked == ["+"] or remarked == ["-"]:
        yield Note(f"The file {'has no' if remarked == ['+'] else 'now has a'} newline at its end.")


def _unchanged(line: CodeLine, hunk: int | None, split: bool) -> CodeRow:
    return CodeRow((line, line) if split else (line,), hunk)


def _changed_lines(
    removed: list[str], added: list[str], old: int, new: int, *, split: bool
) -> Iterator[tuple[CodeLine | None, ...]]:
    pairs = _pairs(removed, added)

    def left(index: int, other: int | None) -> CodeLine:
        return CodeLine("-", old + index, 0, removed, index, None if other is None else added[other])

    def right(index: int, other: int | None) -> CodeLine:
        return CodeLine("+", 0, new + index, added, index, None if other is None else removed[other])

    if split:
        for one, other in pairs:
            yield None if one is None else left(one, other), None if other is None else right(other, one)
        return
    paired = list(pairs) if removed else pairs
    if removed:
        yield from ((left(one, other),) for one, other in paired if one is not None)
    yield from ((right(other, one),) for one, other in paired if other is not None)


def _pairs(removed: list[str], added: list[str]) -> Iterator[tuple[int | None, int | None]]:
    """Yields the index of each removed line beside that of the added line which is most like it, in order."""
    next_removed = next_added = 0
    if len(removed) != len(added) and 0 < len(removed) * len(added) <= _MOST_PAIRS_COMPARED:
        words = [set(_WORD.findall(text[:300])) for text in added]
        for index, text in enumerate(removed):
            own = set(_WORD.findall(text[:300]))
            likeness = [len(own & other) / (len(own | other) or 1) for other in words[next_added:]]
            if max(likeness, default=0) >= 0.5:
                best = next_added + likeness.index(max(likeness))
                yield from zip_longest(range(next_removed, index), range(next_added, best))
                yield index, best
                next_removed, next_added = index + 1, best + 1
    yield from zip_longest(range(next_removed, len(removed)), range(next_added, len(added)))


def with_context(
    rows: Iterable[DiffRow], content: Sequence[str], revealed: set[int], *, split: bool
) -> Iterator[DiffRow]:
    """Fills the gaps with those of the new file's lines whose numbers are in `revealed`."""
    # This is how far the old file's numbers are ahead of the new one's.
    shift = 0
    for row in rows:
        if isinstance(row, CodeRow) and row.old and row.new:
            shift = row.old - row.new
        if not isinstance(row, Gap):
            yield row
            continue
        first, last = row.first, min(row.last or len(content), len(content))
        for number in sorted(each for each in revealed if row.first <= each <= last):
            if number > first:
                yield Gap(first, number - 1)
            yield _unchanged(CodeLine(" ", number + shift, number, [content[number - 1]]), None, split)
            first = number + 1
        if first <= last:
            yield Gap(first, last, row.heading)


def with_comments(rows: Iterable[DiffRow], comments: Sequence[CommentJson]) -> Iterator[DiffRow]:
    """Puts each comment under its last line, or else under the gap that hides it."""
    waiting = sorted(comments, key=lambda comment: (comment["end_line"], comment["number"]))
    on_new = [each for each in waiting if each["line"] and not each["removed"]]
    on_old = [each for each in waiting if each["line"] and each["removed"]]
    yield from (Remark(each, is_beside=False) for each in waiting if not each["line"])
    for row in rows:
        yield row
        if isinstance(row, CodeRow):
            for due, number in ((on_old, row.old), (on_new, row.new)):
                while due and due[0]["end_line"] <= number:
                    comment = due.pop(0)
                    yield Remark(comment, is_beside=comment["end_line"] == number)
        elif isinstance(row, Gap):
            while on_new and on_new[0]["end_line"] <= (row.last or 0):
                yield Remark(on_new.pop(0), is_beside=False)
    yield from (Remark(each, is_beside=False) for each in (*on_old, *on_new))
