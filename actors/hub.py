"""The parts of the supervisor that nearly every other part uses, and what a supervisor starts from."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, Self

import trio
from attrs import Factory, define, frozen

from ..domain.environment import Environment
from ..domain.session.record import Session
from ..persistence.environments import Environments
from ..persistence.folders import StoreFolders
from ..persistence.port_claims import PortClaims
from ..persistence.store import Store
from ..protocol.transport.address import Address
from ..protocol.transport.shared_store import NodeLocks
from .environments import SessionEnvironments
from .kernel.supervision import Branch
from .live_settings import LiveSettings
from .persister import Persister
from .ports import Ports
from .preflight import Preflight
from .protector import Protector
from .roster.admission import Admitter
from .roster.check_slots import CheckSlots
from .roster.directory import Directory
from .roster.feed import Feed
from .roster.leases import Leases
from .roster.ledger import Ledger
from .roster.participants import Participants
from .roster.reservations import Reservations
from .roster.router import Router, Serve
from .search import SearchService
from .sockets import Sockets
from .workers.file_locks import FileLocks
from .workers.headless import HeadlessWorker
from .workers.launcher import Launcher, WorkerKind
from .workers.spares import Spares
from .workers.worker import WorkerRegistry
from .worktree_folders import WorktreeFolders

# The key of the record that tells this store from every other, once it has met one.
IDENTITY = "identity"


@frozen
class SlurmPost:
    """Where on a Slurm cluster a supervisor is."""

    locks: NodeLocks
    # Otherwise it is the clerk on a login node.
    is_job: bool
    # The last supervisor did not wind down, on whichever node it was.
    follows_crash: bool


@define
class Foundation:
    """What a supervisor starts from: its store with all that is in it, and its ways of reaching Pi."""

    address: Address
    runtime: Path
    store: Store
    locks: FileLocks
    # The supervisor's own, for a session whose environment is gone.
    environment: Environment
    sessions: list[Session]
    records: dict[str, Any]
    # What every client is told about damage in the store.
    warnings: list[str]
    headless_worker: WorkerKind = HeadlessWorker
    preflight: Preflight = Factory(Preflight)
    # None unless the store is on Slurm.
    post: SlurmPost | None = None

    @classmethod
    def load(
        cls, address: Address, runtime: Path, store: Store, locks: FileLocks, environment: Environment
    ) -> Self:
        sessions, warnings = store.load()
        records = store.load_records()
        # One that has dealt with other machines may have all its sessions there.
        if not (sessions or warnings or IDENTITY in records) and (
            left := StoreFolders(address.root).sign_of_sessions()
        ):
            warnings.append(
                f"The store has no sessions, but {left} has files of some, so board.db may have been lost. "
                "Restore it from a backup. Or find their work with `git worktree list`, bring their "
                "conversations back with `agent-board adopt`, and delete that folder."
            )
        return cls(address, runtime, store, locks, environment, sessions, records, warnings)


class Hub:
    """Is given to each actor. It has no logic of its own, and nothing that imports an actor."""

    def __init__(self, foundation: Foundation, branches: Mapping[str, Branch], serve_session: Serve) -> None:
        root, runtime, sessions = foundation.address.root, foundation.runtime, foundation.sessions
        self.foundation = foundation
        self.branches = branches
        # Set once start-up has reconciled the stored rows with the processes that really exist.
        self.recovered = trio.Event()
        # Set once the supervisor is on its way down: work is then accepted, but none is started.
        self.closing = trio.Event()

        # The ids of the sessions that are about to go to another machine. The same holds for each of them.
        self.leaving: set[str] = set()
        # machines/rooms.py sets these. The first gives a machine to each group of new sessions.
        self.placing: Callable[[Sequence[Sequence[Session]]], AbstractAsyncContextManager[None]]
        self.slots_elsewhere: Callable[[], int]
        self.folders = StoreFolders(root)
        self.persister = Persister(foundation.store)
        self.search = SearchService(root)
        self.directory = directory = Directory(sessions)
        self.feed = Feed()
        self.settings = settings = LiveSettings(root, directory.announce)
        self.protector = Protector(settings)
        self.trees = WorktreeFolders(self.folders, settings, foundation.environment, sessions)
        self.sockets = Sockets(runtime, branches["sockets"])
        ports = Ports(sessions, PortClaims(runtime), foundation.address.digest)
        directory.observers.append(ports.on_change)
        self.environments = SessionEnvironments(
            Environments(runtime), foundation.environment, foundation.address.digest, self.sockets.repair,
            ports, self.folders, self.trees, runtime,
        )  # fmt: skip

        self.workers = WorkerRegistry(foundation.locks, self.sockets.bridge, self.sockets.repair)
        self.spares = Spares(self.workers, branches["workers"])
        self.launcher = Launcher(self.workers, settings, self.environments, foundation.headless_worker)

        self.reservations = Reservations(directory.announce)
        self.ledger = Ledger(directory, self.persister, root)
        self.leases = Leases(self.ledger, self.persister, foundation.records, directory.announce)
        self.check_slots = CheckSlots(settings, directory)
        self.admission = Admitter(
            directory, self.reservations, settings, self.leases, self.trees, self.check_slots
        )
        self.router = Router(directory, branches["sessions"], serve_session)
        self.participants = Participants(directory, self.router, self.environments)
