"""Answers the requests about plans, and a planner's proposal."""

from collections.abc import Hashable
from dataclasses import replace

from attrs import evolve

from ...domain import limits, plan_file
from ...domain.environment import Environment
from ...domain.errors import Code, OptionRefusal, Refusal
from ...domain.machines import ANY
from ...domain.plan_file import Fields, Outline, TaskOptions
from ...domain.preambles import with_instructions
from ...domain.scheduling import tasks as task_rules
from ...domain.scheduling.agents import split_mention
from ...domain.scheduling.new_session import first_message
from ...domain.session.command_handlers import StartWithoutPrompt
from ...domain.session.inputs import Input
from ...domain.session.parts.journey import Journey
from ...domain.session.parts.plan import Plan, TaskStatus
from ...domain.session.plans import editing, tasks, texts
from ...domain.session.plans.editing import Approved, Edited, Proposed, Skipped, plan_of
from ...domain.session.plans.report import in_landing_order
from ...domain.session.record import Session
from ...domain.task import Launch, Task
from ...domain.text import one_line, title_of
from ...domain.worktree import Checkout
from ...pi import preferences
from ...protocol.plans import (
    ApprovePlan,
    EditPlan,
    NewPlan,
    PlanReportJson,
    ReadPlanFile,
    ShowPlan,
    SkipTask,
    StartPlan,
    TaskReportJson,
)
from ...protocol.rows import RowJson
from ...workspace.project.git_config import saved_reviewer
from ...workspace.runner import Git
from ..dispatch.model_names import model_named
from ..dispatch.starter import Start
from ..kernel.git_threads import run_git
from ..parts import Parts
from ..plans.conductor import row_if_away
from ..roster.caller import Caller
from .table import answers


@answers(StartPlan)
async def start_plan(parts: Parts, request: StartPlan, caller: Caller) -> RowJson:
    if request.task.images:
        raise Refusal("A plan's file has only text. Name an image's path in a task's prompt.", Code.INVALID)
    fields = plan_file.fields_in(request.task.prompt) | plan_file.fields_of(_chosen_in(request.task))
    outline = plan_file.outline_from(fields)
    goal = (outline.goal or "").strip() or next(iter(outline.tasks.values())).prompt
    # Its row asks no model, so it has no use for one.
    task = replace(request.task, name=request.task.name or title_of(goal), prompt=f"Plan: {goal[:100_000]}")
    return await _start(parts, task, Launch(fence=task.launch.fence), Plan(Outline()), outline, caller)


@answers(NewPlan)
async def new_plan(parts: Parts, request: NewPlan, caller: Caller) -> RowJson:
    task, chosen = request.task, _chosen_in(request.task)
    goal = limits.checked_text(task.prompt, "goal")
    task = replace(task, prompt=with_instructions(goal, texts.PLANNER))
    launch = replace(task.launch, review=None, assume=False, check=None)
    plan = Plan(Outline(), is_draft=True, chosen=chosen)
    return await _start(parts, task, launch, plan, evolve(chosen, goal=goal), caller)


def _chosen_in(task: Task) -> Outline:
    launch = task.launch
    task_rules.check_launch(launch)
    if launch.shell or task.after:
        raise Refusal("A plan is no shell job, and follows no session. Drop that.", Code.INVALID)
    options = TaskOptions(launch.model, launch.thinking, None, launch.check, launch.timeout)
    return Outline(review=launch.review, budget=launch.budget, assume=launch.assume or None, options=options)


async def _start(
    parts: Parts, task: Task, launch: Launch, plan: Plan, outline: Outline, caller: Caller
) -> RowJson:
    def vet(session: Session, checkout: Checkout | None) -> None:
        if not (checkout and checkout.head and (checkout.aim.target if checkout.aim else checkout.branch)):
            lack = (
                "is in no git repository"
                if checkout is None
                else "has no commit"
                if not checkout.head
                else "is on no branch"
            )
            raise OptionRefusal(
                f"A plan needs a branch to start from, and {session.work.cwd} {lack}.",
                "Start it elsewhere.",
                "cwd",
            )

    async def fill(session: Session) -> Input:
        session.plan = plan
        if task.machine == ANY:
            session.journey = Journey(is_spread=True)
        editing.adopt(session, outline)
        await _require_startable(parts, session, outline, caller.sender)
        return first_message(task) if plan.is_draft else StartWithoutPrompt()

    task = replace(task, launch=replace(launch, read_only=True), worktree=True)
    await parts.starter.start([Start(task, vet=vet, fill=fill)], caller.sender)
    return parts.feed.json_of(task.id)


async def _require_startable(parts: Parts, plan: Session, outline: Outline, environment: Environment) -> None:
    """Refuses a plan with an agent or a model that does not exist, before any of its tasks begins."""
    # One that is bound for another machine has that one's models, where a task fails that lacks its own.
    preflight, is_here = parts.foundation.preflight, not (plan.journey.place or plan.journey.is_spread)
    models = (
        await preflight.models(environment, plan.work.project, confined=bool(plan.sandbox))
        if is_here
        else None
    )
    progress, seen = plan_of(plan).progress, set[Hashable]()
    if outline.options.model:
        _require_model(outline.options.model, models)
    if outline.review is not False:
        await _require_reviewer(parts, plan, environment)
    for name in (name for name in outline.tasks if name not in progress):
        task = tasks.task_for(plan, outline, name, plan.id, outline.tasks[name].prompt)
        try:
            task_rules.check(task)
            if len(task.prompt.encode(errors="replace")) > limits.TEXT_BYTES - texts.ROOM_FOR_INSTRUCTIONS:
                raise Refusal("Its prompt is too long. Put it in a file, and name the file.", Code.TOO_LARGE)
            if (kind := (task.launch, split_mention(task.prompt)[0])) not in seen:
                seen.add(kind)
                await parts.starter.agents.apply(task, environment)
                if task.launch.model:
                    _require_model(task.launch.model, models)
        except Refusal as refusal:
            raise Refusal(f"{plan_file.place_of(name)}: {refusal}", refusal.code, **refusal.details) from None


