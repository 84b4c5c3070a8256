"""Finishes the sessions whose work has arrived upstream, as a merge of work that has landed by hand does."""

from collections.abc import Iterable
from contextlib import suppress

from attrs import Factory, define

from ...domain.errors import Refusal
from ...domain.repository.syncing import Syncing
from ...domain.session import commands
from ...domain.session.comparison import has_landed_by_hand
from ...domain.session.landing import Retargeted
from ...domain.session.record import Session
from ...domain.session.shared_work import remote_branches_of
from ...domain.session.state import State
from ...protocol.request import new_id
from ...workspace.comparison.comparing import pushed_work_in
from ...workspace.remotes.fetching import tips_of
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git
from ..repository.repositories import Repositories


@define(eq=False, slots=False)
class Arrivals:
    _hub: Hub
    _repositories: Repositories
    # For each session, all that the last look depended on.
    _looked_at: dict[str, object] = Factory(dict)

    async def finish_among(self, git: Git, sessions: Iterable[Session]) -> None:
        at_rest = [each for each in sessions if self._is_at_rest(each)]
        if not at_rest:
            return
        tips = await run_git(
            tips_of, git, [each for session in at_rest for each in remote_branches_of(session)]
        )
        for session in at_rest:
            facts = standing(session), [tips.get(each) for each in remote_branches_of(session)]
            if self._looked_at.get(session.id) != facts:
                self._looked_at[session.id] = facts
                # Whatever has failed is on the row, and is tried again after the next change.
                with suppress(Refusal, OSError):
                    await self._finish_if_arrived(git, session)

    def forget(self, session_id: str) -> None:
        self._looked_at.pop(session_id, None)

    def _is_at_rest(self, session: Session) -> bool:
        is_in_use = session.mid_run or session.terminal.attached or session.work.check_asked
        awaits_user = session.state is State.NEEDS_INPUT or session.undelivered
        return not (awaits_user or is_in_use or self._repositories.has_operation_on_worktree(session))

    async def _finish_if_arrived(self, git: Git, session: Session) -> None:
        worktree, publication, router = session.work.worktree, session.publication, self._hub.router
        assert worktree
        environment = self._hub.environments.of(session.id)
        has_work = session.work.changes and session.work.changes.files
        if worktree.pushes_to and publication.into and has_work:
            if (
                arrival := await run_git(
                    pushed_work_in, git, worktree, publication.into, publication.last_tip
                )
            ) is None:
                return
            if self._hub.directory.find(session.id).family.endings != session.family.endings:
                return
            if arrival == "with_others":
                catching_up = Syncing(
                    id=new_id(),
                    session=session.id,
                    worktree=worktree,
                    catches_up_with=publication.last_tip,
                )
                await self._repositories.carry_out(session, catching_up, environment)
            await router.ask(session.id, Retargeted(worktree.source, publication.into))
        elif not (worktree.target.remote and has_landed_by_hand(session)):
            is_merged = publication.pull_request and publication.pull_request.state == "merged"
            has_none = not (has_work or session.work.unmeasured or session.work.measuring)
            if is_merged and worktree.pushes_to and has_none and session.state is State.IDLE:
                await router.ask(session.id, commands.MarkDone())
            return
        merge = commands.Merge(force=True, wait=False)
        await self._repositories.queues.merge([self._hub.directory.find(session.id)], merge, environment)


def standing(session: Session) -> object:
    """Returns all of a session that can make its work count as arrived."""
    work, request = session.work, session.publication.pull_request
    return (
        session.comparison.edits,
        (session.publication.into, session.publication.last_tip),
        request and request.state,
        has_landed_by_hand(session),
        (session.state, session.mid_run, session.terminal.attached, work.check_asked),
        work.changes.files if work.changes else 0,
        request and request.state == "merged" and (work.unmeasured or work.measuring),
    )
