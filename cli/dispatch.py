"""The verbs that give a session something to do: `run`, `reply` and `answer`."""

import sys
from typing import Any

import click

from ..domain import limits
from ..domain.scheduling.tasks import THINKING_LEVELS, Task
from ..domain.session import commands
from ..domain.session.parts.launch import Launch
from ..protocol.messages import Dispatch, new_id
from .attempts import start_attempts
from .common import absolute, act, client, say, session_argument, text_from
from .set_up_hint import hint_at_set_up
from .waiting import wait_for


@click.command()
@click.argument("prompt", nargs=-1, required=True)
@click.option(
    "--cwd", metavar="DIR", help="Where it works. Default: here, or where the session before it did."
)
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
    worktree: bool | None,
    sandbox: bool | None,
    trust: bool,
    wait: bool,
    attach: bool,
    **launch: Any,
) -> None:
    """Start a session and print its id."""
    if attach:
        from .board import attach_to, require_terminal

        require_terminal()
    text = limits.checked_text(text_from(prompt), "prompt")
    task = Task(
        new_id(),
        text,
        absolute(cwd or ""),
        name,
        tags,
        Launch(
            tools=None if tools is None else tuple(tools.replace(",", " ").split()),
            shell=text if shell else None,
            **launch,
        ),
        worktree,
        trust,
        hosted=attach,
        after=after,
        inherit=cwd is None,
        sandbox=sandbox,
    )
    rows = [client().ask(Dispatch(task))] if models is None else start_attempts(task, models)
    for row in rows:
        say(row["id"])
    for note in dict.fromkeys(note for row in rows for note in row["notes"]):
        say(note, err=True)
    if rows[0]["worktree"]:
        hint_at_set_up(task.cwd, rows[0]["project"])
    if attach:
        attach_to(rows[0], "after_step")
    if wait:
        sys.exit(wait_for(tuple(row["id"] for row in rows), quiet=True))


@click.command()
@session_argument
@click.argument("text", nargs=-1, required=True)
@click.option("--follow-up", is_flag=True, help="Hold it until the current run has finished.")
def reply(session: str, text: tuple[str, ...], follow_up: bool) -> None:
    """Steer a running session, or revive any other."""
    row = act(session, commands.Send(new_id(), limits.checked_text(text_from(text), "reply"), follow_up))
    if row["dialog"]:
        say(f"Kept for {row['id']}. It is delivered once its question is answered: {row['summary']}")
    else:
        say(f"Accepted for {row['id']}.")


@click.command()
@session_argument
@click.argument("value", nargs=-1, required=True)
def answer(session: str, value: tuple[str, ...]) -> None:
    """Answer a session's open question. A number picks an option."""
    say(f"Answered {act(session, commands.Answer(new_id(), text_from(value)))['id']}.")
