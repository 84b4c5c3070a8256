"""Accepts several tasks at once, or refuses them all and leaves no row.

What is slow about a dispatch depends on a task's directory and options, and not on its text. So git, Pi and
the agents' files are asked once for each *kind* of task, however many tasks there are of that kind.
"""

from collections.abc import Hashable, Sequence
from contextlib import AsyncExitStack

from attrs import evolve, frozen

from ...domain import limits
from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.scheduling import attempts, each, placement, tasks
from ...domain.scheduling.agents import split_mention
from ...domain.scheduling.new_session import first_message
from ...domain.scheduling.tasks import Task
from ...domain.session.parts.models import ModelChoice
from ...domain.session.record import Session
from ...domain.worktree import Checkout, Seed
from ...pi.preferences import split_thinking
from ...workspace.runner import Git
from ..git_threads import run_git
from ..roster.directory import Directory
from ..roster.intake import Intake
from .agent_finder import AgentFinder
from .dispatcher import Dispatcher
from .left_behind import brought_along, left_behind
from .model_names import expected_model, model_named
from .placer import Placer


@frozen
class _DraftedTask:
    """A task with its agent applied, the session that it becomes, and the checkout that it is aimed at."""

    task: Task
    session: Session
    checkout: Checkout | None


class BatchDispatcher:
    def __init__(
        self,
        directory: Directory,
        placer: Placer,
        agents: AgentFinder,
        dispatcher: Dispatcher,
        intake: Intake,
    ) -> None:
        self._directory = directory
        self._placer = placer
        self._agents = agents
        self._dispatcher = dispatcher
        self._intake = intake

    async def dispatch(self, batch: Sequence[Task], environment: Environment, *, as_rivals: bool) -> None:
        """Returns once all the tasks are on disk. Repeating the same ids does nothing."""
        if as_rivals:
            attempts.check(batch)
            batch = [evolve(task, worktree=True) for task in batch]
        _check(batch)
        async with AsyncExitStack() as locks:
            # Always in order, so that two batches can't each hold a lock that the other waits for.
            for session_id in sorted(task.id for task in batch):
                await locks.enter_async_context(self._placer.lock(session_id))
            taken = [task.id for task in batch if task.id in self._directory.sessions]
            if len(taken) == len(batch):
                return
            if taken:
                raise Refusal(f"A session has the id {taken[0]} already. Send random ones.", Code.INVALID)
            drafts = await self._draft_all(batch, environment, as_rivals=as_rivals)
            for draft in drafts:
                if draft.task.after:
                    await self._defer(draft, environment)
            origins = await _origins(drafts, self._placer, environment, as_rivals=as_rivals)
            for root in sorted({draft.checkout.root for draft in drafts if draft.checkout}):
                await locks.enter_async_context(self._placer.lock(root))
            placed_now = [draft for draft in drafts if not draft.task.after]
            self._placer.place_all([(one.session, one.checkout, one.task.worktree) for one in placed_now])
            for draft in drafts:
                _start_from(origins, draft)
            if as_rivals:
                attempts.make_rivals([draft.session for draft in drafts])
            await self._intake.enrol_all(
                [(one.session, first_message(one.task)) for one in drafts], environment
            )

    async def _defer(self, draft: _DraftedTask, environment: Environment) -> None:
        draft.session.family.after = tuple(dict.fromkeys(one.id for one in self._earlier(draft.task)))
        await self._dispatcher.defer(draft.session, draft.checkout, draft.task, False, environment)

    def _earlier(self, task: Task) -> list[Session]:
        return [self._directory.find(wanted) for wanted in task.after]

    async def _draft_all(
        self, batch: Sequence[Task], environment: Environment, *, as_rivals: bool
    ) -> list[_DraftedTask]:
        first_of_kind: dict[Hashable, tuple[Task, _DraftedTask]] = {}
        drafts = []
        for task in batch:
            kind = _kind_of(task)
            if kind in first_of_kind:
                drafts.append(self._draft_like(task, *first_of_kind[kind]))
            else:
                drafts.append(await self._draft(task, environment, as_rivals=as_rivals))
                first_of_kind[kind] = task, drafts[-1]
        return drafts

    async def _draft(self, task: Task, environment: Environment, *, as_rivals: bool) -> _DraftedTask:
        tasks.check(task := await self._agents.apply(task, environment))
        session, checkout = await self._placer.draft(task, environment, self._earlier(task))
        if task.launch.item is not None:
            task = each.isolated(task, session, checkout)
        if as_rivals and not (checkout and checkout.head):
            raise Refusal(
                f"Attempts start from one commit, and {session.work.cwd} is in no git repository "
                "that has one. Commit first, or choose another directory.",
                Code.INVALID,
            )
        if not task.launch.shell:
            models = await self._dispatcher.usable_models(session, checkout, environment)
            if as_rivals and task.launch.model:
                # Or a slip in one name would show only when the others were spending money.
                name, level = split_thinking(task.launch.model)
                model, thinking = model_named(name, models), level or task.launch.thinking
                session.launch = evolve(task.launch, model=model, thinking=thinking)
                task = evolve(task, launch=session.launch)
            session.models = ModelChoice(expected=expected_model(session, environment, models))
        return _DraftedTask(placement.with_preference_settled(task, session, checkout), session, checkout)

    def _draft_like(self, task: Task, first_task: Task, first: _DraftedTask) -> _DraftedTask:
        named_an_agent = first.task.prompt != first_task.prompt
        task = evolve(
            task,
            prompt=split_mention(task.prompt)[1] if named_an_agent else task.prompt,
            launch=evolve(first.task.launch, shell=task.launch.shell, item=task.launch.item),
            worktree=first.task.worktree,
        )
        tasks.check(task)
        return _DraftedTask(task, self._placer.draft_like(task, first.session), first.checkout)