async def _require_reviewer(parts: Parts, plan: Session, environment: Environment) -> None:
    name = await run_git(saved_reviewer, Git(plan.work.project, environment.variables))
    if isinstance(name, str):
        cwd, trust = plan.work.source_cwd, bool(plan.work.approved)
        try:
            (await parts.starter.agents.catalogue(cwd, environment, approved=trust)).find(name)
        except Refusal as refusal:
            raise Refusal(f"agent-board.review in git's config: {refusal}", refusal.code) from None


def _require_model(name: str, models: list[str] | None) -> None:
    """A name that fits several models is left to Pi, as it is for any session."""
    if models is not None and not preferences.named_models(name, models):
        model_named(name, models)


async def propose(parts: Parts, planner: Session, arguments: Fields) -> str:
    """Answers `board_plan`."""
    fields = _without_nulls(arguments)
    fields.pop("call", None)
    await _require_startable(
        parts, planner, editing.proposed(planner, fields), parts.environments.of(planner.id)
    )
    await parts.router.ask(planner.id, Proposed(fields))
    return "The plan is recorded, and the user will read it. End your turn."


def _without_nulls(fields: Fields) -> Fields:
    """Some models fill in every field that they don't use."""
    return {
        key: _without_nulls(value) if isinstance(value, dict) else value
        for key, value in fields.items()
        if value not in (None, "")
    }


def _users_plan(parts: Parts, name: str, caller: Caller) -> Session:
    """Returns a plan that the caller may change. No agent may loosen the rules that it works under."""
    session = parts.directory.find(name)
    plan_of(session)
    require_user_for_plan(session, caller)
    return session


def require_user_for_plan(session: Session, caller: Caller) -> None:
    if session.plan and caller.inside:
        raise Refusal("A session can't change a plan. Ask the user, who can from outside.", Code.NOT_ALLOWED)


@answers(ApprovePlan)
async def approve(parts: Parts, request: ApprovePlan, caller: Caller) -> RowJson:
    session = _users_plan(parts, request.session, caller)
    await parts.router.ask(session.id, Approved(request.revision), caller.environment)
    return parts.feed.json_of(session.id)


@answers(EditPlan)
async def edit(parts: Parts, request: EditPlan, caller: Caller) -> RowJson:
    session, fields = _users_plan(parts, request.session, caller), plan_file.fields_in(request.text)
    environment = parts.environments.kept(session.id) or caller.sender
    await _require_startable(parts, session, editing.edited(session, fields), environment)
    await parts.router.ask(session.id, Edited(fields), caller.environment)
    return parts.feed.json_of(session.id)


@answers(SkipTask)
async def skip(parts: Parts, request: SkipTask, caller: Caller) -> RowJson:
    session = _users_plan(parts, request.session, caller)
    await parts.router.ask(session.id, Skipped(request.task), caller.environment)
    await parts.plans.stop_tasks(session, only=request.task)
    return parts.feed.json_of(session.id)


@answers(ReadPlanFile)
async def read_file(parts: Parts, request: ReadPlanFile, _: Caller) -> str:
    return plan_file.file_text(editing.outline_of(parts.directory.find(request.session)))


@answers(ShowPlan)
async def show(parts: Parts, request: ShowPlan, _: Caller) -> PlanReportJson:
    session = parts.directory.find(request.session)
    plan = plan_of(session)
    statuses = plan.schedule.statuses
    return {
        "id": session.id,
        "status": editing.status_of(session),
        "revision": plan.revision,
        "settings": plan_file.fields_of(evolve(editing.outline_of(session), tasks={})),
        "cost": round(session.budget.total.dollars, 9),
        "tasks": [_report_on(parts, session, name, status) for name, status in statuses.items()],
        "landings": [
            {"task": each.task, "before": each.work.before, "after": each.work.after}
            for each in in_landing_order(plan)
        ],
    }


def _report_on(parts: Parts, session: Session, name: str, status: TaskStatus) -> TaskReportJson:
    plan, task = plan_of(session), tasks.session_of(session, name, parts.directory.sessions)
    planned, progress = plan.outline.tasks[name], plan.progress.get(name)
    away = row_if_away(parts, session, name)
    did, assumed = texts.words_of(task) if task else ("", "")
    past, verdict = (task.repairs.past, task.review.current) if task else ((), None)
    left = [each for each in task.review.unsent if each.reviewer] if task else []
    found = [each.cause for each in past if each.gate == "review"]
    found += [one_line(f"{each.place}: {each.text}", 300) for each in left]
    return {
        "name": name,
        "after": list(planned.after),
        "session": task.id if task else away.id if away else None,
        "status": status,
        "prompt": planned.prompt,
        "options": planned.options.given,
        "cause": progress.cause if progress else None,
        "did": did,
        "assumed": assumed,
        "repaired": [each.cause for each in past if each.gate in ("check", "landing")],
        "found": list(dict.fromkeys(found)),
        "review": verdict.status if verdict else None,
        "cost": round(task.budget.total.dollars if task else away.usage.cost if away else 0.0, 9),
    }
