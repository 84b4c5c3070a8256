"""Carries out a session's effects on its files. Git runs in threads, so nothing else waits for it."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio
from attrs import evolve

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...domain.session import effects, events
from ...domain.session.events import Event
from ...domain.session.record import Session
from ...domain.text import one_line
from ...domain.worktree import Worktree
from ...persistence.folders import StoreFolders
from ...pi.folders import agent_folder
from ...pi.preferences import saved_trust
from ...protocol.messages import new_id
from ...workspace import checkouts, landing, worktrees
from ...workspace.runner import Git, GitFailed
from ..environments import SessionEnvironments
from ..workers.run_command import run_command, shell_of

SETUP_SCRIPT = ".pi/agent-board-setup"
in_thread = trio.to_thread.run_sync


def _unfinished(worktree: Worktree) -> Path:
    """There from before a worktree is made until it is set up, so that a crash in between shows."""
    return Path(f"{worktree.path}.unfinished")


class GitDriver:
    def __init__(
        self, environments: SessionEnvironments, folders: StoreFolders, locks: dict[str, trio.Lock]
    ) -> None:
        self._work = partial(_GitWork, environments, folders, locks)

    async def prepare(self, session: Session, environment: Environment) -> Event:
        return await self._work(session, environment).prepare()

    async def measure(self, session: Session, environment: Environment) -> Event:
        return await self._work(session, environment).measure()

    async def land(self, session: Session, environment: Environment, effect: effects.Land) -> Event:
        return await self._work(session, environment).land(effect)

    async def clear_away(self, session: Session, environment: Environment, merged: str) -> Event | None:
        return await self._work(session, environment).clear_away(merged)


class _GitWork:
    def __init__(
        self,
        environments: SessionEnvironments,
        folders: StoreFolders,
        locks: dict[str, trio.Lock],
        session: Session,
        environment: Environment,
    ) -> None:
        self._session = session
        self._environment = environment
        self._folders = folders
        self._locks = locks
        self._variables = environments.variables(session, environment)
        self.git = Git(session.work.project, self._variables)

    async def prepare(self) -> Event:
        session, worktree = self._session, self._session.work.worktree
        assert worktree
        try:
            worktrees.require_repository(self.git)
            path = Path(worktree.path)
            if worktree.status == "merged" and path.exists() and not worktrees.is_intact(worktree):
                # Something, such as an editor, has put files where it used to be.
                path.rename(f"{path}-leftover-{new_id()}")
            if worktree.status != "planned" and path.exists() and not _unfinished(worktree).exists():
                note = await in_thread(worktrees.mend, self.git, worktree)
                Path(session.work.cwd).mkdir(parents=True, exist_ok=True)
                return events.Prepared(evolve(worktree, status="ready"), note)
            script = Path(worktree.source, SETUP_SCRIPT)
            allowed = session.work.approved
            if allowed is None:
                allowed = saved_trust(
                    agent_folder(self._environment), session.work.trust_as or worktree.source
                )
            if script.is_file() and allowed is None:
                return events.ApprovalNeeded(str(script))
            return await self._create(worktree, script if script.is_file() else None, bool(allowed))
        except (Refusal, OSError) as error:
            return events.NotPrepared(
                f"Its worktree could not be made: {str(error).rstrip('.')}. Put that right, then resume."
            )

    async def _create(self, plan: Worktree, script: Path | None, allowed: bool) -> Event:
        remove = partial(worktrees.remove, self.git, plan, branch=plan.status != "ready")
        try:
            # Left by an attempt that a crash cut short. No session has worked in it.
            if Path(plan.path).exists():
                await in_thread(remove)
            self._folders.trees.mkdir(0o700, exist_ok=True)
            _unfinished(plan).touch(0o600)
            async with self._locks[self._session.work.project]:
                worktree, note = await in_thread(worktrees.create, self.git, plan)
            # The subfolder may hold nothing that git tracks.
            Path(self._session.work.cwd).mkdir(parents=True, exist_ok=True)
            if script and allowed:
                await self._set_up(script, worktree)
            elif script:
                note = f"{SETUP_SCRIPT} was not run, as the repository is not trusted."
        except BaseException:
            with trio.CancelScope(shield=True):
                await in_thread(remove)
            raise
        finally:
            _unfinished(plan).unlink(missing_ok=True)
        return events.Prepared(worktree, note)

    async def _set_up(self, script: Path, worktree: Worktree) -> None:
        runnable = os.access(script, os.X_OK) and script.read_bytes().startswith(b"#!")
        command = [str(script)] if runnable else [shell_of(self._variables), str(script)]
        variables = self._variables | {"AGENT_BOARD_SOURCE": worktree.source, "PWD": worktree.path}
        status, output = await run_command(command, worktree.path, variables, self._environment.umask)
        if status:
            raise Refusal(f"{SETUP_SCRIPT} exited with status {status}: {one_line(output[-400:], 400)}")

    async def measure(self) -> Event:
        session = self._session
        assert session.work.checkout
        if session.family.lineage and session.work.worktree and not (session.worker and session.worker.busy):
            # A parent is given its child's branch, so the work must be on it.
            with suppress(Refusal, OSError):
                await in_thread(landing.commit_pending, self.git, session.work.worktree, session.name)
        try:
            git = self.git.at(session.work.checkout)
            if session.work.worktree:
                await in_thread(worktrees.mend, self.git, session.work.worktree)
            return events.Measured(
                await in_thread(checkouts.changes, git, self._session, abandon_on_cancel=True)
            )
        except (GitFailed, OSError):
            return events.Measured(None)

    async def land(self, effect: effects.Land) -> Event:
        session, worktree = self._session, self._session.work.worktree
        assert worktree and worktree.target
        try:
            tip = await in_thread(
                partial(landing.land, self.git, worktree, session.name, squash=effect.squash)
            )
        except landing.Conflict as conflict:
            if not effect.resolve:
                raise Refusal(
                    f"It conflicts with {worktree.target} in "
                    f"{one_line(', '.join(conflict.files), 600)}. Your checkout "
                    f"is unchanged. `agent-board merge {session.id} --resolve` has the session resolve that."
                ) from None
            await in_thread(landing.start_resolving, self.git, worktree)
            return events.Conflicted(worktree.target, tuple(conflict.files))
        except GitFailed as error:
            raise Refusal(f"Nothing was merged: {error}. Put that right, then merge again.") from None
        return events.Landed(tip)

    async def clear_away(self, merged: str) -> Event | None:
        worktree = self._session.work.worktree
        assert worktree
        keep = self._folders.kept(self._session.id) / new_id()
        reason, moved = await in_thread(landing.clear_away, self.git, worktree, merged, keep)
        if moved:
            names = one_line(", ".join(moved))
            return events.Noted("worktree", f"Merged into {worktree.target}. Moved to {keep}: {names}")
        return events.WorktreeKept(reason) if reason else None
