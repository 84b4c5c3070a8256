"""The environment that each session's processes run in, and the mark that they carry in it."""

from collections.abc import Callable

from ..domain.environment import MARK, Environment
from ..domain.session.record import Session
from ..domain.worktree import Worktree
from ..persistence.environments import Environments


class SessionEnvironments:
    def __init__(
        self, files: Environments, fallback: Environment, digest: str, repair_runtime: Callable[[], None]
    ) -> None:
        """`fallback` is the supervisor's own environment, and `digest` tells this store from others."""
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
        return environment.variables | ours

    def variables_in(
        self, worktree: Worktree, session: Session, environment: Environment, mark: str
    ) -> dict[str, str]:
        """Returns the variables for a process at the root of a worktree, which need not be the session's."""
        return self.variables(session, environment) | {MARK: mark, "PWD": worktree.path}
