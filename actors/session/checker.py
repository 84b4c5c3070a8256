"""Runs a session's check, whether its run has just ended or a person has asked for it."""

from contextlib import suppress

import trio
from attrs import define, frozen

from ...domain.environment import MARK, Environment
from ...domain.errors import Refusal
from ...domain.items import with_item
from ...domain.session.checking import CheckBegan, Checked, NoCheck
from ...domain.session.inputs import Event
from ...domain.session.record import Session
from ...workspace import unseen_files
from ...workspace.project.git_config import saved_check
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git
from ..repository.set_up import SetUps
from ..workers import process_marks
from ..workers.run_command import run_command, shell_of
from .git_driver import Report

# The exit status of a check that took too long. It is the one that `timeout` gives.
_TIMED_OUT = 124
# This many bytes at the end of the output are kept, however much a check prints.
_OUTPUT_BYTES = 1024 * 1024
# Noting which files a check has made may hold up a stop for this long.
_NOTING_SECONDS = 3


@frozen
class ChosenCheck:
    command: str
    # It is the repository's, which runs at the worktree's root, and not the session's own.
    of_repository: bool


@define(eq=False, slots=False)
class Checker:
    """Chooses and runs checks. Each `environment` is that of a session's process, with its mark."""

    _hub: Hub
    _set_ups: SetUps

    async def after_run(self, session: Session, environment: Environment, report: Report) -> Event:
        """Checks the work of a run that has ended cleanly, if the session has a check."""
        check = await self.choose(session, environment)
        if check is None:
            return NoCheck()
        await report(CheckBegan(check.command, check.of_repository))
        return await self.run(check, session, environment, report)

    async def choose(self, session: Session, environment: Environment) -> ChosenCheck | None:
        """Returns the session's own check, or else its repository's if it has a worktree."""
        if session.launch.check:
            return ChosenCheck(session.launch.check, of_repository=False)
        if session.work.worktree and not session.work.is_strangers:
            with suppress(Refusal, OSError):
                git = Git(session.work.project, environment.variables)
                if command := await run_git(saved_check, git):
                    return ChosenCheck(command, of_repository=True)
        return None

    async def run(
        self, check: ChosenCheck, session: Session, environment: Environment, report: Report | None = None
    ) -> Checked:
        """Runs a check once it has its turn in the repository."""
        async with self._hub.check_slots.taken(session.work.project, report):
            worktree = session.work.worktree
            if worktree is None:
                return await self._run(check, session, environment)
            tree = Git(session.work.project, environment.variables).at(worktree.path)
            before = None
            with suppress(Refusal, OSError):
                before = await run_git(unseen_files.each_ignored_file, tree, worktree)
            try:
                return await self._set_up_again(session, tree) or await self._run(check, session, environment)
            finally:
                with suppress(Refusal, OSError), trio.move_on_after(_NOTING_SECONDS, shield=True):
                    if before is not None:
                        await run_git(unseen_files.note_made_since, tree.unleashed(), worktree, before)

    async def _set_up_again(self, session: Session, tree: Git) -> Checked | None:
        """Returns any failure."""
        try:
            await self._set_ups.run_again(session, tree, tree.variables[MARK], lambda _tail: None)
        except (Refusal, OSError) as error:
            return Checked(1, f"The worktree could not be set up for the check: {error}\n")
        return None

    async def _run(self, check: ChosenCheck, session: Session, environment: Environment) -> Checked:
        """Runs a check. If that takes too long or is cancelled, it is ended with all that it started."""
        work, settings = session.work, self._hub.settings.current
        folder = work.worktree.path if work.worktree and check.of_repository else work.cwd
        mark = process_marks.check_mark(environment.variables[MARK])
        script, item_variables = with_item(
            check.command, None if check.of_repository else session.launch.item
        )
        variables = environment.variables | item_variables | {MARK: mark, "PWD": folder}
        command = [shell_of(variables), "-c", "--", script]
        output, status, tail, is_overdue = _OutputTail(), None, "", False

        async def end_when_overdue() -> None:
            nonlocal is_overdue
            await trio.sleep(settings.check_limit)
            is_overdue = True
            # While the check itself still lives, as some of its children can be traced only through it.
            await _sweep(mark)
            nursery.cancel_scope.cancel()

        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(end_when_overdue)
                status, tail = await run_command(command, folder, variables, environment.umask, output.add)
                nursery.cancel_scope.cancel()
        finally:
            if status is None:
                await _sweep(mark)
        if is_overdue or status is None:
            why = f"The check was ended after {settings.check_seconds:g} s, the limit of check_seconds."
            return Checked(_TIMED_OUT, f"{output.text().rstrip()}\n{why}\n".lstrip())
        # For a command that could not be started, `tail` has the reason.
        return Checked(status, output.text() or tail)


async def _sweep(mark: str) -> None:
    with trio.CancelScope(shield=True):
        await process_marks.sweep(mark)


class _OutputTail:
    """The end of what a check has printed."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._total = 0

    def add(self, chunk: bytes, _tail: str) -> None:
        self._total += len(chunk)
        self._kept += chunk
        del self._kept[:-_OUTPUT_BYTES]

    def text(self) -> str:
        dropped = self._total - len(self._kept)
        opening = f"… {dropped:,} earlier bytes are left out.\n" if dropped else ""
        return opening + self._kept.decode(errors="replace")
