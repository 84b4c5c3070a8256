"""The `plan` verbs."""

import sys
import textwrap
from collections.abc import Callable
from typing import Any

import click

from ..domain import limits
from ..domain.task import Launch, Task
from ..domain.text import dollars
from ..protocol.image_files import images_named_in, read_images
from ..protocol.plans import (
    ApprovePlan,
    EditPlan,
    NewPlan,
    PlanReportJson,
    ReadPlanFile,
    ShowPlan,
    SkipTask,
    StartPlan,
    TaskReportJson,
    facts_of,
    setting_as_text,
)
from ..protocol.request import new_id
from .arguments import absolute, image_option, json_option, session_argument, text_at, text_from
from .connection import client
from .dispatch import announce
from .printing import say, say_json
from .start_options import start_options
from .streams import only_prints
from .waiting import wait_for


@click.group()
def plan() -> None:
    """Build a feature from tasks that depend on each other, on one branch."""


def _plan_options(command: Callable[..., Any]) -> Callable[..., Any]:
    cwd = click.option("--cwd", metavar="DIR", help="Where its tasks work. Default: here.")
    budget = click.option(
        "--budget", type=float, metavar="USD", help="The total for its tasks, reviews and repairs."
    )
    return cwd(budget(start_options(command)))


@plan.command()
@click.argument("goal", nargs=-1, required=True)
@_plan_options
@click.option("--agent", metavar="NAME", help="A named agent to be the planner.")
@image_option
def new(goal: tuple[str, ...], images: tuple[str, ...], **options: Any) -> None:
    """Start a planner for a goal, and print the plan's id."""
    text = limits.checked_text(text_from(goal), "goal")
    named = images_named_in(text, (".", absolute(options["cwd"] or "")))
    _start(NewPlan, text, images=read_images([*images, *named]), **options)


@plan.command()
@click.argument("file", type=click.Path(allow_dash=True, readable=False))
@_plan_options
def start(file: str, **options: Any) -> None:
    """Start the plan in a file, and print its id. Flags overrule the top of the file."""
    _start(StartPlan, text_at(file, "plan"), **options)


def _start(
    request: type[NewPlan | StartPlan],
    text: str,
    cwd: str | None,
    name: str | None,
    tags: tuple[str, ...],
    sandbox: bool | None,
    trust: bool,
    wait: bool,
    base: str | None,
    branch: str | None,
    machine: str | None,
    images: tuple[str, ...] = (),
    **launch: Any,
) -> None:
    task = Task(
        new_id(),
        text,
        absolute(cwd or ""),
        name,
        tags,
        Launch(**launch),
        trust=trust,
        sandbox=sandbox,
        base=base,
        branch=branch,
        machine=machine,
        images=images,
    )
    announce([task.id], client().ask(request(task)), task.cwd)
    if wait:
        sys.exit(wait_for((task.id,), quiet=True))


@plan.command()
@session_argument
def approve(session: str) -> None:
    """Start the plan that a planner has proposed."""
    say(f"Started {client().ask(ApprovePlan(session))['id']}.")


@plan.command()
@session_argument
@click.argument("file", type=click.Path(allow_dash=True, readable=False))
def edit(session: str, file: str) -> None:
    """Replace the tasks that have not begun with those in a file."""
    text, before = text_at(file, "plan"), client().ask(ShowPlan(session))
    client().ask(EditPlan(before["id"], text))
    kept = {task["name"] for task in client().ask(ShowPlan(before["id"]))["tasks"]}
    gone = ", ".join(task["name"] for task in before["tasks"] if task["name"] not in kept)
    say(f"Changed {before['id']}." + (f" It no longer has {gone}." if gone else ""))


@plan.command()
@session_argument
@click.argument("task")
def skip(session: str, task: str) -> None:
    """Go on without a task. If it has begun, it is stopped, and keeps its work."""
    say(f"{client().ask(SkipTask(session, task))['id']} goes on without {task}.")


@plan.command()
@session_argument
@click.option("--file", "as_file", is_flag=True, help="Print it as a plan file, for `plan edit`.")
@json_option
@only_prints
def show(session: str, as_file: bool, as_json: bool) -> None:
    """Print a plan's tasks, and what came of each."""
    if as_file and as_json:
        raise click.UsageError("--file does not go with --json.")
    if as_file:
        text = client().ask(ReadPlanFile(session)).removesuffix("\n")
        (say if sys.stdout.isatty() else click.echo)(text)
    elif as_json:
        say_json(client().ask(ShowPlan(session)))
    else:
        say(_described(client().ask(ShowPlan(session))))


def _described(report: PlanReportJson) -> str:
    facts = [(name, setting_as_text(value)) for name, value in report["settings"].items()]
    heading = "\n".join([f"{report['id']}  {report['status']}, {dollars(report['cost'])}", *_labelled(facts)])
    return "\n\n".join([heading, *map(_task_described, report["tasks"])])


def _task_described(task: TaskReportJson) -> str:
    heading = "  ".join(filter(None, (task["name"], task["status"], task["session"])))
    return "\n".join([heading, *(textwrap.indent(each, "  ") for each in _labelled(facts_of(task)))])


def _labelled(facts: list[tuple[str, str]]) -> list[str]:
    return [f"{label:10}" + text.strip().replace("\n", "\n" + " " * 10) for label, text in facts]
