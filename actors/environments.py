"""The environment that each session's processes run in, with the mark and the ports that it names."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from ..domain.confinement.enclosure import FENCE, SANDBOX, Enclosure
from ..domain.confinement.mounts import FENCE_BADGE
from ..domain.environment import MARK, Environment
from ..domain.errors import Code, Refusal
from ..domain.ports import PORT_VARIABLE, PortBlock
from ..domain.scheduling import fencing
from ..domain.scheduling.confinement import ASKED_BY
from ..domain.session.record import Session
from ..domain.unattended import unattended
from ..domain.worktree import Worktree
from ..persistence.environments import Environments
from ..persistence.folders import StoreFolders
from ..pi.folders import agent_folder
from .ports import Ports
from .redirecting import Redirected, redirected
from .worktree_folders import WorktreeFolders

# A session that was started from inside another has these among the variables that it was given.
_OF_A_STARTER = (SANDBOX, FENCE, ASKED_BY, fencing.IMPOSED)
# Beside PATH, these say which installation of a language is in use.
_TOOLCHAIN = ("VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "PYTHONPATH", "NODE_PATH")


class SessionEnvironments:
    def __init__(
        self,
        files: Environments,
        fallback: Environment,
        digest: str,
        repair_runtime: Callable[[], None],
        ports: Ports,
        folders: StoreFolders,
        trees: WorktreeFolders,
        runtime: Path,
    ) -> None:
        """`fallback` is the supervisor's own environment, and `digest` tells this store from others."""
        self.ports = ports
        self._folders = folders
        self._trees = trees
        self._runtime = runtime
        self._files = files
        self._fallback = fallback
        self._digest = digest
        self._repair_runtime = repair_runtime

    def kept(self, key: str) -> Environment | None:
        """Returns the environment that was kept under a session's id or another key. A reboot loses it."""
        return self._files.get(key)

    def of(self, session_id: str) -> Environment:
        """Returns the session's own environment, or the supervisor's if that is gone."""
        return self.kept(session_id) or self._fallback

    def keep(self, key: str, environment: Environment) -> None:
        """Keeps an environment under a key. Raises OSError if the runtime folder can't be written."""
        self._repair_runtime()
        self._files.put(key, environment)

    def forget(self, key: str) -> None:
        self._files.forget(key)

    def mark(self, session_id: str) -> str:
        return f"{session_id}@{self._digest}"

    async def redirected(self, session: Session, environment: Environment) -> Redirected:
        """Turns the paths that lead into the user's checkout to the session's worktree, if it runs in one.

        Use it for whatever may run the project's code. What is kept stays as the user had it.
        """
        return await redirected(session, environment)

    def variables(self, session: Session, environment: Environment) -> dict[str, str]:
        """Returns the variables for any process that is started on the session's behalf."""
        ours = {MARK: self.mark(session.id), "AGENT_BOARD_SESSION": session.id, "PWD": session.work.cwd}
        ours |= self._enclosing(session, environment, session.work.worktree)
        given = {name: value for name, value in environment.variables.items() if name not in _OF_A_STARTER}
        return _with_ports(unattended(given) | ours, self.ports.of(session))

    @asynccontextmanager
    async def lent_to(self, worktree: Worktree, session: Session, mark: str) -> AsyncIterator[Environment]:
        """Yields the session's environment for a process at the root of a worktree, which carries `mark`.

        In a worktree other than the session's own, such as a landing's, it has ten ports of its own for
        as long as the block lasts, since the session's server may still be running on the session's.
        """
        turned = await redirected(session, self.of(session.id), worktree)
        environment = turned.environment
        variables = self.variables(session, environment) | {MARK: mark, "PWD": worktree.path}
        variables |= self._enclosing(session, environment, worktree)
        is_own = worktree.path == session.work.checkout
        with nullcontext(self.ports.of(session)) if is_own else self.ports.borrowed() as ports:
            yield Environment(_with_ports(variables, ports), worktree.path, environment.umask)

    async def for_visitor(self, session: Session, visitor: Environment) -> dict[str, str]:
        """Returns a person's own variables with the session's virtualenv and ports, but not its mark."""
        own, theirs = (self.kept(session.id) or visitor).variables, visitor.variables
        path = [*own.get("PATH", "").split(os.pathsep), *theirs.get("PATH", "").split(os.pathsep)]
        toolchain = {name: own[name] for name in _TOOLCHAIN if name in own}
        if "VIRTUAL_ENV" in theirs and "VIRTUAL_ENV" not in own:
            path = theirs.get("PATH", "").split(os.pathsep) + path
        variables = theirs | toolchain | {"PATH": os.pathsep.join(filter(None, dict.fromkeys(path)))}
        turned = await self.redirected(session, replace(visitor, variables=variables))
        ours = {"AGENT_BOARD_SESSION": session.id, "PWD": session.work.cwd}
        return _with_ports(turned.environment.variables | ours, session.work.ports)

    def enclosure(
        self, session: Session, environment: Environment, worktree: Worktree | None
    ) -> Enclosure | None:
        """Returns what a session's processes are enclosed in when they work in that worktree, if anything."""
        work, root = session.work, self._folders.root
        ours = [root, *self._trees.all]
        if session.sandbox:
            checkouts = [
                work.project,
                worktree.source if worktree else work.checkout,
                *session.journey.hubs_folders,
            ]
            protected = map(str, filter(None, [*checkouts, *ours, self._runtime, agent_folder(environment)]))
            temporary = str(self._folders.temporary(session.id))
            return Enclosure(work.project, worktree.path if worktree else None, tuple(protected), temporary)
        if not session.is_behind_fence:
            return None
        return Enclosure(
            work.project,
            worktree.path if worktree else fencing.open_to(session),
            (*fencing.kept_out_of(session), *map(str, ours)),
            badge_folder=str((root / FENCE_BADGE).parent),
        )

    def _enclosing(
        self, session: Session, environment: Environment, worktree: Worktree | None
    ) -> dict[str, str]:
        enclosure = self.enclosure(session, environment, worktree)
        return enclosure.as_variables() if enclosure else {}


def _with_ports(variables: dict[str, str], ports: PortBlock | None) -> dict[str, str]:
    """Returns the variables with these ports, and never those of a session that started this one."""
    others = {name: value for name, value in variables.items() if name != PORT_VARIABLE}
    return others | {PORT_VARIABLE: str(ports.first)} if ports else others


def runtime_not_writable(error: OSError) -> Refusal:
    """Returns the refusal of a new session whose environment could not be kept."""
    return Refusal(
        f"The runtime folder can't be written: {error}. Free some space, then try again.", Code.STORE_FAILED
    )
