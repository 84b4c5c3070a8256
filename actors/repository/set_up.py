"""Sets up a worktree on a session's behalf: the session's own, or one in which its landing is checked.

A set-up is the command in `agent-board.setup`, and then the script `.pi/agent-board-setup`. The command is
the user's own word. The script comes with a clone, so it runs only if the user trusts it.
"""

import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import trio
from attrs import define

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...domain.session.parts.notes import Topic
from ...domain.session.progress import Noted
from ...domain.session.record import Session
from ...domain.set_up import SETUP_SCRIPT, Script, SetUpPlan
from ...domain.text import one_line
from ...domain.worktree import Worktree
from ...pi.folders import agent_folder
from ...pi.preferences import saved_trust
from ...protocol.request import new_id
from ...workspace import furnishings, unseen_files
from ...workspace.carrying.parcels import listed_files
from ...workspace.checkouts import uncommitted
from ...workspace.comparison import own_work
from ...workspace.making import guarded_work
from ...workspace.project.git_config import saved_set_up
from ...workspace.project.set_up import find_script
from ...workspace.redirection.variables import for_set_up
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git
from ..roster.check_slots import Report
from ..workers.run_command import run_command, shell_of
from .script_approvals import ScriptApprovals


@define(eq=False, slots=False)
class SetUps:
    _hub: Hub
    _approvals: ScriptApprovals

    async def plan(self, session: Session, worktree: Worktree) -> SetUpPlan:
        """Returns what `run` would run now. The script is that of the checkout `worktree.source`."""
        if session.work.is_strangers:
            return SetUpPlan()
        environment = self._hub.environments.of(session.id)
        command = await run_git(saved_set_up, Git(session.work.project, environment.variables))
        script = find_script(worktree.source)
        if script is None:
            return SetUpPlan(command or None)
        allowed = session.work.approved
        if allowed is None:
            allowed = saved_trust(agent_folder(environment), session.work.trust_as or worktree.source)
        if allowed is None and await self._approvals.is_approved(script, session):
            allowed = True
        return SetUpPlan(command or None, script, allowed)

    async def has_any(self, session: Session, environment: Environment) -> bool:
        """True if there is a command or a script for the worktree of a session, which need have no row."""
        assert session.work.worktree
        command = await run_git(saved_set_up, Git(session.work.project, environment.variables))
        return bool(command or find_script(session.work.worktree.source))

    async def run(
        self,
        session: Session,
        worktree: Worktree,
        mark: str,
        on_output: Callable[[str], None],
        report: Report | None = None,
    ) -> SetUpPlan:
        """Runs the set-up in `worktree.path`, and returns what it ran. Refuses if that fails.

        A script that the user has not allowed is left out. `on_output` is given the end of the output so
        far, whenever that grows. What the set-up starts carries `mark`, and is for the caller to sweep.
        With `report`, it waits its turn among the repository's checks. A landing's set-up does not.
        """
        plan = await self.plan(session, worktree)
        if plan.fingerprint:
            turn = self._hub.check_slots.taken(session.work.project, report) if report else nullcontext()
            async with turn, self._hub.environments.lent_to(worktree, session, mark) as environment:
                variables = for_set_up(environment.variables, worktree.path)
                variables["AGENT_BOARD_SOURCE"] = worktree.source
                await self._run_commands(plan, replace(environment, variables=variables), on_output)
        return plan

    async def run_again(
        self,
        session: Session,
        tree: Git,
        mark: str,
        on_output: Callable[[str], None],
        report: Report | None = None,
    ) -> None:
        """Repeats the set-up if the worktree has since been cleaned, or has taken in others' commits."""
        worktree = session.work.worktree
        assert worktree
        if not (furnishings.is_cleaned(worktree.path) or (await self.plan(session, worktree)).fingerprint):
            return
        base = await run_git(own_work.base_of, tree, session)
        if base == (furnishings.set_up_at(tree) or worktree.base):
            return
        left_by_kill, keep = (self._hub.folders.replaced(session.id) / f"set-up-{new_id()}" for _ in range(2))
        try:
            await run_git(guarded_work.restore_work, tree, worktree, left_by_kill)
            await run_git(guarded_work.copy_work, tree, worktree)
            await run_git(guarded_work.keep_edited_packages, tree, worktree, keep)
            made_earlier = await run_git(furnishings.untouched, tree)
            changed = await run_git(uncommitted, tree, worktree.copied)
            ignored = await run_git(unseen_files.each_ignored_file, tree, worktree)
            try:
                await self.run(session, worktree, mark, on_output, report)
            finally:
                with trio.CancelScope(shield=True):
                    await run_git(guarded_work.restore_work, tree.unleashed(), worktree, keep)
            made = set(await run_git(uncommitted, tree, worktree.copied)).difference(changed)
            await run_git(guarded_work.keep_changes, tree, made - made_earlier, keep)
            await run_git(unseen_files.note_made_since, tree, worktree, ignored)
            await run_git(furnishings.record_paths, tree, made)
            await run_git(furnishings.note_set_up_again, tree, base)
        finally:
            await self._tell_of_kept(session, [left_by_kill, keep])

    async def _tell_of_kept(self, session: Session, folders: list[Path]) -> None:
        if folders := list(filter(Path.exists, folders)):
            names = one_line(", ".join(name for each in folders for name in listed_files(each)), 200)
            text = (
                f"Its set-up ran again. In case they were edited by hand, these are saved in "
                f"{' and '.join(map(str, folders))}: {names}."
            )
            await self._hub.router.tell(session.id, Noted(Topic.PUT_BACK, text))

    async def _run_commands(
        self, plan: SetUpPlan, environment: Environment, on_output: Callable[[str], None]
    ) -> None:
        limit, variables = self._hub.settings.current.check_limit, environment.variables
        deadline = trio.current_time() + limit
        for name, command in _commands(plan, shell_of(variables)):
            on_output(f"$ {name}")
            with trio.move_on_at(deadline) as timer:
                status, output = await run_command(
                    command, environment.cwd, variables, environment.umask, lambda _, tail: on_output(tail)
                )
            if timer.cancelled_caught:
                raise Refusal(
                    f"the set-up `{name}` was ended after {limit:g} s, the limit that check_seconds sets"
                )
            if status:
                cause = one_line(output[-400:], 400) or "it printed nothing"
                raise Refusal(f"the set-up `{name}` exited with status {status}: {cause}")


def _commands(plan: SetUpPlan, shell: str) -> list[tuple[str, list[str]]]:
    """Returns each thing to run: its name for a person, and its words."""
    commands = []
    if plan.command:
        commands.append((one_line(plan.command), [shell, "-c", "--", plan.command]))
    if plan.script and plan.may_run_script:
        commands.append((SETUP_SCRIPT, _script_command(plan.script, shell)))
    return commands


def _script_command(script: Script, shell: str) -> list[str]:
    is_runnable = os.access(script.path, os.X_OK) and Path(script.path).read_bytes().startswith(b"#!")
    return [script.path] if is_runnable else [shell, script.path]
