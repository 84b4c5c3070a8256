"""The environment that each session's processes run in, with the mark and the ports that it names."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext

from ..domain.environment import MARK, Environment
from ..domain.ports import PORT_VARIABLE, PortBlock
from ..domain.session.record import Session
from ..domain.worktree import Worktree
from ..persistence.environments import Environments
from .ports import Ports


class SessionEnvironments:
    def __init__(
        self,
        files: Environments,
        fallback: Environment,
        digest: str,
        repair_runtime: Callable[[], None],
        ports: Ports,
    ) -> None:
        """`fallback` is the supervisor's own environment, and `digest` tells this store from others."""
        self.ports = ports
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
        """Raises OSError if the runtime folder can't be written."""
        self._repair_runtime()
        self._files.put(key, environment)

    def forget(self, key: str) -> None:
        self._files.forget(key)

    def mark(self, session_id: str) -> str:
        return f"{session_id}@{self._digest}"

    def variables(self, session: Session, environment: Environment) -> dict[str, str]:
        """Returns the variables for any process that is started on the session's behalf."""
        ours = {MARK: self.mark(session.id), "AGENT_BOARD_SESSION": session.id, "PWD": session.work.cwd}
        return _with_ports(environment.variables | ours, self.ports.of(session))

    @asynccontextmanager
    async def lent_to(self, worktree: Worktree, session: Session, mark: str) -> AsyncIterator[Environment]:
        """Yields the session's environment for a process at the root of a worktree, which carries `mark`.

        In a worktree other than the session's own, such as a landing's, it has ten ports of its own for
        as long as the block lasts, since the session's server may still be running on the session's.
        """
        environment = self.of(session.id)
        variables = self.variables(session, environment) | {MARK: mark, "PWD": worktree.path}
        is_own = worktree.path == session.work.checkout
        with nullcontext(self.ports.of(session)) if is_own else self.ports.borrowed() as ports:
            yield Environment(_with_ports(variables, ports), worktree.path, environment.umask)


def _with_ports(variables: dict[str, str], ports: PortBlock | None) -> dict[str, str]:
    """A session that was started from within another must not keep that one's ports, even if it has none."""
    others = {name: value for name, value in variables.items() if name != PORT_VARIABLE}
    return others | {PORT_VARIABLE: str(ports.first)} if ports else others
