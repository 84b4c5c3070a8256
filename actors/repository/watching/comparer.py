"""Runs the git that compares one repository's sessions with their targets, and tells them what it found."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import partial

from attrs import Factory, define

from ....domain.errors import Refusal
from ....domain.repository import watching
from ....domain.session.comparison import Compared, work_on_target
from ....domain.session.inputs import Event
from ....domain.session.record import Session
from ....domain.worktree import Target
from ....workspace.comparison import comparing, lost_landings
from ....workspace.comparison.branch_tips import BranchTips
from ....workspace.project.git_config import digest_of_commands
from ....workspace.records.repository import Records
from ....workspace.runner import Git
from ...hub import Hub
from ...kernel.git_threads import run_git
from ...kernel.locks import KeyedLock
from ..repositories import Repositories
from .forecasts import Forecasts

log = logging.getLogger(__name__)


@define(eq=False, slots=False)
class Comparer:
    _hub: Hub
    _project: str
    _repositories: Repositories
    _forecasts: Forecasts
    _branches: BranchTips = Factory(BranchTips)
    _tips: watching.Tips = Factory(dict)
    # A digest of the repository's check and set-up.
    _commands: str = ""
    # The refs of the targets, and of the other branches that are watched.
    _targets: set[str] = Factory(set)
    _others: set[str] = Factory(set)
    _footprints: comparing.TargetFootprints = Factory(dict)
    # The sessions whose merge is not in the history of their target.
    _dropped: set[str] = Factory(set)
    # A lock for each session whose merge is being looked for, as a client may ask for that at any time.
    _following: KeyedLock = Factory(KeyedLock)
    _reader: Git | None = None
    # Counts the times that a target was found to have moved.
    target_moves: int = 0

    def watch(self, session: Session) -> None:
        """Adds the session's branch and its target to those whose moves are noticed."""
        worktree = session.work.worktree
        assert worktree and worktree.target
        self._targets.add(worktree.target.ref)
        # One look at the folder that a branch is in does for all that are in it.
        own = (Target(worktree.branch), *worktree.remote_branches)
        self._others.update(each.ref.rpartition("/")[0] for each in own)

    async def read_branches(self, session_ids: Collection[str]) -> bool:
        """Returns whether any branch has moved since the last call. The sessions are all that are watched."""
        self._reader = self._reader or self._git(next(iter(session_ids)))
        try:
            tips, commands = await run_git(self._read, self._reader, self._targets | self._others)
        except OSError:
            # Git can't be run just now, as the disk is full. The next look tries again.
            return False
        if (tips, commands) != (self._tips, self._commands):
            self._commands = commands
            self._forecasts.note_repository(self._project, tips, commands, session_ids)
        if tips == self._tips:
            return False
        if any(tips.get(target) != self._tips.get(target) for target in self._targets):
            self.target_moves += 1
            self._footprints.clear()
        self._tips = tips
        return True

    def _read(self, git: Git, watched: Collection[str]) -> tuple[watching.Tips, str]:
        tips = self._branches.read_if_moved(git, watched)
        return self._tips if tips is None else tips, digest_of_commands(git)

    async def due_among(self, sessions: Iterable[Session]) -> set[str]:
        """Returns the ids of those whose rows may be wrong. One command a target does for all merged rows."""
        due, merged_into = set(), defaultdict[str, dict[str, str]](dict)
        for session in sessions:
            assert session.work.worktree and session.work.worktree.target
            target = session.work.worktree.target.ref
            self._dropped.discard(session.id)
            if watching.due_comparison(session, self._tips):
                due.add(session.id)
            if (commit := watching.landed_commit(session)) and target in self._tips:
                merged_into[target][session.id] = commit
        for target, commits in merged_into.items():
            assert self._reader
            # The repository has gone since its branches were read.
            with suppress(Refusal, OSError):
                missing = await run_git(lost_landings.not_in, self._reader, target, commits.values())
                dropped = {session_id for session_id, commit in commits.items() if commit in missing}
                self._dropped |= dropped
                due |= dropped
        return due

    def is_worth_waiting_for(self, session: Session) -> bool:
        basis = watching.due_comparison(session, self._tips)
        return basis is None or watching.is_worth_waiting_for(session, basis)

    def must_wait(self, session: Session) -> bool:
        """True while a merge or the like is busy with the branch that lost work would go back on."""
        return session.id in self._dropped and self._repositories.has_operation_on_worktree(session)

    async def compare(self, session: Session) -> None:
        """Returns once the session's row shows the result."""
        if session.id in self._dropped:
            self._dropped.discard(session.id)
            await self.follow_landing(session.id)
        await self._compare_work(self._hub.directory.sessions.get(session.id, session))

    async def follow_landing(self, session_id: str) -> None:
        """Looks whether the target still has the session's merge. Returns once the row says if it has not."""
        async with self._following[session_id]:
            session = self._hub.directory.sessions.get(session_id)
            if session is None or self._repositories.has_operation_on_worktree(session):
                return
            worktree, work = session.work.worktree, work_on_target(session)
            commit = watching.landed_commit(session)
            if not (worktree and work and commit):
                return
            try:
                git = self._git(session_id)
                records = partial(Records.open, git, self._hub.folders.records(self._project), session)
                found = await run_git(lost_landings.follow, git, records, worktree, work, commit)
            except (Refusal, OSError) as error:
                log.warning("%s: its merge was not looked for in %s: %s", session_id, worktree.target, error)
                return
            if found:
                await self._tell(session_id, found)

    async def _compare_work(self, session: Session) -> None:
        worktree, basis = session.work.worktree, watching.due_comparison(session, self._tips)
        if not (worktree and basis):
            return
        git = self._git(session.id)
        try:
            found = await run_git(
                comparing.compare, git, worktree, basis, session.comparison, self._footprints
            )
        except (Refusal, OSError) as error:
            # It is tried again at the next change. A merge would name the cause.
            log.warning("%s could not be compared with %s: %s", session.id, worktree.target, error)
            found = Compared(basis)
        await self._tell(session.id, found)

    async def _tell(self, session_id: str, event: Event) -> None:
        if not self._hub.closing.is_set():
            # The session may have been purged meanwhile.
            with suppress(Refusal):
                await self._hub.router.ask(session_id, event)

    def _git(self, session_id: str) -> Git:
        return Git(self._project, self._hub.environments.of(session_id).variables)
