"""The rows as the list shows them: filtered, grouped, nested, and with one of them selected."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..domain.rows.filters import Filter, parse_filter, project_name
from ..domain.rows.groups import PINNED, board_order, group_of
from ..domain.rows.row import Row
from ..domain.session.state import State

GROUPINGS = ("state", "project", "tag")
_UNTAGGED = "No tag"


class Entry(NamedTuple):
    """A line of the list: a row, or with no id a group's heading."""

    group: str
    id: str | None = None
    depth: int = 0


class Board:
    def __init__(self) -> None:
        self.rows: dict[str, Row] = {}
        self.counts: Counter[State] = Counter()
        self.unread = 0
        self.cost = 0.0
        self.grouping = GROUPINGS[0]
        self.folded: set[str] = set()
        self.filter_text = ""
        # From a search of transcripts: the only rows to show, each with its excerpt.
        self.found: dict[str, str] | None = None
        # None outside multi-select.
        self.marked: set[str] | None = None
        self.members: dict[str, list[Entry]] = {}
        self._filter: Filter | None = None
        self._order: dict[str, tuple[int, str, str]] = {}
        self._children: dict[str, set[str]] = defaultdict(set)
        self._entries: list[Entry] | None = None
        self._cursor: Entry | None = None
        self._index = 0
        # The selected row stays in view when it stops matching, or the next key would act on another.
        self._kept: str | None = None

    def update(self, rows: Iterable[Row], removed: Iterable[str] = ()) -> None:
        for row in rows:
            self._put(row.id, None if row.archived else row)
        for session_id in removed:
            self._put(session_id, None)

    def _put(self, session_id: str, row: Row | None) -> None:
        before = self.rows.pop(session_id, None)
        for each, sign in ((before, -1), (row, 1)):
            if each:
                self.counts[each.state] += sign
                self.unread += sign * each.unread
                self.cost += sign * each.usage.cost
        if before and before.parent:
            self._children[before.parent].discard(session_id)
        if row is None:
            self._order.pop(session_id, None)
        else:
            self.rows[session_id], self._order[session_id] = row, board_order(row)
            if row.parent:
                self._children[row.parent].add(session_id)
        if before and row and self._cursor and self._cursor.id == session_id and self._matches(before):
            self._kept = session_id
        if self._place_of(before) != self._place_of(row):
            self.rearrange()

    def _place_of(self, row: Row | None) -> object:
        return row and (row.state, row.pinned, row.tags, row.project, self._matches(row))

    def _matches(self, row: Row) -> bool:
        if row.id == self._kept:
            return True
        return (self.found is None or row.id in self.found) and (self._filter is None or self._filter(row))

    def set_filter(self, text: str, found: dict[str, str] | None = None) -> None:
        """Raises Refusal, and changes nothing, if the text is no filter."""
        self._filter = parse_filter(text) if text.strip() and found is None else None
        self.filter_text, self.found = text.strip(), found
        self._kept = None
        self.rearrange()

    def rearrange(self) -> None:
        self._entries = None

    def total_cost(self, row: Row) -> float:
        children = self._children.get(row.id, ())
        return row.usage.cost + sum(self.total_cost(self.rows[child]) for child in children)

    @property
    def entries(self) -> list[Entry]:
        if self._entries is None:
            self._entries = self._arrange()
            self._find_cursor(self._entries)
        return self._entries

    def _arrange(self) -> list[Entry]:
        ordered = sorted(self._order, key=self._order.__getitem__)
        shown = {key: self.rows[key] for key in ordered if self._matches(self.rows[key])}
        groups: dict[str, list[Entry]] = defaultdict(list)
        for row in shown.values():
            if row.parent not in shown or row.pinned:
                for group in self._groups_of(row):
                    groups[group] += (
                        self._family(group, row, 0, shown)
                        if row.id in self._children
                        else [Entry(group, row.id)]
                    )
        titles = list(groups)
        if self.grouping != "state":
            titles.sort(
                key=lambda title: (title != PINNED, title == _UNTAGGED, title.rsplit("/", 1)[-1].casefold())
            )
        self.members, entries = groups, []
        selected = self._cursor and self._cursor.id
        for title in titles:
            entries.append(Entry(title))
            # A fold never takes the selected session from under the next key.
            hidden = title in self.folded and not self.filter_text
            entries += [entry for entry in groups[title] if entry.id == selected] if hidden else groups[title]
        return entries

    def _groups_of(self, row: Row) -> tuple[str, ...]:
        if row.pinned or self.grouping == "state":
            return (group_of(row),)
        return (row.project,) if self.grouping == "project" else row.tags or (_UNTAGGED,)

    def _family(self, group: str, row: Row, depth: int, shown: dict[str, Row]) -> Iterator[Entry]:
        yield Entry(group, row.id, depth)
        children = (shown[child] for child in self._children.get(row.id, ()) if child in shown)
        for child in sorted(children, key=lambda child: child.created_at):
            if not child.pinned:
                yield from self._family(group, child, depth + 1, shown)

    def _find_cursor(self, entries: list[Entry]) -> None:
        cursor = self._cursor
        try:
            self._index = entries.index(cursor)  # type: ignore[arg-type]
        except ValueError:
            moved = next(
                (n for n, entry in enumerate(entries) if cursor and cursor.id and entry.id == cursor.id), None
            )
            # If it has gone, the nearest row takes over.
            start = min(self._index, len(entries) - 1)
            nearby = (
                (*range(start, len(entries)), *range(start - 1, -1, -1)) if moved is None and entries else ()
            )
            self._index = moved if moved is not None else next((n for n in nearby if entries[n].id), 0)
            self._cursor = entries[self._index] if entries else None

    @property
    def cursor(self) -> Entry | None:
        return self._cursor if self.entries else None

    @property
    def index(self) -> int:
        return self._index if self.entries else 0

    @property
    def selected(self) -> Row | None:
        return self.rows.get(self.cursor.id or "") if self.cursor else None

    def select_at(self, index: int) -> None:
        if entries := self.entries:
            self._index = min(max(index, 0), len(entries) - 1)
            self._cursor = entries[self._index]
            self._kept = self._kept if self._kept == self._cursor.id else None
            if self.folded or self.filter_text:
                self.rearrange()

    def select(self, session_id: str) -> None:
        self._cursor, self._kept = Entry("", session_id), session_id
        self.rearrange()

    def move(self, steps: int) -> None:
        """Passes over headings, except those of folded groups, which have nothing else to stand on."""
        entries, direction = self.entries, 1 if steps > 0 else -1
        target = min(max(self.index + steps, 0), len(entries) - 1)
        for indexes in (
            range(target, len(entries) if steps > 0 else -1, direction),
            range(max(target, 0), len(entries)),
        ):
            for index in indexes if entries else ():
                if entries[index].id or entries[index].group in self.folded:
                    self.select_at(index)
                    return

    def fold(self, group: str) -> None:
        self.folded ^= {group}
        self._cursor = Entry(group) if group in self.folded else self.members[group][0]
        self.rearrange()

    def visible(self, group: str | None = None) -> list[Row]:
        """In order, folded or not."""
        groups = [entry.group for entry in self.entries if entry.id is None and group in (None, entry.group)]
        ids = dict.fromkeys(entry.id for title in groups for entry in self.members[title] if entry.id)
        return [self.rows[each] for each in ids]

    def next_for_attention(self) -> Row | None:
        rows, current = self.visible(), self.selected
        start = rows.index(current) + 1 if current in rows else 0
        return next(
            (row for row in (*rows[start:], *rows[:start]) if row.state is State.NEEDS_INPUT or row.unread),
            None,
        )

    def projects(self) -> list[str]:
        recent = sorted(self.rows.values(), key=lambda row: row.updated_at, reverse=True)
        return list(dict.fromkeys(row.project for row in recent))


def heading_of(board: Board, group: str) -> str:
    first = board.rows[board.members[group][0].id or ""]
    return project_name(first) if group == first.project else group
