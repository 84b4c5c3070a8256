"""Builds the supervisor's actors, and gives each the few others that it uses.

This is the only place that sees them all. Nothing that it builds is given the assembly itself.
"""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

import trio
from attrs import Factory, define

from ..domain.environment import Environment
from ..domain.session.lifecycle import Input
from ..domain.session.record import Session
from ..persistence.environments import Environments
from ..persistence.folders import StoreFolders
from ..persistence.port_claims import PortClaims
from ..persistence.store import Store
from ..protocol.address import Address
from ..protocol.messages.starting import Prewarm
from .delegation.courier import Courier
from .delegation.tools import DelegationTools
from .dispatch.adoption import Adopter
from .dispatch.agent_finder import AgentFinder
from .dispatch.batches import BatchDispatcher
from .dispatch.dispatcher import Dispatcher
from .dispatch.forker import Forker
from .dispatch.placer import Placer
from .dispatch.preflight import Preflight
from .dispatch.reconfigurer import Reconfigurer
from .environments import SessionEnvironments
from .gateway.attach import Attacher
from .gateway.attempt_requests import add_attempt_requests
from .gateway.bridge import Bridge
from .gateway.client_requests import add_client_requests
from .gateway.clients import Clients
from .gateway.diff_requests import add_diff_requests
from .gateway.dispatch_requests import add_choice_requests, add_dispatch_requests
from .gateway.enclosed_clients import EnclosedClients
from .gateway.extension_calls import ExtensionCalls
from .gateway.feed import Feed
from .gateway.history_requests import add_history_requests
from .gateway.hosted_calls import HostedCalls
from .gateway.preview_requests import add_preview_requests
from .gateway.prewarming import Prewarming
from .gateway.pull_request_requests import add_pull_request_requests
from .gateway.request_table import RequestTable
from .gateway.review_requests import add_review_requests
from .gateway.row_publisher import RowPublisher
from .gateway.session_requests import add_session_requests
from .gateway.set_up_requests import add_set_up_requests
from .gateway.shell_commands import ShellCommands
from .gateway.sockets import Sockets
from .gateway.spending_requests import add_spending_requests
from .gateway.team_requests import add_team_requests
from .gateway.users_pi import UsersPi
from .gateway.visit_requests import add_visit_requests
from .gateway.watch_requests import add_watch_requests
from .keep_awake import keep_awake
from .live_settings import LiveSettings
from .mailbox import Mailbox
from .notifier import Notifier
from .persister import Persister
from .ports import Ports
from .power_cuts import News, PowerCutRecovery
from .repository.diffs import read_diff
from .repository.discarding import DiscardingSteps
from .repository.journal import Journal
from .repository.landing.batches import BatchSteps
from .repository.landing.checking import LandingChecker
from .repository.landing.passes import PassedChecks
from .repository.making import MakingSteps
from .repository.merging import MergingSteps
from .repository.publishing import PublishingSteps
from .repository.purging import PurgingSteps
from .repository.queue_progress import QueueProgress
from .repository.repositories import Repositories
from .repository.script_approvals import ScriptApprovals
from .repository.set_up import SetUps
from .repository.spare_steps import SpareSteps
from .repository.step_taker import StepTaker
from .repository.watching.comparer import Comparer
from .repository.watching.watchers import Watchers
from .review.access import ReviewAccess
from .roster.admission import Admitter
from .roster.budgets import FamilyBudgets
from .roster.check_slots import CheckSlots
from .roster.directory import Directory
from .roster.intake import Intake
from .roster.ledger import Ledger
from .roster.participants import Participants
from .roster.reservations import Reservations
from .roster.router import Router
from .search import TranscriptSearch
from .session.actor import SessionActor
from .session.asked_checks import AskedChecks
from .session.checker import Checker
from .session.git_driver import GitDriver
from .session.keeper import Keeper
from .session.pi_driver import PiDriver
from .session.run_recorder import RunRecorder
from .supervision import Branch
from .team.errands import ErrandRunner
from .team.records import TeamRecords
from .team.teams import Teams
from .upgrading import upgrade
from .workers.file_locks import FileLocks
from .workers.headless import HeadlessWorker
from .workers.launcher import Launcher, WorkerKind
from .workers.spares import Spares
from .workers.worker import WorkerRegistry
from .worktree_folders import WorktreeFolders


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

    @classmethod
    def load(
        cls, address: Address, runtime: Path, store: Store, locks: FileLocks, environment: Environment
    ) -> Self:
        sessions, warnings = store.load()
        if not (sessions or warnings) and (left := StoreFolders(address.root).sign_of_sessions()):
            warnings.append(
                f"The store has no sessions, but {left} has files of some, so board.db may have been lost. "
                "Restore it from a backup. Or find their work with `git worktree list`, bring their "
                "conversations back with `agent-board adopt`, and delete that folder."
            )
        return cls(address, runtime, store, locks, environment, sessions, store.load_records(), warnings)


