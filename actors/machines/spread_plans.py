"""Connects a plan that is spread with those of its tasks that are on other machines.

A task is away only for a run. It comes home when that ends, or when it has no more of the plan's money. So
it lands, fails and waits here, as any task does. Until then the plan goes by its row.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import trio

from ...domain.errors import Code, Refusal
from ...domain.rows.on_machines import PlansCommand
from ...domain.rows.row import Row
from ...domain.session import commands
from ...domain.session.budget import ChildSpent
from ...domain.session.landing import Retargeted
from ...domain.session.parts.budget import Cost
from ...domain.session.plans.lending import TaskMoves
from ...domain.session.record import Session
from ..hub import Hub
from ..kernel.broadcast import Broadcast
from ..plans.plans import Plans
from .bringer import Bringer
from .links import Links
from .outbox import Outbox
from .remote_rows import RemoteRow

log = logging.getLogger(__name__)
# Seconds before a task is fetched again that could not come home, and that a stopped one is waited for.
_RETRY, _PATIENCE = 10.0, 10.0


class SpreadPlans:
    def __init__(self, hub: Hub, links: Links, plans: Plans, bringer: Bringer, outbox: Outbox) -> None:
        self._hub = hub
        self._links = links
        self._rows = links.rows
        self._plans = plans
        self._bringer = bringer
        self._outbox = outbox
        # The ids of each plan and task that are to be looked at, and of the tasks that are being fetched.
        self._changed: set[tuple[str, str]] = set()
        self._fetched: set[str] = set()
        # Those that have spent their share, or money which their plans no longer had.
        self._overdrawn: set[str] = set()
        self._has_news = Broadcast()
        self._rows.on_change.append(self._on_row)
        self._rows.on_gone.append(self._on_gone)
        hub.directory.observers.append(self._on_session)
        plans.command_away = self._command

    def require_no_task_away(self, rows: Sequence[Row]) -> None:
        for plan in filter(None, (self._hub.directory.sessions.get(row.id) for row in rows)):
            for task in self._plans.tasks_away(plan):
                raise Refusal(
                    f"{task.id}, a task of {plan.id}, is still on {task.machine}. "
                    "It comes back when its run has ended, as it does if the plan is stopped.",
                    Code.WRONG_STATE,
                )

    async def run(self) -> None:
        sessions = self._hub.directory.sessions
        for session in sessions.values():
            self._on_session(session.id, session)
            self._changed |= {(session.id, task_id) for task_id in session.budget.allowances}
        while True:
            await self._has_news.until(lambda: self._changed)
            plan_id, task_id = self._changed.pop()
            plan, remote = sessions.get(plan_id), self._rows.by_id.get(task_id)
            with suppress(Refusal):
                if plan:
                    await (self._look_at(remote, plan) if remote else self._take_back(task_id, plan))

    def _note(self, plan_id: str, task_id: str) -> None:
        self._changed.add((plan_id, task_id))
        self._has_news.announce()

    def _plan_of(self, row: Row) -> Session | None:
        plan = self._hub.directory.sessions.get(row.parent or "")
        return plan if plan and plan.journey.is_spread else None

    def _on_row(self, remote: RemoteRow) -> None:
        task, wait = self._task_above(remote.row), remote.row.waiting
        if plan := self._plan_of(task):
            if wait and (wait.kind, wait.on) == ("budget", plan.id):
                self._overdrawn.add(task.id)
            self._note(plan.id, task.id)

    def _task_above(self, row: Row) -> Row:
        """The row may be that of a task's reviewer or child."""
        while row.parent in self._rows.by_id:
            row = self._rows.by_id[row.parent].row
        return row

    def _on_gone(self, _: str, remote: RemoteRow) -> None:
        if plan := self._plan_of(remote.row):
            self._plans.look_at_task(plan.id, remote.row.task or "")
            self._note(plan.id, remote.row.id)

    def _on_session(self, _: str, session: Session | None) -> None:
        if session and session.family.lineage and session.family.task and session.family.task.travels:
            self._note(session.family.lineage.parent, session.id)

    async def _take_back(self, task_id: str, plan: Session) -> None:
        hub, worktree = self._hub, plan.work.worktree
        task = hub.directory.sessions.get(task_id)
        self._overdrawn.discard(task_id)
        if task_id in plan.budget.allowances:
            total = task.budget.total if task else plan.budget.children.get(task_id, Cost())
            await hub.router.ask(plan.id, TaskMoves(task_id, total, is_leaving=False))
        if task and task.lands_by_itself and worktree and worktree.status != "ready" and not plan.open:
            # The plan was merged while the task was away, as those that were here were told then.
            await hub.router.ask(task_id, Retargeted(worktree.source, worktree.target))

    async def _look_at(self, remote: RemoteRow, plan: Session) -> None:
        row = remote.row
        self._plans.look_at_task(plan.id, row.task or "")
        rows = (each.row for each in self._rows.on(remote.machine))
        dollars = sum(each.usage.cost for each in rows if self._task_above(each) is row)
        if round(dollars - plan.budget.children.get(row.id, Cost()).dollars, 9) > 0:
            await self._hub.router.ask(plan.id, ChildSpent(row.id, Cost(dollars), row.mid_run))
            plan = self._hub.directory.latest(plan.id)
            # Its share may be from before the user lowered the budget.
            if plan.launch.budget is not None and plan.budget.committed > plan.launch.budget:
                self._overdrawn.add(row.id)
        if row.id not in self._fetched and self._is_due_home(row.id):
            self._fetched.add(row.id)
            self._hub.branches["requests"].start(partial(self._fetch, plan.id, row.id))

    def _is_due_home(self, task_id: str) -> bool:
        remote = self._rows.by_id.get(task_id)
        if not (remote and remote.machine.link and self._plan_of(row := remote.row)):
            return False
        is_held = row.attached or task_id in self._rows.expected or self._rows.kept.get(task_id)
        return not is_held and (not row.mid_run or task_id in self._overdrawn)

    async def _fetch(self, plan_id: str, task_id: str) -> None:
        try:
            if self._is_due_home(task_id):
                await self._bringer.bring_home(
                    self._rows.by_id[task_id], None, may_pause=task_id in self._overdrawn
                )
        except Refusal as refusal:
            log.warning("%s can't come home to its plan: %s", task_id, refusal)
            self._rows.remark_on(task_id, f"It can't come home to land yet. {refusal}")
            await trio.sleep(_RETRY)
        finally:
            self._fetched.remove(task_id)
            self._note(plan_id, task_id)

    async def _command(self, row: Row, command: PlansCommand) -> None:
        """Returns once a task that is stopped has come home. One whose machine is away is told later."""
        is_stopping = any(isinstance(each.command, commands.Stop) for each in self._rows.kept.get(row.id, ()))
        if isinstance(command, commands.Resume) and not is_stopping:
            return
        with suppress(Refusal):
            await self._outbox.accept(row, command)
        with trio.move_on_after(_PATIENCE if isinstance(command, commands.Stop | commands.Archive) else 0):
            await self._links.changed.until(
                lambda: row.id not in self._rows.by_id or not self._rows.by_id[row.id].machine.link
            )
