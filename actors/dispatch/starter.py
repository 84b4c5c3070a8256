"""The one way to start sessions, for one task or many: all of them are put on the board, or none.

Each task is drafted into a session, placed in a checkout or a planned worktree, given the files that it
starts from, and stored. What is slow about a draft depends on a task's directory and options, and not on its
text. So git, Pi and the agents' files are asked once for each *kind* of task, however many there are of that
kind.
"""

from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace

from attrs import define, evolve, frozen

from ...domain import limits
from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.machines import ANY
from ...domain.repository import occupancy
from ...domain.scheduling import attempts, chains, placement, tasks
from ...domain.scheduling.agents import split_mention
from ...domain.scheduling.each import isolated
from ...domain.scheduling.new_session import first_message
from ...domain.session.inputs import Input
from ...domain.session.parts.family import Deferred, Lineage
from ...domain.session.parts.models import ModelChoice
from ...domain.session.parts.notes import Topic
from ...domain.session.progress import Noted
from ...domain.session.record import Session
from ...domain.task import Task
from ...domain.worktree import Aim, Checkout, Seed, Target
from ...pi.preferences import split_thinking
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git
from ..preflight import Preflight
from .agent_finder import AgentFinder
from .aimer import Aimer
from .left_behind import brought_along, left_behind
from .model_names import expected_model, model_named
from .placer import Placer


@frozen
class Start:
    """A task, and where its session comes from."""

    task: Task
    lineage: Lineage | None = None
    # The session that has delegated it, from whose work so far it starts.
    parent: Session | None = None
    # The branch that its worktree starts from and lands on, in place of the one that is checked out.
    target: Target | None = None
    # The session that it is a fork of. Its launch is that one's, with any agent applied already.
    original: Session | None = None
    # Is given the drafted session and its checkout, and may refuse them.
    vet: Callable[[Session, Checkout | None], None] | None = None
    # Is given the placed session, to fill in its files and conversation, and returns its first message.
    fill: Callable[[Session], Awaitable[Input]] | None = None


@frozen
class _Draft:
    start: Start
    # The task with its agent applied, the session that it becomes, and the checkout that it is aimed at.
    task: Task
    session: Session
    checkout: Checkout | None


