"""The plans as the rest of the supervisor sees them. It wakes a plan's actor when one of its rows changes."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

from ...domain.errors import Refusal
from ...domain.rows.on_machines import PlansCommand
from ...domain.rows.row import Row
from ...domain.session import commands
from ...domain.session.parts.plan import TaskStatus
from ...domain.session.plans import tasks
from ...domain.session.plans.editing import plan_of
from ...domain.session.plans.running import SessionsForgotten
from ...domain.session.record import Session
from ...domain.session.state import State
from ..dispatch.starter import Starter
from ..hub import Hub
from ..kernel.mailbox import ActorPool, Mailbox
from ..repository.repositories import Repositories
from .conductor import Conductor, Look, Message, row_if_away
from .head_starts import HeadStarts


class Plans:
    def __init__(
        self, hub: Hub, starter: Starter, repositories: Repositories, head_starts: HeadStarts
    ) -> None:
        self._hub = hub
        self._starter = starter
        self._repositories = repositories
        self._actors = ActorPool(hub.branches["plans"], self._serve)
        # For each plan, the names of the tasks that its actor has yet to look at.
        self._changed: dict[str, set[str]] = defaultdict(set)
        # For each row that concerns a plan: that plan, the task, and all that matters of the row.
        self._seen: dict[str, tuple[str, str | None, object]] = {}
        self._going: set[str] = set()
        self._head_starts = head_starts
        # Gives a command to a task that is on another machine, now or once that can be reached.
        self.command_away: Callable[[Row, PlansCommand], Awaitable[None]]
        hub.directory.observers += [self._on_change, head_starts.on_change]

    @property
    def has_work(self) -> bool:
        return bool(self._going)

    def resume(self) -> None:
        """Has each stored plan carry on from where the last supervisor left it."""
        self._seen.clear()
        for session in self._hub.directory.sessions.values():
            self._on_change(session.id, session)
            if session.plan:
                self._changed[session.id].update(session.plan.progress)

    def look_at(self, session: Session) -> None:
        """Has a plan go on that was held up. Any other session is passed over."""
        if session.plan:
            self._changed[session.id].update(session.plan.progress)
            self._actors.nudge(session.id, Look())

    def look_at_task(self, plan_id: str, name: str) -> None:
        self._changed[plan_id].add(name)
        self._actors.nudge(plan_id, Look())

    def tasks_away(self, plan: Session) -> list[Row]:
        names = plan.plan.progress if plan.plan and plan.journey.is_spread else ()
        return list(filter(None, (row_if_away(self._hub, plan, name) for name in names)))

    def is_busy_with(self, session: Session) -> bool:
        return session.id in self._actors

    async def catch_up_with(self, session: Session) -> None:
        """Returns once the row of a session's plan, if it is part of one, says how that now stands."""
        if seen := self._seen.get(session.id):
            with suppress(Refusal):
                await self._actors.ask(seen[0], Look())

    def tasks_of(self, plan: Session) -> list[Session]:
        found = (
            tasks.session_of(plan, name, self._hub.directory.sessions) for name in plan_of(plan).progress
        )
        return list(filter(None, found))

    async def stop_tasks(self, plan: Session, only: str | None = None) -> None:
        """Stops the tasks that are at work, and takes those that have finished out of the queue."""
        await self.catch_up_with(plan)
        async with trio.open_nursery() as nursery:
            for task in self.tasks_of(self._hub.directory.find(plan.id)):
                is_meant = only is None or (task.family.task and task.family.task.name == only)
                if is_meant and not tasks.has_landed(task):
                    nursery.start_soon(self._stop, task)
            for row in (each for each in self.tasks_away(plan) if only in (None, each.task)):
                nursery.start_soon(self.command_away, row, commands.Stop())

    async def _stop(self, task: Session) -> None:
        await self._hub.router.stop_child(task.id)
        await self._repositories.stop(task)

    async def undo_stop_of(self, session: Session) -> None:
        """Resumes the tasks of a stopped plan that is about to get a reply, as that will follow them."""
        if session.is_started_plan and session.state is State.STOPPED and not session.archived:
            await self.resume_tasks(session, ("stopped",))

    async def resume_tasks(self, plan: Session, statuses: tuple[TaskStatus, ...]) -> None:
        """Sets the tasks going again that have one of these statuses."""
        await self.catch_up_with(plan)
        plan, without_session = self._hub.directory.find(plan.id), []
        for name, progress in plan_of(plan).progress.items():
            task = tasks.session_of(plan, name, self._hub.directory.sessions)
            if progress.status in statuses and task is None and not row_if_away(self._hub, plan, name):
                without_session.append(name)
            elif progress.status in statuses and task and not task.archived:
                # Somebody may have seen to it meanwhile.
                with suppress(Refusal):
                    is_done = task.state is State.COMPLETED
                    await self._hub.router.ask(task.id, commands.Reopen() if is_done else commands.Resume())
        for row in self.tasks_away(plan):
            if row.task and plan_of(plan).progress[row.task].status != "skipped":
                await self.command_away(row, commands.Resume())
        if without_session:
            await self._hub.router.ask(plan.id, SessionsForgotten(tuple(without_session)))
        await self.catch_up_with(plan)

    def _on_change(self, session_id: str, session: Session | None) -> None:
        before = self._seen.pop(session_id, None)
        now = self._concern(session) if session else None
        if now:
            self._seen[session_id] = now
        if session and session.is_started_plan and session.mid_run:
            self._going.add(session_id)
        else:
            self._going.discard(session_id)
        if now != before and (changed := now or before) and self._hub.recovered.is_set():
            plan_id, name, _ = changed
            if name:
                self._changed[plan_id].add(name)
            if name and plan_id in self._going:
                self._head_starts.after_change_of(self._hub.directory.sessions[plan_id], name)
            self._actors.nudge(plan_id, Look())

    def _concern(self, session: Session) -> tuple[str, str | None, object] | None:
        run, work = session.run, session.work
        if session.plan:
            plan = session.plan
            return (
                session.id,
                None,
                (session.state, bool(run), plan.progress, plan.acceptances, plan.revision),
            )
        task = self._hub.directory.sessions.get(session.reviews or "", session)
        if not (task.family.task and task.family.lineage):
            return None
        facts = (
            session.state,
            session.archived,
            run and (run.wait, run.job == "check"),
            session.open_dialog,
            session.outcome.error,
        )
        return (
            task.family.lineage.parent,
            task.family.task.name,
            (facts, work.landing, work.worktree, work.check_asked),
        )

    async def _serve(self, plan_id: str, mailbox: Mailbox[Message]) -> None:
        changed = self._changed[plan_id]
        await Conductor(plan_id, mailbox, self._hub, self._starter, self._repositories, changed).run()
