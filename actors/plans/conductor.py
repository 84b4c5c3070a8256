"""One plan's actor: it starts the tasks that the plan has chosen, queues their work, and runs `accept`.

It stores nothing, and decides nothing. All that it does follows from the rows as they stand, and does no harm
if it is done again, so after a kill a new one simply looks.
"""

import math
from collections.abc import Awaitable, Callable
from functools import partial

from attrs import evolve, frozen

from ...domain.errors import Code, Refusal
from ...domain.preambles import with_instructions
from ...domain.repository.accepting import Accepting
from ...domain.repository.offers import CheckCommand
from ...domain.rows.row import Row
from ...domain.scheduling.new_session import first_message
from ...domain.session import commands, repairs
from ...domain.session.inputs import Input
from ...domain.session.landing import LandingChanged, Retargeted
from ...domain.session.parts.family import Lineage, PlanTask
from ...domain.session.parts.landing import Landing
from ...domain.session.parts.plan import TaskProgress
from ...domain.session.parts.run import Awake
from ...domain.session.plans import running, tasks, texts
from ...domain.session.plans.editing import plan_of
from ...domain.session.plans.running import TaskNews, TasksSeen
from ...domain.session.record import Session
from ...domain.session.state import State
from ...domain.text import one_line
from ...domain.worktree import Target
from ...protocol.request import new_id
from ..dispatch.starter import Start, Starter
from ..hub import Hub
from ..kernel.actor import Actor
from ..kernel.mailbox import Envelope, Mailbox
from ..repository.repositories import Repositories

# Seconds before trying again what the store refused.
_STORE_RETRY = 2.0
_ACCEPT = ""


@frozen
class Look:
    """Has the actor do what is due. It is answered once the plan's row is up to date with its tasks."""


@frozen
class _JobEnded:
    # The task's name, or `_ACCEPT`.
    subject: str
    refusal: Refusal | None


Message = Look | _JobEnded


