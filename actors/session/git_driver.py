"""Carries out a session's effects on its files: preparing its worktree, counting and recording its changes.

All run as jobs. If git takes long, the row says what it is waiting for and its slot goes to another.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio
from attrs import define, evolve

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.repository import occupancy
from ...domain.repository.publishing import Publishing
from ...domain.session.effects import RecordRun
from ...domain.session.inputs import Event
from ...domain.session.record import Session
from ...domain.session.work import ApprovalNeeded, GitIsSlow, Measured, NotPrepared, Prepared, SharerMeasured
from ...domain.worktree import Worktree
from ...protocol.request import new_id
from ...workspace.comparison import own_work
from ...workspace.making import mending, worktrees
from ...workspace.publishing.committing import commit_pending
from ...workspace.runner import Git
from ..environments import SessionEnvironments
from ..hub import Hub
from ..kernel.git_threads import run_git
from ..repository.repositories import Repositories
from ..repository.watching.watchers import Watchers
from .briefing import briefing_for
from .run_recorder import RunRecorder

Report = Callable[[Event], Awaitable[None]]

# After this many seconds git counts as slow. From then on the row is brought up to date every second.
SLOW_SECONDS = 3.0


@define(eq=False, slots=False)
class GitDriver:
    _hub: Hub
    _repositories: Repositories
    _watchers: Watchers
    _environments: SessionEnvironments
    _recorder: RunRecorder

    async def prepare(self, session: Session, environment: Environment, report: Report) -> Event:
        git = Git(session.work.project, environment.variables)

        def waited_for() -> str | None:
            return _command_of(git) or self._repositories.git_waited_for(session)

        return await _saying_if_slow(partial(self._prepare, session, environment, git), waited_for, report)

    async def measure(self, session: Session, environment: Environment, report: Report) -> Event:
        git = Git(session.work.project, self._environments.variables(session, environment))
        work = partial(self._measure, session, git)
        return await _saying_if_slow(work, partial(_command_of, git), report)

    async def record(
        self, session: Session, effect: RecordRun, environment: Environment, report: Report
    ) -> Event:
        git = Git(session.work.project, self._environments.variables(session, environment))
        work = partial(self._record, session, effect, git, report)
        return await _saying_if_slow(work, partial(_command_of, git), report)

    async def _prepare(self, session: Session, environment: Environment, git: Git) -> Event:
        work, worktree = session.work, session.work.worktree
        if worktree is None:
            is_recorded = session.has_recorded_files
            prepared = await self._recorder.at_start(session, None, git) if is_recorded else Prepared()
            return await self._with_briefing(prepared, session, None, environment)
        # The first run is spared a look at files that nobody has had the time to change.
        is_new = worktree.status == "planned" and not session.family.after
        try:
            is_fit = worktrees.is_fit(worktree) and not self._repositories.holds_worktree_of(session)
            if not is_fit:
                # If the user has reset its merge, it is made with that work, and not from the target's tip.
                session = await self._watchers.verify_merged(session)
                worktree = (await self._repositories.make_ready(session)).worktree
            worktrees.enclose(worktree, self._environments.enclosure(session, environment, worktree))
            # The subfolder may hold nothing that git tracks.
            Path(work.cwd).mkdir(parents=True, exist_ok=True)
            if session.is_started_plan and (is_fit or worktree.seed):
                commit = Publishing(id=new_id(), session=session.id, worktree=worktree, is_for_plan=True)
                await self._repositories.carry_out(session, commit, environment)
        except (Refusal, OSError) as error:
            if isinstance(error, Refusal) and error.code is Code.UNTRUSTED:
                return ApprovalNeeded(error.details["script"], error.details["digest"])
            return NotPrepared(
                f"Its worktree could not be made: {str(error).rstrip('.')}. Put that right, then resume."
            )
        prepared = await self._recorder.at_start(session, worktree, git, is_new=is_new)
        return await self._with_briefing(evolve(prepared, renewed=not is_fit), session, worktree, environment)

    async def _with_briefing(
        self, prepared: Prepared, session: Session, worktree: Worktree | None, environment: Environment
    ) -> Prepared:
        if not session.family.awaits_briefing:
            return prepared
        sessions = self._hub.directory.sessions
        briefing = await briefing_for(session, worktree, sessions, self._repositories, environment)
        return evolve(prepared, briefing=briefing)

    async def _record(self, session: Session, effect: RecordRun, git: Git, report: Report) -> Event:
        for noted in await self._recorder.look_at_checkout(session, effect, git):
            await report(noted)
        return await self._recorder.at_end(session, effect, git)

    async def _measure(self, session: Session, git: Git) -> Event:
        checkout, worktree = session.work.checkout, session.work.worktree
        assert checkout
        await self._repositories.until_worktree_is_free(session)
        commit_refusal = None
        try:
            if worktree and mending.needs_mending(worktree):
                await self._repositories.mend(session)
            if worktree and session.is_delegated and not (session.worker and session.worker.busy):
                commit_refusal = await _commit_for_parent(git, worktree, session.name)
            changes, renamed_from = await run_git(own_work.changes_and_old_names, git.at(checkout), session)
        except (Refusal, OSError):
            return Measured(None, commit_refusal=commit_refusal)
        for other in occupancy.sharers(session, self._hub.directory.sessions) if worktree else ():
            if other.work.has_ready_worktree and not other.only_reads:
                with suppress(Refusal):
                    await self._hub.router.ask(
                        other.id, SharerMeasured(changes, renamed_from, session.mid_run)
                    )
        return Measured(changes, renamed_from, commit_refusal)


def _command_of(git: Git) -> str | None:
    return git.leash.command and f"git {git.leash.command}"


async def _commit_for_parent(git: Git, worktree: Worktree, title: str) -> str:
    """Puts a child's work on the branch that its parent is given. Returns why it could not, or else ""."""
    try:
        await run_git(commit_pending, git, worktree, title)
    except (Refusal, OSError) as error:
        return str(error)
    return ""


async def _saying_if_slow(
    work: Callable[[], Awaitable[Event]], waited_for: Callable[[], str | None], report: Report
) -> Event:
    async def say_what_it_waits_for() -> None:
        said = None
        await trio.sleep(SLOW_SECONDS)
        while True:
            if (command := waited_for()) != said:
                said = command
                await report(GitIsSlow(command))
            await trio.sleep(1)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(say_what_it_waits_for)
        outcome = await work()
        nursery.cancel_scope.cancel()
    return outcome
