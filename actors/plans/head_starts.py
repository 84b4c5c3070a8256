"""Gives a plan's next tasks a spare worktree and a spare Pi while those before them are checked and landed.

It asks for those just as the board does for a task that is being typed, so they are used only if they equal
fresh ones.
"""

from functools import partial

from attrs import Factory, define

from ...domain.session.plans import tasks
from ...domain.session.plans.editing import plan_of
from ...domain.session.plans.running import session_id_for
from ...domain.session.record import Session
from ...protocol.starting import Prewarm
from ..dispatch.prewarming import Prewarming
from ..hub import Hub
from ..roster import memory
from ..roster.caller import Caller


@define(eq=False, slots=False)
class HeadStarts:
    _hub: Hub
    _prewarming: Prewarming
    # The owner of each task's spares, by the ids of the plan and of the session that the task is to have.
    _owners: dict[str, dict[str, Caller]] = Factory(dict)

    def after_change_of(self, plan: Session, name: str) -> None:
        outline, environment = plan_of(plan).outline, self._hub.environments.of(plan.id)
        for follower in tasks.about_to_begin(plan, name, self._hub.directory.sessions):
            owners, session_id = self._owners.setdefault(plan.id, {}), session_id_for(plan, follower)
            has_room = len(owners) < self._hub.settings.current.max_running and not memory.is_short()
            if has_room or session_id in owners:
                owner = owners.setdefault(session_id, Caller(environment))
                task = tasks.task_for(plan, outline, follower, session_id, outline.tasks[follower].prompt)
                self._hub.branches["requests"].start(partial(self._offer, Prewarm(task), owner))

    async def _offer(self, request: Prewarm, owner: Caller) -> None:
        if not owner.is_closed:
            await self._prewarming.prewarm(request, owner)

    def on_change(self, session_id: str, session: Session | None) -> None:
        """Lets go of the spares that a task has taken over, and of all those of a plan that is at rest."""
        if session is None or not session.mid_run:
            for owner in self._owners.pop(session_id, {}).values():
                owner.close()
        lineage = (
            session.family.lineage
            if session and (session.work.has_ready_worktree or not session.run)
            else None
        )
        if lineage and (taken := self._owners.get(lineage.parent, {}).pop(session_id, None)):
            taken.close()
