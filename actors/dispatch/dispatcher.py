"""Accepts a task, or refuses it and leaves no row."""

from attrs import evolve

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.scheduling import placement, tasks
from ...domain.scheduling.new_session import first_message
from ...domain.scheduling.tasks import Task
from ...domain.session.parts.family import Deferred, Lineage
from ...domain.session.parts.models import ModelChoice
from ...domain.session.record import Session
from ...domain.worktree import Checkout
from ..roster.directory import Directory
from .agent_finder import AgentFinder
from .left_behind import brought_along, left_behind
from .model_names import expected_model
from .placer import Placer
from .preflight import Preflight


class Dispatcher:
    def __init__(
        self, directory: Directory, placer: Placer, agents: AgentFinder, preflight: Preflight
    ) -> None:
        self._directory = directory
        self._placer = placer
        self._agents = agents
        self._preflight = preflight

    async def dispatch(
        self,
        task: Task,
        environment: Environment,
        lineage: Lineage | None = None,
        parent: Session | None = None,
    ) -> None:
        """Returns once the task is on disk. Repeating its id does nothing.

        A child, which has a `lineage`, starts from its parent's work so far.
        """
        async with self._placer.lock(task.id):
            if task.id in self._directory.sessions:
                return
            earlier = [self._directory.find(each) for each in task.after]
            inherit = task.inherit and len(earlier) == 1 and not task.worktree
            task = evolve(task, cwd=earlier[0].work.live_cwd) if inherit else task
            tasks.check(task := await self._agents.apply(task, environment))
            delegator = self._directory.sessions.get(lineage.parent) if lineage else None
            session, checkout = await self._placer.draft(task, environment, earlier, delegator)
            task = placement.with_preference_settled(task, session, checkout)
            session.family.lineage = lineage
            session.family.after = tuple(dict.fromkeys(each.id for each in earlier))
            if parent and parent.work.checkout == (checkout and checkout.root):
                session.work.approved = parent.work.approved
            if not task.launch.shell:
                models = await self.usable_models(session, checkout, environment)
                session.models = ModelChoice(expected=expected_model(session, environment, models))
            if earlier:
                await self.defer(session, checkout, task, inherit, environment)
                await self._enrol(session, task, environment)
            else:
                await self._place_and_enrol(session, checkout, task, parent, environment)

    async def rehearse(self, task: Task, environment: Environment) -> Session | None:
        """Returns the session that a task would become, if it would start a Pi at once. Nothing is made."""
        tasks.check(task := await self._agents.apply(task, environment))
        session, checkout = await self._placer.draft(task, environment)
        task = placement.with_preference_settled(task, session, checkout)
        self._placer.place(session, checkout, task.worktree)
        if task.launch.shell or task.after or task.id in self._directory.sessions:
            return None
        return session

    async def vet_child(
        self,
        task: Task,
        environment: Environment,
        model: str | None,
        parent: Session | None,
        no_writers: str | None,
    ) -> Task:
        """Applies a child's defaults, and refuses now what `dispatch` would refuse later.

        `model` is the parent's, and `no_writers` the reason why it may have only readers, if there is one.
        """
        task = await self._agents.apply_to_child(
            evolve(task, trust=bool(parent and parent.work.approved)), environment
        )
        launch = evolve(task.launch, model=task.launch.model or model)
        tasks.check(task := evolve(task, launch=launch))
        session, checkout = await self._placer.draft(task, environment, parent=parent)
        if session.writer and no_writers:
            raise Refusal(f"Delegate only read-only tasks for now. {no_writers}", Code.NOT_ALLOWED)
        if session.writer and checkout and checkout.head is None:
            raise Refusal(
                "The repository has no commit, so a writing child can't be isolated. Commit first.",
                Code.WRONG_STATE,
            )
        await self.usable_models(session, checkout, environment)
        return task

    async def usable_models(
        self, session: Session, checkout: Checkout | None, environment: Environment
    ) -> list[str]:
        """Returns the models that Pi lists. Refuses if Pi is missing or too old, or has no model."""
        confined = session.sandbox is not None
        # The answer is kept for all sessions, so it must not come from a confined session's extensions.
        in_worktree = checkout is not None and checkout.root != checkout.repo
        cwd = checkout.repo if checkout and in_worktree and confined else session.work.cwd
        return await self._preflight.models(environment, cwd, confined=confined)

    async def _place_and_enrol(
        self,
        session: Session,
        checkout: Checkout | None,
        task: Task,
        parent: Session | None,
        environment: Environment,
    ) -> None:
        # One at a time, or two writers could both find the checkout free.
        async with self._placer.lock(checkout.root if checkout else session.work.cwd):
            self._placer.place(session, checkout, task.worktree)
            if session.work.worktree is None:
                await self._enrol(session, task, environment)
                return
        if session.family.lineage:
            await self._placer.inherit_work(session, parent, environment)
        elif task.bring_changes:
            source = session.work.worktree.source
            await self._placer.inherit_work(session, None, environment)
            session.notes["left behind"] = brought_along(source)
        await self._enrol(session, task, environment)
        if not (session.family.lineage or task.bring_changes):
            # Only the answer waits for this look at every file. The run has begun already.
            note = await left_behind(session, environment)
            await self._placer.note(session.id, "left behind", note)

    async def defer(
        self,
        step: Session,
        checkout: Checkout | None,
        task: Task,
        inherit: bool,
        environment: Environment,
    ) -> None:
        """Gives a step of a chain what it needs to find its place when its turn comes."""
        seed, isolate = None, task.worktree
        if checkout:
            step.work.project, step.work.trust_as = checkout.repo, self._placer.trust_as(checkout)
            if (step.family.lineage or task.bring_changes) and step.writer and checkout.head:
                seed = await self._placer.seed_of(checkout, step.id, environment)
        elif isolate:
            # This refuses: there can be no worktree outside git.
            self._placer.place(step, checkout, isolate)
        step.family.deferred = Deferred(checkout, isolate, inherit, seed)

    async def _enrol(self, session: Session, task: Task, environment: Environment) -> None:
        await self._placer.enrol(session, first_message(task), environment)
