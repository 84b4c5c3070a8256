"""Settles whether a new session is confined, from its task, the settings and what this machine can do."""

from collections.abc import Sequence

import trio

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.scheduling import confinement
from ...domain.scheduling.tasks import Task
from ...domain.session.record import Session
from ...domain.worktree import Checkout
from ...pi.session_paths import in_own_folder
from ...workspace.confinement import bubblewrap
from ...workspace.confinement.writable import allowed_folders
from ...workspace.project.git_config import saved_sandbox
from ...workspace.runner import Git
from ..git_threads import run_git
from ..live_settings import LiveSettings


class Confiner:
    def __init__(self, settings: LiveSettings) -> None:
        self._settings = settings

    async def settle(
        self,
        session: Session,
        task: Task,
        checkout: Checkout | None,
        origins: Sequence[Session],
        environment: Environment,
    ) -> None:
        """Confines a drafted session if it is to be. Refuses if it is to be and can't."""
        asked_by = environment.variables.get(confinement.ASKED_BY)
        repo = checkout.repo if checkout else None
        is_open = task.sandbox is None and not asked_by
        by_default = is_open and await self._confines_by_default(repo, environment)
        session.sandbox = confinement.sandbox_for(
            session, task.sandbox, by_default=by_default, asked_by=asked_by, origins=origins
        )
        if session.sandbox is None:
            return
        confinement.require_room(session, checkout, task.worktree)
        project = repo or session.work.cwd
        await trio.to_thread.run_sync(_require_ability, project, environment, limiter=trio.CapacityLimiter(1))
        if not task.launch.shell:
            session.conversation.file = str(in_own_folder(session.conversation.file, task.id))

    async def require_not_wanted(self, adopted: Session, environment: Environment) -> None:
        """Refuses an adopted session where the settings would confine it, as it must go on in place."""
        if await self.would_confine(adopted.work.checkout and adopted.work.project, environment):
            raise Refusal(
                "Sessions here are to be confined, and one that began outside the board can't be. "
                "Use `agent-board adopt` or `import` with --no-sandbox.",
                Code.NOT_ALLOWED,
            )

    async def would_confine(self, repo: str | None, environment: Environment) -> bool:
        """Returns whether a session there that leaves it open would be confined, if it started now."""
        self._settings.reload()
        return await self._confines_by_default(repo, environment)

    async def _confines_by_default(self, repo: str | None, environment: Environment) -> bool:
        """Returns what the repository's git config says, or else the setting."""
        chosen = await run_git(saved_sandbox, Git(repo, environment.variables)) if repo else None
        return self._settings.current.sandbox if chosen is None else chosen


def _require_ability(project: str, environment: Environment) -> None:
    try:
        bubblewrap.probe(environment.variables)
    except Refusal as refusal:
        raise Refusal(f"{refusal} To run unconfined, use --no-sandbox.", refusal.code) from None
    allowed_folders(project, environment.variables)
