"""Settles whether a session is confined or fenced, from its task, the settings and this machine."""

from collections.abc import Sequence
from dataclasses import replace

import trio

from ..domain.environment import Environment
from ..domain.errors import Code, OptionRefusal, Refusal
from ..domain.scheduling import confinement, fencing
from ..domain.session.parts.fence import Fence
from ..domain.session.record import Session
from ..domain.task import Task
from ..domain.worktree import Checkout
from ..pi.session_paths import in_own_folder
from ..workspace.confinement import bubblewrap
from ..workspace.confinement.writable import allowed_folders
from ..workspace.project.git_config import Protection, saved_protection
from ..workspace.runner import Git
from .kernel.git_threads import run_git
from .live_settings import LiveSettings


class Protector:
    def __init__(self, settings: LiveSettings) -> None:
        self._settings = settings
        # Why another machine can confine nothing, by its name, as it last said.
        self.why_unconfined: dict[str, str | None] = {}

    async def settle(
        self,
        session: Session,
        task: Task,
        checkout: Checkout | None,
        origins: Sequence[Session],
        parent: Session | None,
        environment: Environment,
    ) -> None:
        """Confines or fences a drafted session if it is to be. Refuses if it must be and can't."""
        asked_by = environment.variables.get(confinement.ASKED_BY)
        repo = checkout.repo if checkout else None
        defaults = await self._defaults(repo, environment)
        session.sandbox = confinement.sandbox_for(
            session, task.sandbox, by_default=bool(defaults.sandbox), asked_by=asked_by, origins=origins
        )
        if session.sandbox:
            require_unconfined_for(session, task.launch.fence)
            confinement.require_room(session, checkout, task.worktree)
            if place := session.journey.place:
                _refuse_confinement(self.why_unconfined.get(place), f" on {place}")
            else:
                await trio.to_thread.run_sync(require_confinement, repo or session.work.cwd, environment)
            if not task.launch.shell:
                session.conversation.file = str(in_own_folder(session.conversation.file, task.id))
            return
        imposed = fencing.imposed_in(environment.variables)
        if parent and parent.is_behind_fence:
            imposed = fencing.imposed_by(parent)
        if imposed:
            # It may be the fork of a session that the user has let out.
            session.launch = replace(session.launch, fence=None)
        session.fence = Fence(imposed=imposed)
        if repo:
            fencing.require_room(session, repo, task.worktree)
        if fencing.wish_of(session) and not session.journey.place:
            await require_fence(environment)
        session.fence = Fence(await _is_fenced(session, defaults, environment), imposed)

    async def is_still_fenced(self, session: Session, environment: Environment) -> bool:
        """Returns whether a session has a fence now, as the settings or the machine may have changed."""
        repo = session.work.project if session.work.checkout else None
        try:
            defaults = await self._defaults(repo, environment)
        except (Refusal, OSError):
            defaults = Protection(fence=True)
        return await _is_fenced(session, defaults, environment)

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
        return bool((await self._defaults(repo, environment)).sandbox)

    async def _defaults(self, repo: str | None, environment: Environment) -> Protection:
        """Returns what the repository's git config says, or else the settings."""
        saved = await run_git(saved_protection, Git(repo, environment.variables)) if repo else Protection()
        settings = self._settings.current
        return Protection(
            settings.sandbox if saved.sandbox is None else saved.sandbox,
            settings.fence if saved.fence is None else saved.fence,
        )


def require_unconfined_for(session: Session, fence: bool | None) -> None:
    if session.sandbox and fence is False:
        raise Refusal(
            "--no-fence can't let a confined session out. Start one with --no-sandbox too.", Code.INVALID
        )


async def require_fence(environment: Environment) -> None:
    if why := await trio.to_thread.run_sync(bubblewrap.why_not, environment.variables):
        raise Refusal(f"It can't be fenced. {why}", Code.NOT_SET_UP)


async def _is_fenced(session: Session, defaults: Protection, environment: Environment) -> bool:
    """One that must be fenced stays so where it can't be, and then fails to start."""
    if (wish := fencing.wish_of(session)) is not None:
        return wish
    return bool(defaults.fence) and not await trio.to_thread.run_sync(
        bubblewrap.why_not, environment.variables
    )


def _refuse_confinement(why: str | None, where: str = "") -> None:
    if why:
        raise OptionRefusal(
            f"It can't be confined{where}. {why}",
            "To run unconfined, use --no-sandbox.",
            "sandbox",
            Code.NOT_SET_UP,
        )


def require_confinement(project: str, environment: Environment) -> None:
    _refuse_confinement(bubblewrap.why_not(environment.variables))
    allowed_folders(project, environment.variables)
