"""The environment that each session's processes run in, with the mark and the ports that it names."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path

from ..domain.confinement.enclosure import SANDBOX, Enclosure
from ..domain.environment import MARK, Environment
from ..domain.errors import Code, Refusal
from ..domain.ports import PORT_VARIABLE, PortBlock
from ..domain.scheduling.confinement import ASKED_BY
from ..domain.session.record import Session
from ..domain.unattended import unattended
from ..domain.worktree import Worktree
from ..persistence.environments import Environments
from ..persistence.folders import StoreFolders
from ..pi.folders import agent_folder
from .ports import Ports
from .redirecting import Redirected, redirected


class SessionEnvironments:
    def __init__(
        self,
        files: Environments,
        fallback: Environment,
        digest: str,
        repair_runtime: Callable[[], None],
        ports: Ports,
        folders: StoreFolders,
        runtime: Path,
    ) -> None:
        """`fallback` is the supervisor's own environment, and `digest` tells this store from others."""
        self.ports = ports
        self._folders = folders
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
        return await redirected(session, environment, self._folders.trees)

    def variables(self, session: Session, environment: Environment) -> dict[str, str]:
        """Returns the variables for any process that is started on the session's behalf."""
        ours = {MARK: self.mark(session.id), "AGENT_BOARD_SESSION": session.id, "PWD": session.work.cwd}
        ours |= self._confinement(session, environment, session.work.worktree)
        given = {
            name: value for name, value in environment.variables.items() if name not in (SANDBOX, ASKED_BY)
        }
        return _with_ports(unattended(given) | ours, self.ports.of(session))

    @asynccontextmanager
    async def lent_to(self, worktree: Worktree, session: Session, mark: str) -> AsyncIterator[Environment]:
        """Yields the session's environment for a process at the root of a worktree, which carries `mark`.

        In a worktree other than the session's own, such as a landing's, it has ten ports of its own for
        as long as the block lasts, since the session's server may still be running on the session's.
        """
        turned = await redirected(session, self.of(session.id), self._folders.trees, worktree)
        environment = turned.environment
        variables = self.variables(session, environment) | {MARK: mark, "PWD": worktree.path}
        variables |= self._confinement(session, environment, worktree)
        is_own = worktree.path == session.work.checkout
        with nullcontext(self.ports.of(session)) if is_own else self.ports.borrowed() as ports:
            yield Environment(_with_ports(variables, ports), worktree.path, environment.umask)

    def _confinement(
        self, session: Session, environment: Environment, worktree: Worktree | None
    ) -> dict[str, str]:
        """Returns the variables that have a confined session's process confined to that worktree."""
        if session.sandbox is None:
            return {}
        work = session.work
        checkouts = [work.project, worktree.source if worktree else work.checkout]
        ours = [self._folders.root, self._runtime, agent_folder(environment)]
        protected = tuple(map(str, filter(None, [*checkouts, *ours])))
        temporary = str(self._folders.temporary(session.id))
        return Enclosure(
            work.project, worktree.path if worktree else None, temporary, protected
        ).as_variables()


def _with_ports(variables: dict[str, str], ports: PortBlock | None) -> dict[str, str]:
    """Returns the variables with these ports, and never those of a session that started this one."""
    others = {name: value for name, value in variables.items() if name != PORT_VARIABLE}
    return others | {PORT_VARIABLE: str(ports.first)} if ports else others


def runtime_not_writable(error: OSError) -> Refusal:
    """Returns the refusal of a new session whose environment could not be kept."""
    return Refusal(
        f"The runtime folder can't be written: {error}. Free some space, then try again.", Code.STORE_FAILED
    )
