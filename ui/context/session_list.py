"""The sessions as the list shows them: filtered, grouped, nested, and with one of them selected."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from ...domain.errors import Refusal
from ...domain.rows.filters import Filter, parse_filter, project_name
from ...domain.rows.groups import PINNED, READY, board_order, group_of, is_proposed, is_ready, status_of
from ...domain.rows.row import Row
from ...domain.session.state import State
from ...protocol.transport.async_client import SpentToday
from ..kit.status_line import StatusLine

GROUPINGS = ("state", "project", "tag")
_UNTAGGED = "No tag"


class Entry(NamedTuple):
    """A line of the list. It is a session, or with no id it is a group's heading."""

    group: str
    id: str | None = None
    # A child session is one deeper than its parent.
    depth: int = 0


class SessionList:
    """Arranging thousands of rows is slow, so it is done only after a change that moves one of them."""

    def __init__(self) -> None:
        # This has every session that is not deleted, by id. It is changed in place, so views may keep it.
        self.rows: dict[str, Row] = {}
        # This has the name of each session that this board has seen, deleted or not, by id.
        self.names: dict[str, str] = {}
        # This is set once the supervisor has sent its first rows.
        self.loaded = False
        # How many sessions are in each state, apart from those that are ready for review.
        self.counts: Counter[State] = Counter()
        self.ready = self.proposed = 0
        self.unread = 0
        # This counts deleted sessions too.
        self.spent_today = SpentToday(0.0, 0.0)
        # This has the sessions that have met a provider's limit, by id.
        self.limited: dict[str, Row] = {}
        self.grouping = GROUPINGS[0]
        self.folded: set[str] = set()
        self.filter_text = ""
        # After a search of transcripts only these sessions are shown, each with its excerpt.
        self.search_hits: dict[str, str] | None = None
        # This has the marked ids while the user is selecting several, and is None otherwise.
        self.marked: set[str] | None = None
        # This has the sessions of each group, folded or not, as they were last arranged.
        self.groups: dict[str, list[Entry]] = {}
        self._filter: Filter | None = None
        self._sort_keys: dict[str, tuple[int, str, str]] = {}
        self._children: dict[str, set[str]] = defaultdict(set)
        # This is None while the list needs arranging.
        self._entries: list[Entry] | None = None
        self._cursor: Entry | None = None
        self._cursor_index = 0
        # The selected session stays in view when it stops matching, or the next key would act on another.
        self._kept_in_view: str | None = None

    # Changes from the supervisor

    def update(self, rows: Iterable[Row], removed: Iterable[str] = ()) -> None:
        for row in rows:
            self.names[row.id] = row.name
            self._replace(row.id, None if row.archived else row)
        for session_id in removed:
            self._replace(session_id, None)

    def _replace(self, session_id: str, row: Row | None) -> None:
        before = self.rows.get(session_id)
        if before:
            self._remove(before)
        if row:
            self._add(row)
        else:
            # Only now does its key go, so that sessions with equal keys keep their order through a change.
            self._sort_keys.pop(session_id, None)
        is_selected = self._cursor is not None and self._cursor.id == session_id
        if is_selected and before and row and self._matches(before):
            self._kept_in_view = session_id
        if self._placement(before) != self._placement(row):
            self.rearrange()

    def _add(self, row: Row) -> None:
        self.rows[row.id] = row
        self._sort_keys[row.id] = board_order(row)
        self._add_to_totals(row, 1)
        if row.limit:
            self.limited[row.id] = row
        if row.parent:
            self._children[row.parent].add(row.id)

    def _remove(self, row: Row) -> None:
        del self.rows[row.id]
        self._add_to_totals(row, -1)
        self.limited.pop(row.id, None)
        if row.parent:
            self._children[row.parent].discard(row.id)

    def _add_to_totals(self, row: Row, sign: int) -> None:
        if is_ready(row):
            self.ready += sign
        elif is_proposed(row):
            self.proposed += sign
        # Once they are done, tasks and reviewers are only part of the row that they were started for.
        elif not (row.state is State.COMPLETED and row.serves_parent):
            self.counts[row.state] += sign
        self.unread += sign * row.unread

    def _placement(self, row: Row | None) -> object:
        """Returns everything about a row that decides where it is listed."""
        return row and (row.state, status_of(row), row.pinned, row.tags, row.project, self._matches(row))

    def total_cost(self, row: Row) -> float:
        """Returns what a session and all its descendants have cost."""
        if row.plan:
            return row.plan.cost
        children = self._children.get(row.id, ())
        return row.usage.cost + sum(self.total_cost(self.rows[child]) for child in children)

    def recent_projects(self) -> list[str]:
        newest_first = sorted(self.rows.values(), key=lambda row: row.updated_at, reverse=True)
        return list(dict.fromkeys(row.project for row in newest_first))

    # Filtering

    def set_filter(self, text: str) -> None:
        """Shows only the sessions that match. If the text is no filter, it raises and changes nothing."""
        self._narrow(text, parse_filter(text) if text.strip() else None, None)

    def show_search_hits(self, text: str, excerpts: dict[str, str]) -> None:
        self._narrow(text, None, excerpts)

    def show_family(self, ids: Collection[str], title: str) -> None:
        """Shows only these sessions and their own children. `title` stands where a filter's text would."""
        self._narrow(title, lambda row: row.id in ids or row.parent in ids, None)

    def _narrow(self, text: str, row_filter: Filter | None, search_hits: dict[str, str] | None) -> None:
        self.filter_text, self._filter, self.search_hits = text.strip(), row_filter, search_hits
        self._kept_in_view = None
        self.rearrange()

    def _matches(self, row: Row) -> bool:
        if row.id == self._kept_in_view:
            return True
        if self.search_hits is not None:
            return row.id in self.search_hits
        return self._filter is None or self._filter(row)

    # Arranging

    def rearrange(self) -> None:
        """Has the list arranged afresh the next time that it is looked at."""
        self._entries = None

    @property
    def entries(self) -> list[Entry]:
        """The lines of the list, from the top."""
        if self._entries is None:
            self.groups = self._group_rows()
            self._entries = self._list_groups()
            self._place_cursor(self._entries)
        return self._entries

    def _group_rows(self) -> dict[str, list[Entry]]:
        ordered = sorted(self._sort_keys, key=self._sort_keys.__getitem__)
        shown = {key: self.rows[key] for key in ordered if self._matches(self.rows[key])}
        groups: dict[str, list[Entry]] = defaultdict(list)
        for row in shown.values():
            if self._is_nested(row, shown):
                continue  # It is listed under its parent.
            for group in self._groups_of(row):
                if row.id in self._children:
                    groups[group] += self._family(group, row, 0, shown)
                else:
                    groups[group].append(Entry(group, row.id))
        return groups

    def _is_nested(self, row: Row, shown: dict[str, Row]) -> bool:
        """True for a child that is listed under its parent.

        Work to review is listed with the rest of that.
        """
        if row.parent not in shown or row.pinned:
            return False
        return self.grouping != "state" or not is_ready(row) or group_of(shown[row.parent]) == READY

    def _groups_of(self, row: Row) -> tuple[str, ...]:
        if row.pinned or self.grouping == "state":
            return (group_of(row),)
        if self.grouping == "project":
            return (row.project,)
        return row.tags or (_UNTAGGED,)

    def _family(self, group: str, row: Row, depth: int, shown: dict[str, Row]) -> Iterator[Entry]:
        """Yields a session, and then its descendants, the oldest first."""
        yield Entry(group, row.id, depth)
        children = (shown[child] for child in self._children.get(row.id, ()) if child in shown)
        for child in sorted(children, key=lambda child: child.created_at):
            if self._is_nested(child, shown):
                yield from self._family(group, child, depth + 1, shown)

    def _list_groups(self) -> list[Entry]:
        names = list(self.groups) if self.grouping == "state" else sorted(self.groups, key=_alphabetically)
        selected_id = self._cursor.id if self._cursor else None
        entries = []
        for name in names:
            entries.append(Entry(name))
            if self.is_folded(name):
                # A fold never takes the selected session from under the next key.
                entries += [entry for entry in self.groups[name] if entry.id == selected_id]
            else:
                entries += self._unfolded(self.groups[name], selected_id)
        return entries

    def _unfolded(self, entries: list[Entry], selected_id: str | None) -> Iterator[Entry]:
        """Leaves out the tasks of folded plans, and reviewers that are done, which a filter still finds."""
        folded_at = None
        for entry in entries:
            row = self.rows[entry.id or ""]
            if folded_at is not None and entry.depth <= folded_at:
                folded_at = None
            is_spent_reviewer = row.reviews and row.state is State.COMPLETED and not self.filter_text
            if entry.id == selected_id or not (folded_at is not None or (entry.depth and is_spent_reviewer)):
                yield entry
            if folded_at is None and row.plan and self.is_folded_plan(row):
                folded_at = entry.depth

    def is_folded_plan(self, row: Row) -> bool:
        """A plan is folded once it has finished, unless the user has turned that round."""
        if row.plan is None or self.filter_text:
            return False
        return (row.plan.status == "finished") != (_fold_of(row) in self.folded)

    def plan_around(self, row: Row | None) -> Row | None:
        """Returns a row if it is a plan that has started, or else the plan that it is listed under."""
        while row and not row.is_started_plan:
            row = self.rows.get(row.parent or "")
        return row

    def toggle_plan(self, plan: Row) -> None:
        self.folded ^= {_fold_of(plan)}
        self.select(plan.id)

    def count_in(self, group: str) -> int:
        entries = self.groups[group]
        return sum(not (entry.depth and self.rows[entry.id or ""].serves_parent) for entry in entries)

    def is_folded(self, group: str) -> bool:
        """Returns whether a group's sessions are hidden. A filter shows its matches through any fold."""
        return group in self.folded and not self.filter_text

    def toggle_fold(self, group: str) -> None:
        self.folded ^= {group}
        self._cursor = Entry(group) if group in self.folded else self.groups[group][0]
        self.rearrange()

    def heading(self, group: str) -> str:
        """Returns what a group is called on the screen. A project goes by the name of its folder."""
        first = self.rows[self.groups[group][0].id or ""]
        return project_name(first) if group == first.project else group

    def visible(self, group: str | None = None) -> list[Row]:
        """Returns the sessions that pass the filter, folded or not, in one group or in all, in order."""
        names = [entry.group for entry in self.entries if entry.id is None and group in (None, entry.group)]
        ids = dict.fromkeys(entry.id for name in names for entry in self.groups[name] if entry.id)
        return [self.rows[session_id] for session_id in ids]

    # The selection

    def _place_cursor(self, entries: list[Entry]) -> None:
        self._cursor_index = self._find_cursor(entries)
        self._cursor = entries[self._cursor_index] if entries else None

    def _find_cursor(self, entries: list[Entry]) -> int:
        """Returns where the selected line has moved to. If it has gone, the nearest session takes over."""
        cursor = self._cursor
        if cursor and cursor in entries:
            return entries.index(cursor)
        if cursor and cursor.id:
            for index, entry in enumerate(entries):
                if entry.id == cursor.id:
                    return index
        if not entries:
            return 0
        start = min(self._cursor_index, len(entries) - 1)
        down_then_up = chain(range(start, len(entries)), reversed(range(start)))
        return next((index for index in down_then_up if entries[index].id), 0)

    @property
    def cursor(self) -> Entry | None:
        """The selected line, which may be a heading."""
        return self._cursor if self.entries else None

    @property
    def cursor_index(self) -> int:
        return self._cursor_index if self.entries else 0

    @property
    def selected(self) -> Row | None:
        return self.rows.get(self.cursor.id or "") if self.cursor else None

    def targets(self) -> list[Row]:
        """Returns the sessions that a key acts on: the marked ones, or else the selected one."""
        if self.marked is not None:
            return [row for row in self.visible() if row.id in self.marked]
        return [self.selected] if self.selected else []

    def targets_in_any_order(self) -> list[Row]:
        """Returns what `targets` does, quickly enough for every paint."""
        if self.marked is None:
            return self.targets()
        marked = filter(None, map(self.rows.get, self.marked))
        return list(filter(self._matches, marked) if self.filter_text else marked)

    def select(self, session_id: str) -> None:
        """Selects a session, and shows it even if it is folded away or does not match the filter."""
        self._cursor, self._kept_in_view = Entry("", session_id), session_id
        self.rearrange()

    def return_to(self, cursor: Entry | None) -> None:
        """Selects a line that was selected before, wherever it is now."""
        self._cursor, self._kept_in_view = cursor, cursor.id if cursor else None
        self.rearrange()

    def select_at(self, index: int) -> None:
        entries = self.entries
        if not entries:
            return
        left = self.selected
        self._cursor_index = min(max(index, 0), len(entries) - 1)
        self._cursor = entries[self._cursor_index]
        if self._kept_in_view != self._cursor.id:
            self._kept_in_view = None
        # The session that was selected may have been in view for that reason alone.
        if self.folded or self.filter_text or (left and left.serves_parent and left.state is State.COMPLETED):
            self.rearrange()

    def move(self, steps: int) -> None:
        """Moves the selection. It passes over headings, except a folded group's, which stands for it."""
        entries = self.entries
        if not entries:
            return
        target = min(max(self.cursor_index + steps, 0), len(entries) - 1)
        downwards = range(target, len(entries))
        candidates = downwards if steps > 0 else chain(range(target, -1, -1), downwards)
        for index in candidates:
            if entries[index].id or entries[index].group in self.folded:
                self.select_at(index)
                return

    def next_for_attention(self) -> Row | None:
        """Returns the next session after the selected one that needs input or is unread, going round."""
        rows, selected = self.visible(), self.selected
        start = rows.index(selected) + 1 if selected in rows else 0
        going_round = (*rows[start:], *rows[:start])
        return next((row for row in going_round if row.state is State.NEEDS_INPUT or row.unread), None)


def _fold_of(plan: Row) -> str:
    return f"{plan.id} {'finished' if plan.plan and plan.plan.status == 'finished' else 'unfinished'}"


def _alphabetically(group: str) -> tuple[bool, bool, str]:
    """Sorts projects or tags by name, with the pinned sessions first and the untagged last."""
    return group != PINNED, group == _UNTAGGED, group.rsplit("/", 1)[-1].casefold()


def filter_or_warn(sessions: SessionList, status: StatusLine, text: str) -> None:
    """Filters the list by a text. If the text is no filter, it says why and leaves the list as it is."""
    try:
        sessions.set_filter(text)
    except Refusal as refusal:
        status.warn(str(refusal))