def _check(batch: Sequence[Task]) -> None:
    if len(batch) > limits.TASKS_AT_ONCE:
        raise Refusal(
            f"At most {limits.TASKS_AT_ONCE:,} tasks can be started at once, and these are {len(batch):,}. "
            "Split them up.",
            Code.TOO_LARGE,
        )
    if not batch or len({task.id for task in batch}) < len(batch):
        raise Refusal("Send at least one task, and give each an id of its own.", Code.INVALID)
    if any(task.after and task.launch.item is None for task in batch):
        raise Refusal("Tasks that start together can't follow another session. Drop --after.", Code.INVALID)


def _kind_of(task: Task) -> Hashable:
    """Returns all of a task but its id and its texts."""
    launch = evolve(task.launch, shell=task.launch.shell and "any", item=task.launch.item and "any")
    return evolve(task, id="", prompt=split_mention(task.prompt)[0] or "", name=None, tags=(), launch=launch)


@frozen
class _Origin:
    """What the new worktrees of one checkout start from, and the note that their rows get about that."""

    seed: Seed | None
    note: str | None


async def _origins(
    drafts: Sequence[_DraftedTask], placer: Placer, environment: Environment, *, as_rivals: bool
) -> dict[tuple[str, bool], _Origin]:
    """Looks once at each checkout. The keys are its root, and whether uncommitted changes are brought."""
    found: dict[tuple[str, bool], _Origin] = {}
    for draft in drafts:
        checkout, brings = draft.checkout, draft.task.bring_changes
        if not (checkout and checkout.head) or (checkout.root, brings) in found:
            continue
        git = Git(checkout.root, environment.variables)
        if brings:
            note = brought_along(checkout.root)
            found[checkout.root, brings] = _Origin(
                await placer.seed_of(checkout, draft.session.id, environment), note
            )
            continue
        # A worktree without a seed starts from wherever its target is when its turn comes.
        seed = await run_git(_committed_work, git, checkout.head) if as_rivals else None
        planned = draft.session.draft()
        placement.plan_worktree(planned, checkout, placer.trees)
        found[checkout.root, brings] = _Origin(seed, await left_behind(planned, environment))
    return found


def _committed_work(git: Git, head: str) -> Seed:
    return Seed(head, git("rev-parse", f"{head}^{{tree}}"))


def _start_from(origins: dict[tuple[str, bool], _Origin], draft: _DraftedTask) -> None:
    session, worktree = draft.session, draft.session.work.worktree
    if worktree and (origin := origins.get((worktree.source, draft.task.bring_changes))):
        base = origin.seed.head if origin.seed else worktree.base
        session.work.worktree = evolve(worktree, seed=origin.seed, base=base)
        if origin.note:
            session.notes["left behind"] = origin.note
