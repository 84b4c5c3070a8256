"""Runs a landing's check on a commit, in the repository's landing worktree.

Confined work is checked in a second such worktree, in which git is confined too. So nothing that it leaves
there, such as an installed package, is ever run by a check that is not confined.
"""

import errno
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import trio
from attrs import Factory, define, frozen

from ....domain.confinement.enclosure import Enclosure
from ....domain.errors import Refusal
from ....domain.items import with_item
from ....domain.repository.accepting import Accepting
from ....domain.repository.forecasting import Forecasting
from ....domain.repository.merging import Batch
from ....domain.repository.offers import CheckCommand
from ....domain.repository.publishing import Proposing
from ....domain.session.record import Session
from ....domain.text import one_line
from ....domain.worktree import Target, Worktree, landing_folder_name
from ....protocol.request import new_id
from ....workspace.files import delete_folder
from ....workspace.hooks import has_own_post_checkout
from ....workspace.landing import landing_worktree
from ....workspace.making import mending, worktrees
from ....workspace.making.local_files import stamp_of_included_files
from ....workspace.runner import Git
from ...hub import Hub
from ...kernel.git_threads import run_git
from ...kernel.locks import KeyedLock
from ...roster.check_slots import CheckSlots
from ...workers import process_marks
from ...workers.run_command import run_command, shell_of
from ..set_up import SetUps

OnOutput = Callable[[str], None]
_RAN_CONFINED = (
    "It ran confined, as the work of a confined session was part of it. "
    "If it must write outside its worktree, name that folder in agent-board.writable."
)
_RAN_FENCED = (
    "It ran fenced, as the work of a fenced session was part of it. "
    "If it must write to your checkout, `agent-board set ID --no-fence` lets it."
)
_DELETED = ".deleted"
Checking = Batch | Accepting | Proposing | Forecasting


class NowhereToCheck(Exception):
    """The landing worktree has not been made yet, or has been deleted."""


@frozen
class CheckResult:
    passed: bool
    # The end of it.
    output: str = ""


@frozen
class CheckJob:
    operation: Checking
    commit: str
    check: CheckCommand
    # The session in whose environment it runs. If that is enclosed, so is the check, with its set-up.
    session: Session

    @property
    def is_unasked(self) -> bool:
        """True for a forecast's. It runs none of the user's hooks, and holds on to no commit afterwards."""
        return isinstance(self.operation, Forecasting)


