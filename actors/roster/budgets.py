"""Tells each parent what its children have cost, and stops the children of one that is over its budget.

Both are worked out from the rows as they stand, so nothing is missed across a crash. The rules are in
domain/session/budget.py.
"""

from contextlib import suppress

from ...domain.errors import Refusal
from ...domain.session import budget
from ...domain.session.budget import ChildSpent, ParentOverBudget
from ...domain.session.inputs import Event
from ...domain.session.parts.budget import Cost
from ...domain.session.record import Session
from ...domain.session.watchdog import Tick
from ..kernel.broadcast import Broadcast
from .directory import Directory
from .router import Router


class FamilyBudgets:
    def __init__(self, directory: Directory, router: Router) -> None:
        self._directory = directory
        self._router = router
        # The children that may have cost more than their parents know.
        self._changed = {child for children in directory.children_of.values() for child in children}
        self._has_news = Broadcast()
        directory.observers.append(self._on_change)

    def _on_change(self, session_id: str, session: Session | None) -> None:
        if session and (
            session.family.lineage or session.budget.exceeded_at is not None or session.is_spent_plan
        ):
            self._changed.add(session_id)
            self._has_news.announce()

    async def run(self) -> None:
        sessions = self._directory.sessions
        while True:
            await self._has_news.until(lambda: self._changed)
            changed, self._changed = self._changed, set()
            for child in filter(None, map(sessions.get, changed)):
                parent, total = next(budget.ancestors(child, sessions), None), child.budget.total
                if parent and parent.budget.children.get(child.id, Cost()) != total:
                    await self._tell(parent, ChildSpent(child.id, total, self._is_at_work(child)))
            for child in list(self._directory.active.values()):
                if ancestor := budget.overdrawn_by(child, sessions):
                    await self._tell(child, ParentOverBudget(ancestor.id, ancestor.budget.exceeded_at or 0))
                elif budget.could_pause(child) and budget.spent_plan_of(child, sessions):
                    self._router.nudge(child.id, Tick())

    def _is_at_work(self, session: Session) -> bool:
        directory = self._directory
        children = map(directory.sessions.get, directory.children_of.get(session.id, ()))
        return bool(session.run) or any(self._is_at_work(child) for child in children if child)

    async def _tell(self, session: Session, event: Event) -> None:
        # It may have been purged meanwhile.
        with suppress(Refusal):
            await self._router.tell(session.id, event)
