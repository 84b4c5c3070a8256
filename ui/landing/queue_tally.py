"""Follows the landing queues through their rows, to say once how each went when it has emptied."""

from collections.abc import Mapping

from attrs import Factory, define, frozen

from ...domain.rows.badges import is_merged, is_queued, is_turned_back, was_sent_back
from ...domain.rows.row import Row
from ...domain.text import one_line


@frozen
class QueueReport:
    """The rows that a queue has dealt with since it was last empty, each as it was when it left."""

    target: str
    rows: tuple[Row, ...]

    @property
    def turned_back(self) -> list[Row]:
        """The rows that did not land, except those that were sent back to their session."""
        return [row for row in self.rows if is_turned_back(row) and not was_sent_back(row)]

    @property
    def title(self) -> str:
        return f"The queue for {one_line(self.target, 50)} is done"

    @property
    def counts(self) -> str:
        """Is a text such as "3 landed, 1 turned back"."""
        statuses = [row.landing.status for row in self.rows if row.landing]
        counts = {
            "landed": statuses.count("landed"),
            "reverted": statuses.count("reverted"),
            "turned back": len(self.turned_back),
            "sent back to resolve": sum(was_sent_back(row) for row in self.rows),
        }
        return ", ".join(f"{count} {outcome}" for outcome, count in counts.items() if count)


@define
class _Queue:
    # These are the sessions that have been seen in it, whether they still are or not.
    ids: set[str] = Factory(set)
    # These go by the path of their worktree, as the steps of a chain share one and land as one.
    finished: dict[str, Row] = Factory(dict)


class QueueTally:
    """It is shown every change of a row, so it counts a merge whoever has asked for it."""

    def __init__(self) -> None:
        # These go by their repository and their target branch.
        self._queues: dict[tuple[str, str], _Queue] = {}

    def note(self, before: Row | None, after: Row) -> None:
        """`before` is None if the board has not seen the row yet: how an earlier merge ended is no news."""
        # A plan speaks for its tasks.
        if after.landing is None or after.worktree is None or after.task:
            return
        if not (is_queued(after) or (before and _has_left_queue(before, after))):
            return
        queue = self._queues.setdefault((after.project, after.worktree.target or "HEAD"), _Queue())
        if is_queued(after):
            queue.finished.pop(after.worktree.path, None)
            queue.ids.add(after.id)
        else:
            queue.finished[after.worktree.path] = after

    def take_reports(self, rows: Mapping[str, Row]) -> list[QueueReport]:
        """Returns a report for each queue that has emptied, unless all its rows were only taken out of it."""
        emptied = {
            key: queue
            for key, queue in self._queues.items()
            if not any(is_queued(rows[each]) for each in queue.ids if each in rows)
        }
        for key in emptied:
            del self._queues[key]
        return [
            QueueReport(target, tuple(queue.finished.values()))
            for (_, target), queue in emptied.items()
            if queue.finished
        ]


def _has_left_queue(before: Row, after: Row) -> bool:
    """True if a queue has dealt with a row that is not in one now.

    A quick merge may be over before the board has been sent the row as queued, so what it leaves behind
    counts too. What the user does with git, such as a merge by hand, a rebase or a reset, does not.
    """
    assert after.landing
    if is_queued(before):
        return True
    status_before = before.landing and before.landing.status
    if after.landing.status == "landed":
        return is_merged(after) and not is_merged(before)
    if after.landing.status == "reverted":
        return after.landing.commit is not None and status_before == "landed" and is_merged(before)
    if status_before == "landed" and not is_merged(before):
        # Work that was landed by hand has changed again, which uncovers how its last merge ended.
        return False
    return (status_before, was_sent_back(before)) != (
        after.landing.status,
        was_sent_back(after),
    )