@define(eq=False, slots=False)
class Starter:
    _hub: Hub
    placer: Placer
    agents: AgentFinder
    _preflight: Preflight
    _aimer: Aimer

    async def start(
        self,
        starts: Sequence[Start],
        environment: Environment,
        *,
        as_rivals: bool = False,
        before_storing: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """Returns once the sessions are on disk, queued in this order. Repeating the same ids does nothing.

        Rivals are attempts at one task: each gets a worktree at the same commit, and one can be picked.
        """
        ids = [each.task.id for each in starts]
        _check_ids(ids)
        if as_rivals:
            attempts.check([each.task for each in starts])
        async with AsyncExitStack() as id_locks, AsyncExitStack() as checkout_locks:
            await self._lock(ids, id_locks)
            if self._are_started(ids):
                return
            drafts = await self._draft_all(starts, environment, as_rivals=as_rivals)
            # Or two writers could both find a checkout free.
            await self._lock({each.checkout.root for each in drafts if each.checkout}, checkout_locks)
            placement.require_own_branches(
                [each.checkout for each in drafts], self._hub.directory.sessions.values()
            )
            self.placer.place_all(
                [(each.session, each.checkout, each.task.worktree) for each in drafts if not each.task.after]
            )
            if not any(each.session.holds_checkout and not each.session.work.worktree for each in drafts):
                await checkout_locks.aclose()
            newcomers = await self._fill_all(drafts, environment, as_rivals=as_rivals)
            # A lone session has its run begun before this look at every file. Many could not each be told.
            if len(drafts) > 1:
                for session, note in await self._left_behind(drafts, environment):
                    session.notes[Topic.LEFT_BEHIND] = note
            if roaming := [each for each in drafts if each.session.journey.place == ANY]:
                await id_locks.enter_async_context(
                    self._hub.placing(_kept_together(roaming, as_rivals=as_rivals))
                )
                for draft in (
                    each for each in roaming if not (each.session.journey.place or each.task.launch.shell)
                ):
                    await self._look_up_model(draft, environment, must_exist=as_rivals)
            async with self._hub.branches["starts"].seeing_through():
                if before_storing:
                    await before_storing()
                await self.placer.intake.enrol(newcomers, environment)
        for session, note in await self._left_behind(drafts, environment) if len(drafts) == 1 else ():
            if session.id in self._hub.directory.sessions:
                await self._hub.router.ask(session.id, Noted(Topic.LEFT_BEHIND, note))

    async def rehearse(self, task: Task, environment: Environment) -> Session | None:
        """Returns the session that a task would become, if it would start a Pi at once. Nothing is made."""
        if task.launch.shell or task.after or task.names_branch or task.id in self._hub.directory.sessions:
            return None
        draft = await self._draft(Start(task), [], environment, may_fetch=False)
        if draft.session.work.is_strangers or draft.session.journey.place:
            return None
        self.placer.place_all([(draft.session, draft.checkout, draft.task.worktree)])
        return draft.session

    async def _lock(self, names: Iterable[str], locks: AsyncExitStack) -> None:
        # Always in order, so that two starts can't each hold a lock that the other waits for.
        for name in sorted(names):
            await locks.enter_async_context(self.placer.locks[name])

    def _are_started(self, ids: Sequence[str]) -> bool:
        taken = [each for each in ids if each in self._hub.directory.sessions]
        if 0 < len(taken) < len(ids):
            raise Refusal(f"A session has the id {taken[0]} already. Send random ones.", Code.INVALID)
        return bool(taken)

    async def _draft_all(
        self, starts: Sequence[Start], environment: Environment, *, as_rivals: bool
    ) -> list[_Draft]:
        drafts: dict[str, _Draft] = {}
        first_of_kind: dict[Hashable, _Draft] = {}
        for start in starts:
            task, kind = start.task, _kind_of(start.task)
            if kind in first_of_kind:
                drafts[task.id] = self._draft_like(start, first_of_kind[kind])
                continue
            # A step may follow one that is being started with it.
            find = self._hub.directory.find
            earlier = [drafts[each].session if each in drafts else find(each) for each in task.after]
            draft = await self._draft(start, earlier, environment, as_rival=as_rivals)
            if not (task.launch.shell or start.original or draft.session.journey.place):
                await self._look_up_model(draft, environment, must_exist=as_rivals)
            drafts[task.id] = first_of_kind[kind] = draft
        return list(drafts.values())

    async def _draft(
        self,
        start: Start,
        earlier: Sequence[Session],
        environment: Environment,
        *,
        as_rival: bool = False,
        may_fetch: bool = True,
    ) -> _Draft:
        task, parent, sessions = start.task, start.parent, self._hub.directory.sessions
        task = chains.aimed(task, earlier)
        tasks.check(task := task if start.original else await self.agents.apply(task, environment))
        origins = [start.original] if start.original else earlier
        delegator = (
            sessions.get(start.lineage.parent) if start.lineage and start.lineage.delegation_id else None
        )
        session, checkout = await self.placer.draft(task, environment, origins, delegator)
        session.family.lineage = start.lineage
        if start.lineage and (owner := sessions.get(start.lineage.parent)):
            session.journey = evolve(
                session.journey, place=ANY if task.machine == ANY else owner.journey.place
            )
        if elder := next(iter(origins), sessions.get(start.lineage.parent) if start.lineage else None):
            session.journey = evolve(session.journey, hubs_folders=elder.journey.hubs_folders)
        if session.journey.place and task.launch.team:
            raise Refusal("A team's cards and mail are on this machine. Drop --team or --on.", Code.INVALID)
        session.family.after = tuple(dict.fromkeys(each.id for each in earlier))
        if parent and parent.work.checkout == (checkout and checkout.root):
            session.work.approved = parent.work.approved
        host = self.placer.owner_of(checkout) if checkout else None
        session.work.is_strangers = any(each and each.work.is_strangers for each in (*origins, parent, host))
        if checkout and start.target:
            checkout = evolve(checkout, aim=Aim(start.target, None))
        elif task.names_branch or not (start.lineage or start.original or host):
            aim = await self._aimer.aim(task, session, checkout, environment, may_fetch=may_fetch)
            if checkout and aim:
                checkout, task = evolve(checkout, aim=aim), placement.with_worktree_wanted(task)
                owner = occupancy.owner_of(aim.target, checkout.repo, sessions)
                session.work.is_strangers |= bool(owner and owner.work.is_strangers and not task.trust)
        if start.vet:
            start.vet(session, checkout)
        if task.launch.item is not None:
            task = isolated(task, session, checkout)
        if as_rival:
            attempts.require_commit(session, checkout)
            task = replace(task, worktree=True)
        return _Draft(start, placement.with_preference_settled(task, session, checkout), session, checkout)

    def _draft_like(self, start: Start, first: _Draft) -> _Draft:
        task, named_an_agent = start.task, first.task.prompt != first.start.task.prompt
        task = replace(
            first.task,
            id=task.id,
            prompt=split_mention(task.prompt)[1] if named_an_agent else task.prompt,
            name=task.name,
            tags=task.tags,
            once=task.once,
            launch=replace(first.session.launch, shell=task.launch.shell, item=task.launch.item),
        )
        tasks.check(task)
        return _Draft(start, task, self.placer.draft_like(task, first.session), first.checkout)

    async def _look_up_model(self, draft: _Draft, environment: Environment, *, must_exist: bool) -> None:
        """Notes the model that the session will start with.

        Refuses if Pi is missing or too old, or has none.
        """
        session, checkout, confined = draft.session, draft.checkout, draft.session.sandbox is not None
        # The answer is kept for all sessions, so it must not come from a confined session's extensions.
        cwd = checkout.repo if checkout and checkout.root != checkout.repo and confined else session.work.cwd
        models = await self._preflight.models(environment, cwd, confined=confined)
        # Among rivals, a slip in one name would otherwise show only when the others were spending money.
        if must_exist and (launch := session.launch).model:
            name, level = split_thinking(launch.model or "")
            session.launch = replace(
                launch, model=model_named(name, models), thinking=level or launch.thinking
            )
        session.models = ModelChoice(expected=expected_model(session, environment, models))

    async def _fill_all(
        self, drafts: Sequence[_Draft], environment: Environment, *, as_rivals: bool
    ) -> list[tuple[Session, Input]]:
        """Gives each placed session what it starts from, and returns it with its first message."""
        newcomers: list[tuple[Session, Input]] = []
        # What the tasks that bring a checkout's changes along, or are rivals, start from, by its root.
        seeds: dict[tuple[str, bool], Seed] = {}
        for draft in drafts:
            start, task, session, checkout = draft.start, draft.task, draft.session, draft.checkout
            if task.after:
                await self._defer(draft, environment)
            elif start.lineage and not start.target:
                await self.placer.inherit_work(session, start.parent, environment)
            elif (worktree := session.work.worktree) and checkout and (task.bring_changes or as_rivals):
                if (key := (checkout.root, task.bring_changes)) not in seeds:
                    seeds[key] = await self._seed_of(draft, checkout, environment)
                session.work.worktree = evolve(worktree, seed=seeds[key], base=seeds[key].head)
                if task.bring_changes:
                    session.notes[Topic.LEFT_BEHIND] = brought_along(checkout.root)
            newcomers.append((session, await start.fill(session) if start.fill else first_message(task)))
        if as_rivals:
            attempts.make_rivals([each.session for each in drafts])
        return newcomers

    async def _seed_of(self, draft: _Draft, checkout: Checkout, environment: Environment) -> Seed:
        if draft.task.bring_changes or draft.start.lineage:
            return await self.placer.seed_of(checkout, draft.session.id, environment)
        # Without a seed, each would start from wherever its target is when its turn comes.
        aim = checkout.aim and await self._aimer.with_fresh_base(checkout.aim, draft.session, environment)
        git, head = Git(checkout.root, environment.variables), (aim and aim.base) or checkout.head or "HEAD"
        return Seed(head, await run_git(lambda git: git("rev-parse", f"{head}^{{tree}}"), git))

    async def _defer(self, draft: _Draft, environment: Environment) -> None:
        """Gives a step of a chain what it needs to find its place when its turn comes."""
        step, task, checkout, seed = draft.session, draft.task, draft.checkout, None
        if checkout:
            step.work.project, step.work.trust_as = checkout.repo, self.placer.trust_as(checkout)
            if (step.family.lineage or task.bring_changes) and step.writer and checkout.head:
                seed = await self._seed_of(draft, checkout, environment)
        elif task.worktree:
            # This refuses: there can be no worktree outside git.
            self.placer.place_all([(step, checkout, True)])
        step.family.deferred = Deferred(checkout, task.worktree, task.inherit, seed)

    async def _left_behind(
        self, drafts: Sequence[_Draft], environment: Environment
    ) -> list[tuple[Session, str]]:
        """Returns the sessions that start from HEAD without something, with their notes.

        Each kind is one look.
        """
        by_kind: dict[Hashable, str | None] = {}
        noted = []
        for draft in drafts:
            start, session, kind = draft.start, draft.session, (draft.task.cwd, draft.task.launch.check)
            if session.work.worktree and not (start.lineage or start.original or draft.task.bring_changes):
                if kind not in by_kind:
                    by_kind[kind] = await left_behind(session, environment)
                if note := by_kind[kind]:
                    noted.append((session, note))
        return noted


def _kept_together(drafts: Sequence[_Draft], *, as_rivals: bool) -> list[list[Session]]:
    """Returns the sessions in groups, each of which must be on one machine."""
    sessions = [each.session for each in drafts]
    is_one = as_rivals or any(each.task.after for each in drafts)
    return [sessions] if is_one else [[each] for each in sessions]


def _check_ids(ids: Sequence[str]) -> None:
    if len(ids) > limits.TASKS_AT_ONCE:
        raise Refusal(
            f"At most {limits.TASKS_AT_ONCE:,} tasks can be started at once, and these are {len(ids):,}. "
            "Split them up.",
            Code.TOO_LARGE,
        )
    if not ids or len(set(ids)) < len(ids):
        raise Refusal("Send at least one task, and give each an id of its own.", Code.INVALID)


def _kind_of(task: Task) -> Hashable:
    """Returns all of a task but its id and its texts."""
    launch = replace(task.launch, shell=task.launch.shell and "any", item=task.launch.item and "any")
    return replace(
        task, id="", prompt=split_mention(task.prompt)[0] or "", name=None, tags=(), launch=launch, once=None
    )