class Assembly:
    def __init__(self, foundation: Foundation, branches: Mapping[str, Branch]) -> None:
        self.branches = branches
        self._foundation = foundation
        # Set once start-up has reconciled the stored rows with the processes that really exist.
        self.recovered = trio.Event()
        # Set once the supervisor is on its way down: work is then accepted, but none is started.
        self.closing = trio.Event()
        self._build_base()
        self._build_roster()
        self._build_repositories()
        self._build_watchers()
        self._build_work_between_sessions()
        self._build_teams()
        self._build_gateway()

    def _build_base(self) -> None:
        foundation, address = self._foundation, self._foundation.address
        self.folders = StoreFolders(address.root)
        self.persister = Persister(foundation.store)
        self.notifier = Notifier()
        self.search = TranscriptSearch(address.root)
        self.feed = Feed()
        self.directory = Directory(foundation.sessions)
        self.settings = LiveSettings(address.root, self.directory.announce)
        self.trees = WorktreeFolders(self.folders, self.settings, foundation.environment, foundation.sessions)
        self.sockets = Sockets(foundation.runtime, self.branches["sockets"])
        ports = Ports(foundation.sessions, PortClaims(foundation.runtime), address.digest)
        self.directory.observers.append(ports.on_change)
        for session in foundation.sessions:
            # Earlier versions gave none.
            if session.work.ports is None and ports.provide(session):
                ports.on_change(session.id, session)
                self.persister.save_soon(session)
        self.environments = SessionEnvironments(
            Environments(foundation.runtime),
            foundation.environment,
            address.digest,
            self.sockets.repair,
            ports,
            self.folders,
            self.trees,
            foundation.runtime,
        )
        self.workers = WorkerRegistry(foundation.locks, self.sockets.bridge, self.sockets.repair)
        self.spares = Spares(self.workers, self.branches["workers"])
        self.launcher = Launcher(self.workers, self.settings, self.environments, foundation.headless_worker)

    def _build_roster(self) -> None:
        self.reservations = Reservations(self.directory.announce)
        self.ledger = Ledger(self.directory, self.persister, self._foundation.address.root)
        self.check_slots = CheckSlots(self.settings, self.directory)
        self.admission = Admitter(
            self.directory, self.reservations, self.settings, self.ledger, self.trees, self.check_slots
        )
        self.router = Router(self.directory, self.branches["sessions"], self._serve_session)
        self.participants = Participants(self.directory, self.router, self.environments)

    async def _serve_session(self, session: Session, mailbox: Mailbox[Input]) -> None:
        actor = SessionActor(
            session,
            mailbox,
            keeper=Keeper(self.persister, self.directory),
            admission=self.admission,
            pi=PiDriver(self.launcher, self.spares, self.workers, self.branches["workers"]),
            git=GitDriver(
                self.repositories,
                self.watchers,
                self.environments,
                RunRecorder(self.folders, self.repositories),
            ),
            checker=self.checker,
            protector=self.placer.protector,
            settings=self.settings,
            environments=self.environments,
            closing=self.closing,
        )
        await actor.run()

    def _build_repositories(self) -> None:
        foundation, directory, router = self._foundation, self.directory, self.router
        approvals = ScriptApprovals(foundation.records, self.persister, directory, router)
        self.set_ups = SetUps(self.environments, self.settings, approvals, self.check_slots)
        self.queue_progress = QueueProgress()
        self.passed_checks = PassedChecks(self.persister, foundation.records)
        journal = Journal(
            self.persister,
            foundation.records,
            foundation.warnings,
            self.reservations,
            self.queue_progress,
            directory.changed.announce,
        )
        checker = LandingChecker(
            self.environments, self.set_ups, self.settings, self.folders, self.trees, self.check_slots
        )
        steps = StepTaker(
            MakingSteps(directory, router, self.environments, self.set_ups, self.spares, self.folders),
            SpareSteps(directory, self.environments, self.spares, foundation.locks),
            MergingSteps(directory, router, self.folders, self._make_worktree_again),
            BatchSteps(directory, journal, self.queue_progress, checker, self.passed_checks),
            PurgingSteps(directory, router, self.folders, self.search, foundation.locks),
            PublishingSteps(directory, router),
            DiscardingSteps(directory, router, self.folders),
            self.environments,
            directory.changed.announce,
        )
        self.repositories = Repositories(
            self.branches["repositories"], directory, journal, steps, self.spares, self.closing
        )
        directory.observers.append(self.repositories.queues.on_change)

    async def _make_worktree_again(self, session: Session) -> None:
        await self.repositories.make_ready(session)

    def _build_watchers(self) -> None:
        new_comparer = partial(
            Comparer,
            directory=self.directory,
            router=self.router,
            repositories=self.repositories,
            environments=self.environments,
            folders=self.folders,
            closing=self.closing,
        )
        self.watchers = Watchers(self.branches["watchers"], self.directory, self.queue_progress, new_comparer)

    def _build_work_between_sessions(self) -> None:
        foundation, directory, router = self._foundation, self.directory, self.router
        self.checker = Checker(self.settings, self.set_ups, self.check_slots)
        self.placer = Placer(directory, router, self.environments, self.settings, self.folders, self.trees)
        self.agents = AgentFinder(directory, self.trees)
        self.dispatcher = Dispatcher(directory, self.placer, self.agents, foundation.preflight)
        self.courier = Courier(directory, self.participants)
        self.budgets = FamilyBudgets(directory, self.router)

    async def upgrade(self) -> None:
        stored, sessions = self._foundation.records, self.directory.sessions
        await upgrade(stored, sessions, self.folders, self.environments, self.persister)

    async def mend_after_power_cut(self) -> News:
        mark = self._foundation.runtime / f"{self._foundation.address.digest}.boot"
        recovery = PowerCutRecovery(mark, self.folders, self.trees.current, self.environments)
        return await recovery.mend(self.directory.sessions.values())

    async def keep_awake(self) -> None:
        environment = self._foundation.environment
        await keep_awake(self.directory, lambda: self.repositories.has_work, self.settings, environment)

    def _build_teams(self) -> None:
        directory, participants = self.directory, self.participants
        records = TeamRecords(self._foundation.records, self.persister, self.feed.publish_cards)
        self._foundation.warnings += records.warnings
        diff = partial(read_diff, self.repositories)
        errands = ErrandRunner(participants, self.router, self.dispatcher, diff, directory.announce)
        self.teams = Teams(self.branches["teams"], records, errands, directory, participants)

    def _build_gateway(self) -> None:
        directory, feed = self.directory, self.feed
        publisher = RowPublisher(
            directory, feed, self.queue_progress, self.notifier, self.settings, self.environments
        )
        directory.observers.append(publisher.on_change)
        self.queue_progress.observers.append(publisher.on_queue_change)
        self.requests = self._request_table()
        self.clients = Clients(
            self.requests,
            feed,
            self._foundation.warnings,
            self.branches["requests"].nursery,
            self.recovered,
            directory.changed.announce,
        )
        delegation = DelegationTools(directory, self.router, self.participants, self.dispatcher, self.courier)
        hosted = HostedCalls(directory, self.router, self.reservations, self.workers)
        shell = ShellCommands(directory, self.router, self.environments, self.folders)
        self.calls = ExtensionCalls(self.participants, delegation, self.teams, hosted, shell, self.trees)
        attacher = Attacher(directory, self.router, self.reservations, self.workers, self.launcher.terminals)
        new_users_pi = partial(
            UsersPi,
            connected=self.participants.users_pis,
            directory=directory,
            reservations=self.reservations,
            feed=feed,
            closing=self.closing,
        )
        self.bridge = Bridge(
            self.workers,
            self.calls,
            attacher,
            new_users_pi,
            self.requests.enclosed,
            self.settings,
            self.recovered,
        )

    def _request_table(self) -> RequestTable:
        directory, router, feed = self.directory, self.router, self.feed
        table = RequestTable(EnclosedClients(directory, self.environments, self.folders.root))
        forker, adopter = Forker(directory, self.placer), Adopter(directory, router, self.placer)
        prewarming = Prewarming(
            directory,
            self.reservations,
            self.dispatcher,
            self.environments,
            self.launcher,
            self.spares,
            self.repositories.spares,
            self.set_ups,
            self.closing,
        )
        add_client_requests(table, self.settings, self.persister, self._foundation.records)
        add_watch_requests(table, directory, feed, self.workers, self.search, self.watchers)
        add_dispatch_requests(table, self.dispatcher, forker, adopter, feed)
        intake = Intake(directory, self.persister, self.admission, self.environments, self.settings)
        batches = BatchDispatcher(directory, self.placer, self.agents, self.dispatcher, intake)
        add_attempt_requests(table, batches, directory, router, self.repositories, feed)
        add_choice_requests(table, self._foundation.preflight, self.agents)
        reconfigurer = Reconfigurer(self._foundation.preflight, self.environments)
        add_session_requests(
            table, directory, router, self.repositories, self.watchers, self.teams, reconfigurer, feed
        )
        add_diff_requests(table, directory, self.repositories, self.watchers, self.folders)
        add_history_requests(table, directory, self.folders)
        add_visit_requests(table, directory, self.repositories, self.environments)
        add_preview_requests(table, directory, self.repositories, self.placer.protector)
        checks = AskedChecks(directory, router, self.repositories, self.environments, self.checker)
        add_pull_request_requests(table, directory, checks, self.repositories, self.watchers)
        reviews = ReviewAccess(directory, self.repositories, self.watchers, self.folders)
        add_review_requests(table, reviews, router, self.repositories)
        add_set_up_requests(table)
        add_spending_requests(table, self.ledger, directory, feed)
        add_team_requests(table, self.participants, self.teams)
        table.add(Prewarm, prewarming.prewarm)
        return table
