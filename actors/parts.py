"""Builds the supervisor's actors. Only the API and the supervisor itself are given them all."""

from collections.abc import Callable, Mapping
from functools import partial

from ..domain.repository.accepting import Accepting
from ..domain.repository.cleaning import Cleaning
from ..domain.repository.deleting import Deleting
from ..domain.repository.discarding import Discarding
from ..domain.repository.forecasting import Forecasting
from ..domain.repository.leaving import Leaving
from ..domain.repository.making import Making, Spare
from ..domain.repository.merging import Batch, Merging
from ..domain.repository.publishing import Proposing, Publishing
from ..domain.repository.purging import Purging
from ..domain.repository.syncing import Syncing
from ..domain.repository.throwing_away import ThrowingAway
from ..domain.session.inputs import Input
from ..domain.session.record import Session
from ..pi.inquiry import PiSetups
from .delegation.courier import Courier
from .delegation.tools import DelegationTools
from .dispatch.adoption import Adopter
from .dispatch.agent_finder import AgentFinder
from .dispatch.aimer import Aimer
from .dispatch.intake import Intake
from .dispatch.placer import Placer
from .dispatch.prewarming import Prewarming
from .dispatch.starter import Starter
from .hub import Foundation, Hub
from .kernel.locks import KeyedLock
from .kernel.mailbox import Mailbox
from .kernel.supervision import Branch
from .machines.demand import Demand
from .machines.machines import Machines
from .notifier import Notifier
from .plans.head_starts import HeadStarts
from .plans.plans import Plans
from .remotes.fetcher import Fetcher
from .remotes.gh import Gh
from .repository.accepting import AcceptingSteps
from .repository.cleaning import CleaningSteps
from .repository.discarding import DiscardingSteps
from .repository.forecasting import ForecastingSteps
from .repository.journal import Journal
from .repository.landing.batches import BatchSteps
from .repository.landing.checking import LandingChecker
from .repository.landing.passes import PassedChecks
from .repository.leaving import LeavingSteps
from .repository.making import MakingSteps
from .repository.merging import MergingSteps
from .repository.proposing import ProposingSteps
from .repository.publishing import PublishingSteps
from .repository.purging import PurgingSteps
from .repository.queue_progress import QueueProgress
from .repository.removing import delete_afterwards
from .repository.repositories import Repositories
from .repository.script_approvals import ScriptApprovals
from .repository.set_up import SetUps
from .repository.spare_steps import SpareSteps
from .repository.step_taker import StepTaker
from .repository.syncing import SyncingSteps
from .repository.throwing_away import ThrowingAwaySteps
from .repository.watching.comparer import Comparer
from .repository.watching.forecasts import Forecasts
from .repository.watching.watchers import Watchers
from .reviewers.reviewers import Reviewers
from .roster.budgets import FamilyBudgets
from .row_publisher import RowPublisher
from .session.actor import SessionActor
from .session.asked_checks import AskedChecks
from .session.checker import Checker
from .session.git_driver import GitDriver
from .session.run_recorder import RunRecorder
from .slurm.clerk import Clerk
from .slurm.job import BatchJob
from .team.errands import ErrandRunner
from .team.records import TeamRecords
from .team.teams import Teams
from .upstreams.upstreams import Upstreams


