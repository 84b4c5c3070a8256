"""The `run` verb."""

import sys
from typing import TYPE_CHECKING, Any

import click

from ..domain import limits
from ..domain.errors import Code, Refusal
from ..domain.items import items_in
from ..domain.task import Launch, Task
from ..protocol.image_files import images_named_in, read_images
from ..protocol.request import new_id, with_new_ids
from ..protocol.starting import Dispatch, DispatchEach, DispatchMany, DispatchOnce
from .arguments import absolute, image_option, text_at, text_from
from .connection import client, shown
from .printing import say
from .set_up_hint import hint_at_set_up
from .start_options import start_options
from .waiting import wait_for

if TYPE_CHECKING:
    from ..protocol.rows import RowJson


_RULES_OUT = {"--models": ("--model", "--shell", "--attach", "--each"), "--each": ("--attach",)}


@click.command()
@click.argument("prompt", nargs=-1, required=True)
@click.option(
    "--cwd", metavar="DIR", help="Where it works. Default: here, or where the session before it did."
)
@click.option("--each", metavar="FILE", help="A session for each line, which replaces {item}. - is stdin.")
@start_options
@image_option
@click.option("--models", metavar="A,B", help="An attempt on each, in a worktree; see `pick`.")
@click.option("--tools", metavar="A,B", help="Only these tools.")
@click.option("--read-only", is_flag=True, help="Only tools that change nothing.")
@click.option("--budget", type=float, metavar="USD", help="Fail a run that costs more.")
@click.option("--worktree/--no-worktree", default=None, help="Default: a worktree if the checkout is held.")
@click.option("--agent", metavar="NAME", help="A named agent; see `agents`.")
@click.option(
    "--after", metavar="ID", multiple=True, help="Start when that has finished. {previous} is its text."
)
@click.option("--pr", type=int, metavar="N", help="Work on that pull request's branch.")
@click.option("--once", metavar="KEY", help="Start nothing if a session ever had this key; print its id.")
@click.option("--delegate", is_flag=True, help="Let it hand work to child sessions.")
@click.option("--team", is_flag=True, help="Give it the repository's cards, mail and claims.")
@click.option("--shell", is_flag=True, help="PROMPT is a shell command, run with no model.")
@click.option("--attach", is_flag=True, help="Open it in Pi at once.")
def run(
    prompt: tuple[str, ...],
    cwd: str | None,
    after: tuple[str, ...],
    shell: bool,
    name: str | None,
    tags: tuple[str, ...],
    tools: str | None,
    models: str | None,
    each: str | None,
    worktree: bool | None,
    sandbox: bool | None,
    trust: bool,
    wait: bool,
    attach: bool,
    base: str | None,
    branch: str | None,
    pr: int | None,
    once: str | None,
    machine: str | None,
    images: tuple[str, ...],
    **launch: Any,
) -> None:
    """Start a session and print its id."""
    given = {
        "--each": each,
        "--models": models,
        "--model": launch["model"],
        "--shell": shell,
        "--attach": attach,
    }
    _refuse_clashes({flag for flag, value in given.items() if value not in (None, False)})
    if each == "-" and prompt == ("-",):
        raise Refusal(
            "The prompt and the list can't both be standard input. Give one otherwise.", Code.INVALID
        )
    if attach:
        from .board import attach_to, require_terminal

        require_terminal()
    text = limits.checked_text(text_from(prompt), "prompt")
    allowed = None if tools is None else tuple(tools.replace(",", " ").split())
    task = Task(
        new_id(),
        text,
        absolute(cwd or ""),
        name,
        tags,
        Launch(**launch, tools=allowed, shell=text if shell else None),
        worktree=worktree,
        trust=trust,
        hosted=attach,
        after=after,
        inherit=cwd is None,
        sandbox=sandbox,
        base=base,
        branch=branch,
        pr=pr,
        once=once,
        machine=machine,
        images=read_images([*images, *(() if shell else images_named_in(text, (".", absolute(cwd or ""))))]),
    )
    ids, first, purged = _start(task, each, models)
    announce(ids, first, task.cwd)
    if each and first and not tags:
        say(f"They share a tag: `agent-board list t:{first['tags'][0]}`.", err=True)
    if attach:
        attach_to(first or shown(ids[0]), "after_step")
    if wait and (left := tuple(each for each in ids if each not in purged)):
        sys.exit(wait_for(left, quiet=True))


def announce(ids: list[str], first: "RowJson | None", cwd: str) -> None:
    """Prints the ids of new rows, and on stderr what the user should know of how they start."""
    if ids:
        say("\n".join(ids))
    if first is None:
        return
    for note in first["notes"]:
        say(note, err=True)
    if first["waiting"] and first["waiting"]["kind"] == "machine":
        say(f"{first['summary']}. It is kept here until then.", err=True)
    elif first["waiting"] and first["waiting"]["kind"] == "cluster":
        say(f"{first['summary']}. {first['machine']} has the task.", err=True)
    elif first["error"] and not first["machine"] and not first["pid"] and first["pending"]:
        say(first["error"], err=True)
    if first["worktree"]:
        hint_at_set_up(cwd, first["project"])


def _refuse_clashes(flags: set[str]) -> None:
    for flag, ruled_out in _RULES_OUT.items():
        if flag in flags and (others := flags.intersection(ruled_out)):
            raise Refusal(f"{flag} does not go with {min(others)}. Drop one or the other.", Code.INVALID)


def _start(task: Task, each: str | None, models: str | None) -> tuple[list[str], "RowJson | None", list[str]]:
    """Returns the ids of the sessions, the first new one, and the ids of any that were purged."""
    tasks: tuple[Task, ...] = (task,)
    items = None
    if models is not None:
        from .attempts import attempts_at

        tasks = attempts_at(task, models)
    if each is not None:
        listing = text_at(each, "list")
        # A job that is repeated may well find nothing to do.
        if task.once and not listing.strip():
            return [], None, []
        items = with_new_ids(items_in(listing))
    if task.once is not None:
        answer = client().ask(DispatchOnce(tasks, items, as_rivals=models is not None))
        return answer["ids"], answer["first"], answer["purged"]
    if items is not None:
        return list(items), client().ask(DispatchEach(task, items)), []
    if models is not None:
        return [each.id for each in tasks], client().ask(DispatchMany(tasks, as_rivals=True))[0], []
    return [task.id], client().ask(Dispatch(task)), []
