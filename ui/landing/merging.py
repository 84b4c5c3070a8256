"""Queueing sessions' work to land, taking it back, and telling the user how that went."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby

from attrs import evolve, frozen

from ...domain.rows.badges import cause_of, is_merged
from ...domain.rows.row import Row
from ...domain.session import why_not
from ...domain.session.commands import Merge, Unmerge
from ...domain.text import one_line
from ...protocol.changes import CountChanges
from ...protocol.landing import MergeMany
from ...protocol.request import new_id
from ..context.actions import on_session, on_sessions, some_of
from ..context.board import Board
from ..context.commands import named
from ..kit.dialogs import confirm
from ..kit.navigation import View
from ..rows.landing_lines import can_be_resolved
from .commit_messages import CommitMessages
from .proposal import MergeProposal, goes_by_remote, why_not_merge
from .queue_tally import QueueReport


@frozen
class _Awaited:
    """The user's latest merge of a single session, and the view that they asked for it from."""

    session: str
    merge: Merge
    view: View


class Merger:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._messages = CommitMessages(board.memory)
        self._awaited: _Awaited | None = None

    def open_dialog(self, rows: Sequence[Row], on_accept: Callable[[], None] = lambda: None) -> None:
        """Offers to merge work, or a pull request if all of it is for a remote's branch."""
        from .dialog import MergeDialog
        from .request_dialog import RequestDialog

        def by_request(chosen: Sequence[Row]) -> None:
            self._board.navigator.open(RequestDialog(self._board, chosen, on_accept))

        def queue(accepted: Sequence[Row], merge: Merge) -> None:
            on_accept()
            self.queue(accepted, merge)

        if all(goes_by_remote(row) for row in rows if not why_not_merge(row)):
            by_request(rows)
        else:
            proposal = MergeProposal(self._board, rows)
            self._board.navigator.open(MergeDialog(self._board, proposal, queue=queue, by_request=by_request))

    def forget_landed_messages(self) -> None:
        """Drops the edited commit messages of work that landed while no board was open."""
        for row in self._board.sessions.rows.values():
            self._messages.forget_if_landed(row)

    def queue(self, rows: Sequence[Row], merge: Merge) -> None:
        """Puts sessions in the landing queue. Their rows show how it goes on from there."""
        self._board.sessions.marked = None
        merge = evolve(merge, wait=False)
        if len(rows) == 1:
            self._awaited = _Awaited(rows[0].id, merge, self._board.navigator.top)
            # With a key, a request that is sent again after a lost connection takes effect only once.
            self._board.requests.command(
                rows[0].id, evolve(merge, key=new_id(), message=self._messages.of(rows[0]))
            )
        else:
            self._awaited = None
            self._board.requests.spawn(partial(self._queue_several, rows, merge))

    async def _queue_several(self, rows: Sequence[Row], merge: Merge) -> None:
        reasons = []
        # A request has one message for all its sessions, so an edited message takes a request of its own.
        for message, alike in groupby(rows, self._messages.edited):
            by_id = {row.id: row for row in alike}
            request = MergeMany(tuple(by_id), evolve(merge, key=new_id(), message=message))
            for answer in await self._board.requests.ask(request):
                if refusal := answer["refusal"]:
                    reasons.append(f"{named([by_id[answer['session']]])} is not queued: {refusal['error']}")
        if reasons:
            self._board.status.error(some_of(reasons))

    def report(self, report: QueueReport) -> None:
        """Says how a queue went that has just emptied."""
        for row in report.rows:
            self._messages.forget_if_landed(row)
        showing = self._board.status.showing
        if self._offer_to_resolve(report) or (showing and showing.kind == "error"):
            # That error may be all that tells of a session which never reached the queue.
            return
        if len(report.rows) == 1:
            text = f"{named(report.rows)}: {cause_of(report.rows[0]) or report.counts}"
        else:
            text = f"{report.title}: {report.counts}."
        troubled = [row for row in report.turned_back if not row.mid_run]
        if any(map(can_be_resolved, troubled)):
            text += f" {self._board.key('merge')} on its row offers to resolve it."
        if troubled:
            self._board.status.warn(text, until_key=True)
        else:
            self._board.status.say(text)

    def _offer_to_resolve(self, report: QueueReport) -> bool:
        """Asks what to do about a conflict, if the user is still where they asked for its merge."""
        awaited, selected = self._awaited, self._board.sessions.selected
        row = next((row for row in report.rows if awaited and row.id == awaited.session), None)
        if awaited is None or row is None:
            return False
        self._awaited = None
        # Anywhere else, a question that came by itself would take keys that were meant for something else.
        has_stayed = (
            self._board.navigator.top is awaited.view and selected is not None and selected.id == row.id
        )
        is_conflict = row.landing is not None and row.landing.status == "conflict"
        if not (has_stayed and is_conflict and can_be_resolved(row)) or awaited.merge.resolve:
            return False
        files = one_line(", ".join(row.conflicts), 500)
        text = f"It conflicts with {report.target} in {files}. Your checkout is unchanged."
        resolve = partial(self.queue, [row], evolve(awaited.merge, resolve=True))
        reason = text if files else cause_of(row)
        confirm(self._board.navigator, "Merge conflict", reason, "Have the session resolve it", resolve)
        return True


def has_changes(row: Row) -> bool:
    return bool(row.changes and row.changes.files) and not is_merged(row)


@on_sessions(
    "merge",
    "M",
    "land its work: merge it, or open its pull request",
    "merge",
    rank=50,
    why_not=why_not_merge,
    is_useful=has_changes,
    is_harmless=True,
)
def offer_to_merge(board: Board, rows: Sequence[Row]) -> None:
    row, view = rows[0], board.navigator.top

    async def look_again() -> None:
        """Its files may have been edited by hand since they were counted."""
        if not (await board.requests.ask(CountChanges(row.id)))["files"]:
            board.status.warn(f"{named(rows)} has no changes to merge. {board.key('done')} marks it done.")
        elif board.navigator.top is view:
            board.part(Merger).open_dialog(rows)

    if len(rows) == 1 and row.changes and not row.changes.files:
        board.requests.spawn(look_again)
    else:
        board.part(Merger).open_dialog(rows)


@on_session(
    "unmerge", "U", "revert its landed work", "unmerge", rank=110, why_not=why_not.unmerge, is_harmless=True
)
def offer_to_unmerge(board: Board, row: Row) -> None:
    assert row.worktree
    text = (
        f"A commit that reverts its work is queued for {row.worktree.target}, and is checked too. "
        "The row then has its work back, and can be merged again."
    )
    unmerge = partial(board.requests.command, row.id, Unmerge(key=new_id(), wait=False))
    confirm(board.navigator, f"Unmerge {named([row])}?", text, "Revert it", unmerge)