class Parts(Hub):
    def __init__(self, foundation: Foundation, branches: Mapping[str, Branch]) -> None:
        super().__init__(foundation, branches, self._serve_session)
        # For requests that must not interleave, by what they are about.
        self.request_locks = KeyedLock()

        approvals = ScriptApprovals(self)
        self.set_ups = SetUps(self, approvals)
        self.pi_setups = PiSetups()
        self.queue_progress = QueueProgress()
        self.passed_checks = PassedChecks(self.persister, foundation.records)
        self.fetcher, self.gh = Fetcher(self), Gh()
        self.cleaner, self.landing_checker = (
            CleaningSteps(self, self.set_ups),
            LandingChecker(self, self.set_ups),
        )
        self.forecasts = Forecasts(self, lambda: self.repositories)
        self.repositories = self._new_repositories()
        new_comparer = partial(Comparer, self, repositories=self.repositories, forecasts=self.forecasts)
        self.watchers = Watchers(branches["watchers"], self.directory, self.queue_progress, new_comparer)
        self.upstreams = Upstreams(self, self.fetcher, self.gh, self.repositories, self.watchers)
        self.checker = Checker(self, self.set_ups)
        self.asked_checks = AskedChecks(self, self.repositories, self.checker)

        placer = Placer(self, Intake(self))
        self.starter = Starter(
            self, placer, AgentFinder(self), foundation.preflight, Aimer(self, self.fetcher, self.gh)
        )
        self.adopter = Adopter(self, placer)
        self.prewarming = Prewarming(self, self.starter, self.repositories.spares, self.set_ups)

        self.reviewers = Reviewers(self, self.starter, self.repositories)
        self.plans = Plans(self, self.starter, self.repositories, HeadStarts(self, self.prewarming))
        self.courier = Courier(self)
        self.budgets = FamilyBudgets(self.directory, self.router)
        self.delegation = DelegationTools(self, self.starter, self.courier)
        team_records = TeamRecords(foundation.records, self.persister, self.feed.publish_cards)
        foundation.warnings += team_records.warnings
        errands = ErrandRunner(self, self.starter)
        self.teams = Teams(self, team_records, errands)

        self.notifier = Notifier()
        publisher = RowPublisher(self, self.queue_progress, self.forecasts, self.notifier)
        self.directory.observers += [publisher.on_change, self.forecasts.on_change]
        self.queue_progress.observers += [publisher.on_queue_change, self.forecasts.on_queue_change]
        self.forecasts.observers.append(publisher.on_queue_change)
        self.ledger.observers.append(publisher.publish_today)
        publisher.publish_today()
        self.machines = Machines(
            self, self.notifier, self.repositories, self.watchers, self.plans, approvals, self.fetcher
        )
        self.demand, post = Demand(self, self.repositories), foundation.post
        self.job = BatchJob(self, self.demand, post.locks) if post and post.is_job else None
        self.clerk = Clerk(self, self.demand, post.locks) if post and not post.is_job else None
        # Ends the supervisor, as a signal would.
        self.leave: Callable[[], None] = lambda: None

    async def find_verified(self, name: str) -> Session:
        """Returns a session, having made sure that its row is right about a merge or a verdict."""
        session = await self.watchers.verify_merged(self.directory.find(name))
        return await self.reviewers.verify_verdict(session)

    def _new_repositories(self) -> Repositories:
        journal, checker = Journal(self, self.queue_progress), self.landing_checker
        batches = BatchSteps(
            self.directory,
            journal,
            self.queue_progress,
            checker,
            self.passed_checks,
            self.forecasts.suspects_for,
        )
        spares, publishing = SpareSteps(self), PublishingSteps(self, self.fetcher)
        steps: StepTaker = StepTaker(
            {
                Making: MakingSteps(self, self.set_ups, self.fetcher).take,
                Spare: spares.take,
                Merging: MergingSteps(self, lambda session: self.repositories.make_ready(session)).take,
                Batch: lambda batch, git: batches.take(batch, git, partial(steps.variables, marked_as=batch)),
                Purging: PurgingSteps(self).take,
                Publishing: publishing.take,
                Proposing: ProposingSteps(
                    self, publishing, self.fetcher, self.gh, checker, self.passed_checks
                ).take,
                Syncing: SyncingSteps(self).take,
                Accepting: AcceptingSteps(self, checker, self.passed_checks).take,
                Discarding: DiscardingSteps(self).take,
                Forecasting: ForecastingSteps(self, checker, self.passed_checks).take,
                Deleting: delete_afterwards,
                Cleaning: self.cleaner.take,
                Leaving: LeavingSteps(self).take,
                ThrowingAway: ThrowingAwaySteps(self).take,
            },
            self.environments,
            self.directory.changed.announce,
        )
        repositories = Repositories(self, journal, steps, spares)
        self.directory.observers.append(repositories.queues.on_change)
        return repositories

    async def _serve_session(self, session: Session, mailbox: Mailbox[Input]) -> None:
        recorder = RunRecorder(self.folders, self.repositories)
        git = GitDriver(self, self.repositories, self.watchers, self.environments, recorder)
        await SessionActor(self, session, mailbox, git, self.checker, self.reviewers.review).run()
