"""Puts sessions in their repositories' landing queues, and takes them out when they go back to work."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from attrs import define, evolve

from ...domain import limits
from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.repository import occupancy, queue
from ...domain.repository.merging import Merging, require_mergeable, require_revertible
from ...domain.session import commands, why_not
from ...domain.session.record import Session
from ...protocol.request import new_id
from ..kernel.mailbox import ActorPool, Envelope
from ..roster.directory import Directory
from .actor import Interrupt, Message, Submit, SubmitTogether
from .journal import Journal


@define(eq=False, slots=False)
class LandingQueues:
    """Takes requests to merge and unmerge. Its `on_change` must be one of the directory's observers."""

    _actors: ActorPool[Message]
    _directory: Directory
    _journal: Journal

    async def merge(
        self,
        sessions: Sequence[Session],
        request: commands.Merge,
        asker: Environment,
        *,
        is_for_plan: bool = False,
    ) -> dict[str, Refusal]:
        """Queues the sessions together, in order. Returns the refusals, by the session's id.

        With `request.wait`, that is once each has landed, been turned back or been sent to resolve. They
        stay queued if the asker leaves.
        """
        request, call = _with_checked_message(request), new_id()
        refusals, by_project = {}, defaultdict(list)
        for session in sessions:
            try:
                await self._directory.once_recorded(session)
                worktree = session.work.worktree or require_mergeable(session, ())
            except Refusal as refusal:
                refusals[session.id] = refusal
                continue
            merge = Merging(
                id=new_id(),
                session=session.id,
                worktree=worktree,
                request=request,
                call=call,
                is_for_plan=is_for_plan,
            )
            by_project[session.work.project].append(merge)
        return refusals | await self._submit(by_project, asker, wait=request.wait)

    async def unmerge(self, session: Session, command: commands.Unmerge, asker: Environment) -> None:
        request = commands.Merge(
            force=command.force, key=command.key, message=command.message, wait=command.wait
        )
        if session.work.worktree is None:
            raise why_not.NOTHING_TO_UNMERGE.refusal(session)
        unmerge = Merging(
            id=new_id(),
            session=session.id,
            worktree=session.work.worktree,
            request=_with_checked_message(request),
            reverts=True,
            call=new_id(),
        )
        if refusals := await self._submit({session.work.project: [unmerge]}, asker, wait=request.wait):
            raise refusals[session.id]

    def require_not_queued(self, session: Session) -> None:
        """Refuses a change that the session's landing, which is under way, would not heed."""
        for each in (session, *occupancy.sharers(session, self._directory.sessions)):
            if any(merge.step in queue.UNSETTLED for merge in self._merges_of(each)):
                raise Refusal(
                    f"The work of {session.id} is queued to land, with the check that it has. "
                    f"`agent-board stop {each.id}` takes it out of the queue.",
                    Code.WRONG_STATE,
                )

    def on_change(self, _session_id: str, session: Session | None) -> None:
        """Takes a session that has begun a run out of the queue.

        This only spares a check that would be in vain. A batch looks for itself before it lands anything.
        """
        if session and session.mid_run:
            for merge in self._merges_of(session):
                if merge.step in queue.UNSETTLED and not merge.stopped_because:
                    cause = "the session began another run"
                    self._actors.nudge(session.work.project, Interrupt(merge.id, cause))

    async def _submit(
        self, by_project: dict[str, list[Merging]], asker: Environment, *, wait: bool
    ) -> dict[str, Refusal]:
        tickets: list[tuple[Merging, Envelope[Message]]] = []
        for project, merges in by_project.items():
            submits = tuple(Submit(merge, partial(self._is_needed, merge)) for merge in merges)
            tickets += zip(
                merges, await self._actors.ask(project, SubmitTogether(submits), asker), strict=True
            )
        refusals = {}
        for merge, ticket in tickets:
            try:
                if wait or ticket.is_answered:
                    await ticket.result()
            except Refusal as refusal:
                refusals[merge.session] = refusal
        return refusals

    def _is_needed(self, merge: Merging) -> bool:
        session = self._directory.find(merge.session)
        if self._is_over(session, merge.request):
            return False
        if merge.reverts:
            require_revertible(session, self._directory.sessions)
        else:
            require_mergeable(session, self._directory.active.values())
        return True

    def _is_over(self, session: Session, request: commands.Merge) -> bool:
        """True if the request repeats one that has succeeded. If that one was refused, so is this."""
        record = session.work.merge
        if request.key is None or request.key != record.key:
            return False
        if record.refusal:
            raise record.refusal.as_refusal()
        return True

    def _merges_of(self, session: Session) -> list[Merging]:
        operations = self._journal.of(session.work.project)
        return [each for each in operations if isinstance(each, Merging) and each.session == session.id]


def _with_checked_message(request: commands.Merge) -> commands.Merge:
    if request.message is None:
        return request
    return evolve(request, message=limits.checked_commit_message(request.message))