@define(eq=False, slots=False)
class LandingChecker:
    _hub: Hub
    _set_ups: SetUps
    # The queues of a repository's targets take turns with its landing worktrees.
    _locks: KeyedLock = Factory(KeyedLock)

    @property
    def slots(self) -> CheckSlots:
        return self._hub.check_slots

    async def make_worktree(self, operation: Checking, git: Git, *, is_confined: bool) -> None:
        worktree = self._worktree(operation, git, is_confined=is_confined)
        await run_git(landing_worktree.register, git, worktree, _branch_of(operation).ref)

    def require_worktree(self, operation: Checking, git: Git, *, is_confined: bool) -> None:
        if not mending.is_registered(self._worktree(operation, git, is_confined=is_confined)):
            raise NowhereToCheck

    async def delete_worktrees(self, folders: Sequence[Path]) -> None:
        """They are out of the way before any other task runs, so the next landing makes them afresh."""
        for folder in filter(Path.exists, folders):
            folder.rename(f"{folder}.{new_id()}{_DELETED}")
        for parent in {folder.parent for folder in folders}:
            # With any that a kill has left.
            for aside in list(parent.glob(f"landing-*{_DELETED}")):
                await trio.to_thread.run_sync(delete_folder, aside, abandon_on_cancel=True)

    async def set_up_of(self, job: CheckJob, git: Git) -> str:
        """Returns a text that stands for all that a check would have now besides the commit."""
        worktree = self._worktree(job.operation, git, is_confined=False)
        lacks_hook = job.is_unasked and await run_git(has_own_post_checkout, git.at(worktree.source))
        included = await run_git(stamp_of_included_files, git.at(worktree.source))
        set_up = (await self._set_ups.plan(job.session, worktree)).fingerprint
        return "\n".join(filter(None, (set_up, included, "without post-checkout" * lacks_hook)))

    async def run(self, job: CheckJob, git: Git, on_output: OnOutput) -> CheckResult:
        """Sets the worktree up and runs the check. A failed set-up fails it, as the work may be the cause."""
        is_confined = job.session.sandbox is not None
        worktree = self._worktree(job.operation, git, is_confined=is_confined)
        result = await self._run_in(worktree, job, git, on_output)
        was_refused = not result.passed and os.strerror(errno.EROFS).lower() in result.output.lower()
        if was_refused and (is_confined or job.session.is_behind_fence):
            why = _RAN_CONFINED if is_confined else _RAN_FENCED
            return CheckResult(False, f"{result.output.rstrip()}\n{why}")
        return result

    async def _run_in(self, worktree: Worktree, job: CheckJob, git: Git, on_output: OnOutput) -> CheckResult:
        async with self._locks[worktree.path]:
            if not mending.is_registered(worktree):
                raise NowhereToCheck
            worktrees.enclose(worktree, self._enclosure(job, worktree))
            try:
                return await self._set_up_and_check(worktree, job, git, on_output)
            finally:
                with trio.CancelScope(shield=True):
                    await process_marks.sweep(self._hub.environments.mark(job.operation.id))
                    if job.is_unasked:
                        with suppress(Refusal, OSError):
                            target = _branch_of(job.operation)
                            await run_git(landing_worktree.let_go, git.unleashed(), worktree, target)

    async def _set_up_and_check(
        self, worktree: Worktree, job: CheckJob, git: Git, on_output: OnOutput
    ) -> CheckResult:
        await run_git(landing_worktree.move_to, git, worktree, job.commit, _branch_of(job.operation))
        try:
            # The user's uncommitted files for Pi stay out, as the check is of the commit alone.
            enclosure = self._enclosure(job, worktree)
            furnished, lacking = await run_git(
                worktrees.furnish, git, worktree, enclosure, None, runs_hook=not job.is_unasked
            )
            await self._set_ups.run(
                job.session, furnished, self._hub.environments.mark(job.operation.id), on_output
            )
        except Refusal as refusal:
            return CheckResult(False, f"The worktree for the check could not be set up: {refusal}")
        before = await run_git(landing_worktree.edited_files, git, worktree)
        result = await self._check(job, worktree, on_output)
        if not result.passed:
            return (
                CheckResult(False, f"{result.output}\nIn the worktree for the check: {lacking}")
                if lacking
                else result
            )
        if not mending.is_registered(worktree):
            raise NowhereToCheck
        after = await run_git(landing_worktree.edited_files, git, worktree)
        if changed := sorted({path for path, _ in before.items() ^ after.items()}):
            return CheckResult(
                False,
                f"The check changed {one_line(', '.join(changed), 600)}, so what it passed is not what would "
                "land. Run it in the session's worktree, and keep what it changes.",
            )
        return result

    async def _check(self, job: CheckJob, worktree: Worktree, on_output: OnOutput) -> CheckResult:
        seconds, folder, latest = (
            self._hub.settings.current.check_limit,
            Path(worktree.path, job.check.folder),
            "",
        )

        def keep(_chunk: bytes, tail: str) -> None:
            nonlocal latest
            latest = tail
            on_output(tail)

        try:
            # The session's subfolder may hold nothing that git tracks.
            folder.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError):
            return CheckResult(False, f"It runs in {job.check.folder}, which is no longer a folder.")
        mark = self._hub.environments.mark(job.operation.id)
        async with self._hub.environments.lent_to(worktree, job.session, mark) as environment:
            script, item_variables = with_item(job.check.command, job.check.item)
            variables = environment.variables | item_variables | {"PWD": str(folder)}
            command = [shell_of(variables), "-c", "--", script]
            with trio.move_on_after(seconds):
                status, output = await run_command(command, str(folder), variables, environment.umask, keep)
                return CheckResult(
                    not status, output or f"It exited with status {status}, and printed nothing."
                )
        return CheckResult(False, f"{latest}\nIt was ended after {seconds:g} s, the limit of check_seconds.")

    def _worktree(self, operation: Checking, git: Git, *, is_confined: bool) -> Worktree:
        source = operation.worktree.source if Path(operation.worktree.source).is_dir() else str(git.folder)
        name = landing_folder_name(str(git.folder), self._hub.folders.root, is_confined=is_confined)
        return landing_worktree.planned(self._hub.trees.current / name, source)

    def _enclosure(self, job: CheckJob, worktree: Worktree) -> Enclosure | None:
        return self._hub.environments.enclosure(
            job.session, self._hub.environments.of(job.session.id), worktree
        )


def _branch_of(operation: Checking) -> Target:
    """Returns the branch whose next or present tip is checked."""
    worktree = operation.worktree
    return Target(worktree.branch) if isinstance(operation, Accepting) else worktree.target
