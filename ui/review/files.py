"""One file of a review, with what the user has done to how it is shown."""

from collections.abc import Iterator
from itertools import islice

from ...domain.review.patches import HUNK_HEADER, NO_FILE, SUBMODULE, Hunk
from ...protocol.review import CommentJson, ReviewFileJson
from .rows import CodeRow, DiffRow, Gap, Note, Title, hunk_rows, with_comments, with_context

_KINDS = {"100644": "file", "100755": "executable", "120000": "link", SUBMODULE: "submodule"}


class ShownFile:
    def __init__(self, entry: ReviewFileJson) -> None:
        self.entry = entry
        self.path = entry["path"]
        # This is as much of its hunks as has arrived.
        self.patch = ""
        self.comments: list[CommentJson] = []
        self.is_read = entry["read"]
        self.is_folded = entry["read"] or entry["generated"]
        # The new file's lines, once more context has been asked for, and the numbers of those to show.
        self.content: list[str] | None = None
        self.revealed: set[int] = set()
        self.is_split = False
        self.rebuild()

    @classmethod
    def unchanged(cls, path: str) -> "ShownFile":
        """Returns a file that is not in the diff, and is listed only for its comments."""
        return cls(
            ReviewFileJson(
                path=path, old_path=path, old_mode="", mode="", added=0, removed=0,
                binary=False, generated=False, read=False, start=0, end=0,
            )
        )  # fmt: skip

    @property
    def is_changed(self) -> bool:
        return bool(self.entry["mode"])

    @property
    def is_complete(self) -> bool:
        return len(self.patch) == self.entry["end"] - self.entry["start"]

    @property
    def has_two_sides(self) -> bool:
        return NO_FILE not in (self.entry["mode"], self.entry["old_mode"])

    @property
    def facts(self) -> list[str]:
        """What has happened to the file, other than to its lines."""
        entry = self.entry
        was, now = _KINDS.get(entry["old_mode"]), _KINDS.get(entry["mode"])
        if not self.is_changed:
            return ["no changes"]
        facts = []
        if was is None or now is None:
            facts.append(("new " if now else "deleted ") + str(now or was))
        elif was != now:
            facts.append("no longer executable" if (was, now) == ("executable", "file") else f"now {now}")
        elif now == "submodule":
            facts.append("submodule at another commit")
        if entry["old_path"] != self.path:
            facts.append(f"renamed from {entry['old_path']}")
        return facts + [word for word in ("binary", "generated") if entry.get(word)]

    def set_split(self, split: bool) -> None:
        if self.is_split != (split and self.has_two_sides):
            self.is_split = not self.is_split
            self.rebuild()

    def rebuild(self) -> None:
        """Has the rows generated afresh, after a change to anything that they depend on."""
        self._rows: list[DiffRow] = []
        self._more = self._generate()
        last = HUNK_HEADER.match(self.patch, self.patch.rfind("\n@@ ") + 1)
        hunk = Hunk.of(last) if last else Hunk(0, 0, 0, 0)
        # This is how many digits its highest line number has.
        self.digits = len(
            str(max(hunk.old_start + hunk.old_count, hunk.new_start + hunk.new_count, *self.revealed))
        )

    def row(self, index: int) -> DiffRow | None:
        if index >= len(self._rows):
            self._rows += islice(self._more, index + 1 - len(self._rows))
        return self._rows[index] if index < len(self._rows) else None

    @property
    def row_count(self) -> int:
        self._rows += self._more
        return len(self._rows)

    def rows_from(self, index: int) -> Iterator[tuple[int, DiffRow]]:
        while row := self.row(index):
            yield index, row
            index += 1

    def generate_more(self, count: int) -> bool:
        """Gets some rows ready before they are needed. Returns False once there are no more."""
        return self.row(len(self._rows) + count) is not None

    def line_near(self, index: int) -> int:
        """Returns the number in the new file of a row's line, or of the last before it that has one."""
        for row in map(self.row, range(index, 0, -1)):
            if isinstance(row, CodeRow) and row.new:
                return row.new
            if isinstance(row, Gap):
                return row.first
        return 0

    def index_of_line(self, line: int) -> int:
        """Returns the first row at or after a line of the new file, or else the last row."""
        index = 0
        for index, row in self.rows_from(0) if line else ():
            reached = row.new if isinstance(row, CodeRow) else row.first if isinstance(row, Gap) else 0
            if reached >= line:
                return index
        return index

    def _generate(self) -> Iterator[DiffRow]:
        yield Title()
        if self.is_folded:
            return
        patch = self.patch if self.is_complete else self.patch.rpartition("\n")[0]
        rows = hunk_rows(patch, split=self.is_split)
        if self.content is not None:
            rows = with_context(rows, self.content, self.revealed, split=self.is_split)
        yield from with_comments(rows, self.comments) if self.comments else rows
        if not self.is_complete:
            yield Note("Reading the rest…")
        elif not self.patch and (self.entry["added"] or self.entry["removed"]):
            yield Note("The diff is too long to show this too. `agent-board diff` prints it.", "warn")
