"""The options of the verbs that start something: `run`, `plan new` and `plan start`."""

from collections.abc import Callable
from typing import Any

import click

from ..domain.thinking import THINKING_LEVELS

_SHARED = (
    click.option("--name", help="The row's name."),
    click.option("--model", help="As for pi, such as provider/id."),
    click.option(
        "--thinking", type=click.Choice(THINKING_LEVELS), metavar="LEVEL", help=", ".join(THINKING_LEVELS)
    ),
    click.option("--tag", "tags", multiple=True, help="A label to filter and group by. Repeatable."),
    click.option("--timeout", type=float, metavar="SECONDS", help="Fail a run that works for longer."),
    click.option("--check", metavar="CMD", help="Run this after each run; a failure goes back to the agent."),
    click.option(
        "--review/--no-review", default=None, help="Have another agent review each run's work, or not."
    ),
    click.option(
        "--assume", is_flag=True, help="Nobody will answer: have it decide, and list what it assumed."
    ),
    click.option(
        "--sandbox/--no-sandbox", default=None, help="Confine it, or not, whatever the settings say."
    ),
    click.option(
        "--fence/--no-fence", default=None, help="--no-fence lets it write wherever you can, and use sudo."
    ),
    click.option(
        "--base", metavar="BRANCH", help="Start from that branch, here or on the remote, and land there."
    ),
    click.option("--branch", metavar="NAME", help="A name for its branch, or an existing branch to add to."),
    click.option("--on", "machine", metavar="NAME", help="Run it on that machine, or on any with room."),
    click.option("--trust", is_flag=True, help="Use the project's set-up script and agents without asking."),
    click.option("--wait", is_flag=True, help="Wait until it settles, and exit as `wait` does."),
)


def start_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_SHARED):
        command = option(command)
    return command
