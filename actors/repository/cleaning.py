"""The steps that free a worktree's disk. Their order is in domain/repository/cleaning.py."""

from contextlib import suppress
from pathlib import Path

import psutil
import trio
from attrs import define, evolve, frozen

from ...domain.errors import Code, Refusal
from ...domain.repository.cleaning import Cleaning, is_busy, is_done_with
from ...domain.repository.operations import OperationStep, StepEnded, StepOutcome
from ...domain.session.record import Session
from ...domain.session.work import Cleaned
from ...domain.text import one_line
from ...domain.worktree import Worktree
from ...workspace import packages
from ...workspace.disk_use import folders_of, size_of
from ...workspace.making import mending
from ...workspace.removing import dependencies, removal
from ...workspace.removing.retiring import require_nothing_at_stake, retire_purged
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git
from .removing import delete_files, unregister
from .set_up import SetUps


@frozen
class Findings:
    """What could go of a worktree."""

    folders: list[Path]
    is_whole: bool = False
    # A sentence for the user.
    remark: str | None = None


@define(eq=False, slots=False)
class CleaningSteps:
    _hub: Hub
    _set_ups: SetUps

    async def take(self, cleaning: Cleaning, git: Git) -> StepEnded:
        match cleaning.step:
            case OperationStep.SET_ASIDE:
                return await self._set_aside(cleaning, git)
            case OperationStep.REPORT:
                if cleaning.session in self._hub.directory.sessions:
                    await self._hub.router.ask(cleaning.session, Cleaned(cleaning.is_whole))
                return StepEnded(cleaning, StepOutcome.DONE if cleaning.is_whole else StepOutcome.SKIP)
            case OperationStep.UNREGISTER:
                return await unregister(cleaning, git)
            case OperationStep.DELETE if cleaning.is_whole:
                await delete_files(cleaning)
            case OperationStep.DELETE:
                await run_git(lambda _git: _delete_dependencies(cleaning), git)
        return StepEnded(cleaning)

    async def look(self, session: Session, git: Git) -> Findings:
        """Changes nothing. Refuses a worktree that is in use, or has work among its dependencies."""
        worktree, directory = session.work.worktree, self._hub.directory
        if not (worktree and worktree.status == "ready" and mending.is_intact(worktree)):
            return Findings([])
        there = [each for each in directory.active.values() if each.work.checkout == worktree.path]
        if busy := next(filter(is_busy, there), None):
            raise Refusal(f"{one_line(busy.name, 40)} is at work there.", Code.IN_USE)
        pis = [each.worker.pid for each in there if each.worker and each.worker.pid]
        if program := await trio.to_thread.run_sync(_program_in, worktree, pis):
            raise Refusal(f"{program} is running there.", Code.IN_USE)
        tree = git.at(worktree.path)
        folders = await run_git(packages.tool_folders, tree, worktree)
        if work := await run_git(packages.work_in, tree, worktree, folders):
            # The other folders stay too, as the set-up that brings them back would overwrite it.
            raise Refusal(f"{one_line(work[0])} is not as it was installed.", Code.WOULD_DESTROY)
        if not session.open:
            others = [each for each in directory.sessions.values() if each.id != session.id]
            if is_done_with(session, others):
                with suppress(Refusal):
                    await run_git(require_nothing_at_stake, git, worktree, session.id)
                    return Findings(folders_of(worktree.path), is_whole=True)
        has_packages = any(map(packages.holds_packages, folders))
        if has_packages and not (await self._set_ups.plan(session, worktree)).fingerprint:
            return Findings(folders, remark="It has no set-up, so install its dependencies to use it again.")
        return Findings(folders)

    async def _set_aside(self, cleaning: Cleaning, git: Git) -> StepEnded:
        session = self._hub.directory.latest(cleaning.session)
        # A kill may have come after either.
        if Path(cleaning.worktree.path).exists():
            await run_git(lambda _git: _delete_dependencies(cleaning), git)
        else:
            removal.put_back(cleaning.worktree, cleaning.id)
        found, worktree = await self.look(session, git), session.work.worktree
        cleaning = evolve(cleaning, remarks=tuple(filter(None, [found.remark])))
        if not (found.folders and worktree):
            return StepEnded(cleaning, StepOutcome.SKIP)
        freed, tip = await run_git(lambda _git: size_of(found.folders), git), None
        if found.is_whole:
            tip = await run_git(retire_purged, git, worktree, cleaning.id, session.id, force=False)
        else:
            await run_git(dependencies.set_aside, git, worktree, found.folders, cleaning.id)
        return StepEnded(
            evolve(cleaning, worktree=worktree, freed=freed, is_whole=found.is_whole, branch_tip=tip)
        )


def _delete_dependencies(cleaning: Cleaning) -> None:
    # With a .git it is the worktree itself, which could not be put back.
    if not (removal.aside_folder(cleaning.worktree, cleaning.id) / ".git").exists():
        removal.delete_set_aside_by(cleaning.worktree, cleaning.id)


def _program_in(worktree: Worktree, idle_pis: list[int]) -> str | None:
    """Names a process whose directory is in the worktree, other than an idle Pi with its own processes."""
    ignored = set(idle_pis)
    for pid in idle_pis:
        with suppress(psutil.Error):
            pi = psutil.Process(pid)
            ignored |= {each.pid for each in (*pi.parents(), *pi.children(recursive=True))}
    folder = Path(worktree.path).resolve()
    for pid in set(psutil.pids()) - ignored:
        with suppress(psutil.Error):
            if Path((process := psutil.Process(pid)).cwd()).is_relative_to(folder):
                return f"{one_line(process.name(), 40)} (pid {pid})"
    return None