class Conductor(Actor[Message]):
    tick = Look()

    def __init__(
        self,
        plan_id: str,
        mailbox: Mailbox[Message],
        hub: Hub,
        starter: Starter,
        repositories: Repositories,
        changed: set[str],
    ) -> None:
        """`changed` has the names of the tasks that are to be looked at. Others add to it."""
        super().__init__(mailbox)
        self._plan_id = plan_id
        self._hub = hub
        self._starter = starter
        self._repositories = repositories
        self._changed = changed
        self._busy_with: set[str] = set()
        self._retry_at = math.inf

    def has_work(self) -> bool:
        return bool(self._busy_with) or self._retry_at < math.inf

    def alarm(self) -> Awake:
        return self._retry_at

    async def crashed(self, error: BaseException) -> None:
        self._changed.update(self._plan.plan.progress if self._plan and self._plan.plan else ())
        self.mailbox.offer(Envelope(Look()))

    @property
    def _plan(self) -> Session | None:
        return self._hub.directory.sessions.get(self._plan_id)

    async def handle(self, envelope: Envelope[Message]) -> None:
        self._retry_at = math.inf
        try:
            if isinstance(ended := envelope.message, _JobEnded):
                self._busy_with.discard(ended.subject)
                if ended.refusal:
                    raise ended.refusal
            await self._look()
        except Refusal:
            self._retry_at = self.timer.awake + _STORE_RETRY
            raise
        envelope.answer()

    async def _look(self) -> None:
        if (plan := self._plan) is None or not plan.is_started_plan or self._hub.closing.is_set():
            return
        if plan.id in self._hub.leaving:
            return
        # The tasks of a plan that was merged whole have the user's branch as their target, and are on their
        # own.
        if plan_of(plan).schedule.is_done and not plan.work.has_ready_worktree:
            return
        await self._report_changes(plan)
        if (plan := self._plan) is None or not _is_going(plan):
            return
        sessions, progress = self._hub.directory.sessions, plan_of(plan).progress
        unstarted = []
        for name in [name for name, each in progress.items() if each.status == "running"]:
            if (task := tasks.session_of(plan, name, sessions)) is None:
                unstarted += [] if progress[name].has_row or row_if_away(self._hub, plan, name) else [name]
            elif not task.lands_by_itself:
                assert plan.work.worktree and task.work.worktree
                await self._hub.router.ask(task.id, Retargeted(task.work.worktree.source, _branch_of(plan)))
                self.mailbox.offer(Envelope(Look()))
            elif (rules := tasks.Rules.of(plan)) != tasks.Rules(task.launch.review, task.launch.assume):
                await self._hub.router.ask(task.id, rules)
                self.mailbox.offer(Envelope(Look()))
            elif tasks.is_due_to_land(task):
                self._start_job(name, partial(self._land, name))
        acceptance = plan_of(plan).acceptance
        if acceptance and acceptance.status == "running" and plan.launch.check:
            self._start_job(_ACCEPT, self._accept)
        if unstarted:
            await self._start(plan, unstarted)

    async def _report_changes(self, plan: Session) -> None:
        state, sessions = plan_of(plan), self._hub.directory.sessions
        names = [name for name in self._changed if name in state.progress]
        self._changed.clear()
        seen = {
            name: _news_in(row)
            if (row := row_if_away(self._hub, plan, name))
            else tasks.news_of(plan, name, sessions)
            for name in names
        }
        news = {name: each for name, each in seen.items() if each and running.is_news(state, name, each)}
        if news:
            await self._hub.router.ask(plan.id, TasksSeen(news))

    async def _start(self, plan: Session, names: list[str]) -> None:
        """Starts tasks together. If one is refused, it fails, and the others start without it."""
        try:
            starts = [self._start_of(plan, name) for name in names]
            await self._starter.start(starts, self._hub.environments.of(plan.id))
            session = tasks.session_of(plan, names[0], self._hub.directory.sessions)
            if not (session or row_if_away(self._hub, plan, names[0])):
                raise Refusal("Another session has the id that it was to have.")
        except Refusal as refusal:
            if refusal.code is Code.STORE_FAILED:
                raise
            if len(names) > 1:
                for name in names:
                    await self._start(plan, [name])
                return
            failed = evolve(
                plan_of(plan).progress[names[0]], status="failed", cause=f"It could not start. {refusal}"
            )
            await self._hub.router.ask(plan.id, TasksSeen({names[0]: TaskNews(failed)}))

    def _start_of(self, plan: Session, name: str) -> Start:
        state, sessions, target = plan_of(plan), self._hub.directory.sessions, _branch_of(plan)
        planned, said = state.outline.tasks[name], {}
        for earlier in planned.after:
            words = (
                texts.words_of(found) if (found := tasks.session_of(plan, earlier, sessions)) else ("", "")
            )
            is_skipped = earlier not in state.progress or state.progress[earlier].status == "skipped"
            said[earlier] = (
                "(The user skipped it.)" if is_skipped else "\n\nAssumed:\n".join(filter(None, words))
            )
        prompt = with_instructions(planned.prompt, texts.instructions_for(name, state.outline, said))
        task = tasks.task_for(plan, state.outline, name, state.progress[name].session or "", prompt)

        async def fill(session: Session) -> Input:
            session.family.task = PlanTask(name, target.branch, travels=plan.journey.is_spread)
            session.work.approved, session.work.approved_script = (
                plan.work.approved,
                plan.work.approved_script,
            )
            return first_message(task)

        return Start(task, Lineage(plan.id), target=target, fill=fill)

    def _start_job(self, subject: str, work: Callable[[], Awaitable[None]]) -> None:
        async def job() -> Message:
            try:
                await work()
            except Refusal as refusal:
                return _JobEnded(subject, refusal)
            return _JobEnded(subject, None)

        if subject not in self._busy_with:
            self._busy_with.add(subject)
            self.jobs.start(job)

    def _due_to_land(self, name: str) -> Session | None:
        plan = self._plan
        if not (plan and _is_going(plan) and name in plan_of(plan).progress):
            return None
        task = tasks.session_of(plan, name, self._hub.directory.sessions)
        is_wanted = plan_of(plan).progress[name].status != "skipped"
        return task if task and is_wanted and tasks.is_due_to_land(task) else None

    async def _land(self, name: str) -> None:
        """Returns once a merge of the task is over, be it one that an earlier supervisor had queued."""
        if (task := self._due_to_land(name)) and task.journey.moves:
            try:
                # It has come from another machine, and its folder may not be made yet.
                await self._repositories.mend(task)
            except Refusal as refusal:
                await self._not_queued(task, refusal)
                return
        task, plan = self._due_to_land(name), self._plan
        if task is None or plan is None:
            return
        if not self._repositories.has_operation_of(task):
            subject = texts.commit_subject(plan_of(plan), name)
            merge = commands.Merge(resolve=repairs.has_try_left(task, "landing"), message=subject, wait=False)
            environment = self._hub.environments.of(plan.id)
            refusals = await self._repositories.queues.merge([task], merge, environment, is_for_plan=True)
            if task.id in refusals:
                await self._not_queued(task, refusals[task.id])
            if (now := self._plan) is None or now.state is State.STOPPED:
                await self._repositories.stop(task)
        await self._hub.directory.changed.until(lambda: not self._repositories.has_operation_of(task))

    async def _not_queued(self, task: Session, refusal: Refusal) -> None:
        if refusal.code in (Code.STORE_FAILED, Code.IN_USE):
            raise refusal
        if task.id in self._hub.directory.sessions:
            landing = Landing("failed", reason=str(refusal), cause=str(refusal))
            await self._hub.router.ask(task.id, LandingChanged(landing, fault="circumstances"))

    async def _accept(self) -> None:
        if (plan := self._plan) is None or (acceptance := plan_of(plan).acceptance) is None:
            return
        if self._repositories.has_operation_of(plan):
            await self._hub.directory.changed.until(lambda: not self._repositories.has_operation_of(plan))
        elif _is_going(plan) and plan.work.worktree:
            check = CheckCommand.of(plan, acceptance.command)
            accepting = Accepting(
                id=new_id(),
                session=plan.id,
                worktree=plan.work.worktree,
                number=acceptance.number,
                check=check,
            )
            await self._repositories.carry_out(plan, accepting, self._hub.environments.of(plan.id))


def row_if_away(hub: Hub, plan: Session, name: str) -> Row | None:
    """Returns the row of a task that is on another machine than its plan."""
    progress = plan_of(plan).progress.get(name)
    row = hub.feed.rows.get(progress.session or "") if progress and plan.journey.is_spread else None
    return row if row and row.parent == plan.id and row.id not in hub.directory.sessions else None


def _news_in(row: Row) -> TaskNews | None:
    """However its run ends, it comes home for that to be judged."""
    if row.task is None:
        return None
    if row.dialog:
        return TaskNews(TaskProgress("asking", row.id, one_line(row.question or "", 300), has_row=True))
    away = f"It is on {row.machine}, which is away." if row.stale and row.stale.machine else None
    return TaskNews(TaskProgress("running", row.id, away, has_row=True))


def _is_going(plan: Session) -> bool:
    return plan.state is State.WORKING and plan.run is None


def _branch_of(plan: Session) -> Target:
    assert plan.work.worktree
    return Target(plan.work.worktree.branch)
