"""The `run` verb. It writes its task out as JSON, as the import of `Task` would delay every start."""

import sys
from typing import TYPE_CHECKING, Any

import click

from ..domain import limits
from ..domain.errors import Code, Refusal
from ..domain.task import Launch, Task
from ..domain.thinking import THINKING_LEVELS
from ..protocol.request import new_id, with_new_ids
from ..protocol.starting import Dispatch, DispatchEach
from .arguments import absolute, text_from
from .connection import client
from .item_lists import read_items
from .printing import say
from .set_up_hint import hint_at_set_up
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
@click.option("--name", help="The row's name.")
@click.option("--model", help="As for pi, such as provider/id.")
@click.option("--models", metavar="A,B", help="An attempt on each, in a worktree; see `pick`.")
@click.option(
    "--thinking", type=click.Choice(THINKING_LEVELS), metavar="LEVEL", help=", ".join(THINKING_LEVELS)
)
@click.option("--tools", metavar="A,B", help="Only these tools.")
@click.option("--read-only", is_flag=True, help="Only tools that change nothing.")
@click.option("--tag", "tags", multiple=True, help="A label to filter and group by. Repeatable.")
@click.option("--timeout", type=float, metavar="SECONDS", help="Fail a run that works for longer.")
@click.option("--budget", type=float, metavar="USD", help="Fail a run that costs more.")
@click.option("--worktree/--no-worktree", default=None, help="Default: a worktree if the checkout is held.")
@click.option("--sandbox/--no-sandbox", default=None, help="Confine it, or not, whatever the settings say.")
@click.option(
    "--fence/--no-fence", default=None, help="--no-fence lets it write wherever you can, and use sudo."
)
@click.option("--check", metavar="CMD", help="Run this when it finishes; a failure goes back to it.")
@click.option("--trust", is_flag=True, help="Use the project's set-up script and agents without asking.")
@click.option("--agent", metavar="NAME", help="A named agent; see `agents`.")
@click.option(
    "--after", metavar="ID", multiple=True, help="Start when that has finished. {previous} is its text."
)
@click.option("--delegate", is_flag=True, help="Let it hand work to child sessions.")
@click.option("--team", is_flag=True, help="Give it the repository's cards, mail and claims.")
@click.option("--shell", is_flag=True, help="PROMPT is a shell command, run with no model.")
@click.option("--wait", is_flag=True, help="Wait until it settles, and exit as `wait` does.")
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
    )
    ids, first = _start(task, each, models)
    say("\n".join(ids))
    for note in first["notes"]:
        say(note, err=True)
    if each and not tags:
        say(f"They share a tag: `agent-board list t:{first['tags'][0]}`.", err=True)
    if first["worktree"]:
        hint_at_set_up(task.cwd, first["project"])
    if attach:
        attach_to(first, "after_step")
    if wait:
        sys.exit(wait_for(tuple(ids), quiet=True))


def _refuse_clashes(flags: set[str]) -> None:
    for flag, ruled_out in _RULES_OUT.items():
        if flag in flags and (others := flags.intersection(ruled_out)):
            raise Refusal(f"{flag} does not go with {min(others)}. Drop one or the other.", Code.INVALID)


def _start(task: Task, each: str | None, models: str | None) -> tuple[list[str], "RowJson"]:
    """Returns the ids of the new sessions, and the first of them."""
    if each is not None:
        items = with_new_ids(read_items(each))
        return list(items), client().ask(DispatchEach(task, items))
    if models is not None:
        from .attempts import start_attempts

        rows = start_attempts(task, models)
        return [row["id"] for row in rows], rows[0]
    return [task.id], client().ask(Dispatch(task))
