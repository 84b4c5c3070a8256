"""Queueing sessions' work to land, taking it back, and telling the user how that went."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby

from attrs import evolve, frozen

from ...domain.rows.badges import cause_of
from ...domain.rows.row import Row
from ...domain.session.commands import Merge, Unmerge
from ...domain.text import one_line
from ...protocol.landing import MergeMany
from ...protocol.request import new_id
from ..context.commands import named
from ..context.requests import Requests
from ..context.session_list import SessionList
from ..kit.dialogs import confirm
from ..kit.navigation import Navigator, View
from ..kit.status_line import StatusLine
from ..rows.landing_lines import can_be_resolved
from .commit_messages import CommitMessages
from .proposal import why_not_mergeable
from .queue_tally import QueueReport

# A message about a selection gives the reasons of this many of its sessions.
_REASONS_GIVEN = 3


@frozen
class _Awaited:
    """The user's latest merge of a single session, and the view that they asked for it from."""

    session: str
    merge: Merge
    view: View


class Merger:
    def __init__(
        self,
        requests: Requests,
        status: StatusLine,
        navigator: Navigator,
        sessions: SessionList,
        messages: CommitMessages,
        *,
        open_dialog: Callable[[Sequence[Row]], None],
        merge_key: str,
    ) -> None:
        """The dialog that `open_dialog` opens calls `queue` if the user goes ahead."""
        self._requests = requests
        self._status = status
        self._navigator = navigator
        self._sessions = sessions
        self._messages = messages
        self._open_dialog = open_dialog
        self._merge_key = merge_key
        self._awaited: _Awaited | None = None

    def offer(self, rows: Sequence[Row]) -> None:
        """Opens the merge dialog if any of the sessions has work to land. Otherwise it says why not."""
        reasons = list(filter(None, map(why_not_mergeable, rows)))
        if len(reasons) < len(rows):
            self._open_dialog(rows)
        else:
            self._status.warn(_some_of(reasons) or "No session is selected.")

    def queue(self, rows: Sequence[Row], merge: Merge) -> None:
        """Puts sessions in the landing queue. Their rows show how it goes on from there."""
        self._sessions.marked = None
        merge = evolve(merge, wait=False)
        if len(rows) == 1:
            self._awaited = _Awaited(rows[0].id, merge, self._navigator.top)
            # With a key, a request that is sent again after a lost connection takes effect only once.
            self._requests.command(
                rows[0].id, evolve(merge, key=new_id(), message=self._messages.of(rows[0]))
            )
        else:
            self._awaited = None
            self._requests.spawn(partial(self._queue_several, rows, merge))

    async def _queue_several(self, rows: Sequence[Row], merge: Merge) -> None:
        reasons = []
        # A request has one message for all its sessions, so an edited message takes a request of its own.
        for message, alike in groupby(rows, self._messages.edited):
            by_id = {row.id: row for row in alike}
            request = MergeMany(tuple(by_id), evolve(merge, key=new_id(), message=message))
            for answer in await self._requests.ask(request):
                if refusal := answer["refusal"]:
                    reasons.append(f"{named([by_id[answer['session']]])} is not queued: {refusal['error']}")
        if reasons:
            self._status.error(_some_of(reasons))

    def offer_to_unmerge(self, row: Row) -> None:
        if row.worktree is None or row.worktree.status != "merged":
            self._status.warn(f"{named([row])} is not merged, so there is nothing to unmerge.")
            return
        text = (
            f"A commit that reverts its work is queued for {row.worktree.target}, and is checked too. "
            "The row then has its work back, and can be merged again."
        )
        unmerge = partial(self._requests.command, row.id, Unmerge(key=new_id(), wait=False))
        confirm(self._navigator, f"Unmerge {named([row])}?", text, "Revert it", unmerge)

    def report(self, report: QueueReport) -> None:
        """Says how a queue went that has just emptied."""
        for row in report.rows:
            self._messages.forget_if_landed(row)
        showing = self._status.showing
        if self._offer_to_resolve(report) or (showing and showing.kind == "error"):
            # That error may be all that tells of a session which never reached the queue.
            return
        if len(report.rows) == 1:
            text = f"{named(report.rows)}: {cause_of(report.rows[0]) or report.counts}"
        else:
            text = f"{report.title}: {report.counts}."
        troubled = [row for row in report.turned_back if not row.mid_run]
        if any(map(can_be_resolved, troubled)):
            text += f" {self._merge_key} on its row offers to resolve it."
        if troubled:
            self._status.warn(text, until_key=True)
        else:
            self._status.say(text)

    def _offer_to_resolve(self, report: QueueReport) -> bool:
        """Asks what to do about a conflict, if the user is still where they asked for its merge."""
        awaited, selected = self._awaited, self._sessions.selected
        row = next((row for row in report.rows if awaited and row.id == awaited.session), None)
        if awaited is None or row is None:
            return False
        self._awaited = None
        # Anywhere else, a question that came by itself would take keys that were meant for something else.
        has_stayed = self._navigator.top is awaited.view and selected is not None and selected.id == row.id
        is_conflict = row.landing is not None and row.landing.status == "conflict"
        if not (has_stayed and is_conflict and can_be_resolved(row)) or awaited.merge.resolve:
            return False
        files = one_line(", ".join(row.conflicts), 500)
        text = f"It conflicts with {report.target} in {files}. Your checkout is unchanged."
        resolve = partial(self.queue, [row], evolve(awaited.merge, resolve=True))
        reason = text if files else cause_of(row)
        confirm(self._navigator, "Merge conflict", reason, "Have the session resolve it", resolve)
        return True


def _some_of(reasons: Sequence[str]) -> str:
    further = len(reasons) - _REASONS_GIVEN
    return " ".join(reasons[:_REASONS_GIVEN]) + (
        f" {further} more can't be merged either." if further > 0 else ""
    )
