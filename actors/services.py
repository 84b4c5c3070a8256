"""What the supervisor's actors share."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import trio
from attrs import Factory, define

from ..domain.environment import MARK, Environment
from ..domain.policy import Settings
from ..domain.session.record import Session
from ..persistence.environments import Environments
from ..protocol.address import Address
from .dispatch.preflight import Preflight
from .gateway.feed import Feed
from .gateway.sockets import Endpoints
from .notifier import Notifier
from .persister import Persister
from .workers.attached_terminal import Viewer
from .workers.spares import Spares
from .workers.worker import Workshop


@define
class Services:
    address: Address
    settings: Settings
    # The supervisor's own, for a session whose environment is gone.
    environment: Environment
    endpoints: Endpoints
    persister: Persister
    environments: Environments
    workshop: Workshop
    spares: Spares
    notifier: Notifier
    warnings: list[str]
    # What is stored beside the sessions, by key.
    records: dict[str, Any]
    feed: Feed = Factory(Feed)
    preflight: Preflight = Factory(Preflight)
    viewers: dict[str, Viewer] = Factory(dict)
    searching: trio.Lock = Factory(trio.Lock)
    placing: trio.Lock = Factory(trio.Lock)
    # Git does not expect two commands to add worktrees or merge at once.
    repo_locks: dict[str, trio.Lock] = Factory(lambda: defaultdict(trio.Lock))
    closing: bool = False

    @property
    def trees(self) -> Path:
        return self.address.root / "trees"

    def environment_of(self, session_id: str) -> Environment:
        return self.environments.get(session_id) or self.environment

    def mark(self, session: Session) -> str:
        return f"{session.id}@{self.address.digest}"

    def variables(self, session: Session, environment: Environment) -> dict[str, str]:
        """For any process that is started on the session's behalf."""
        ours = {MARK: self.mark(session), "AGENT_BOARD_SESSION": session.id, "PWD": session.work.cwd}
        return environment.variables | ours
