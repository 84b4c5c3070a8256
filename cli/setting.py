"""The `set` verb, which changes how a session runs."""

import click

from ..domain.session import commands
from ..domain.thinking import THINKING_LEVELS
from .arguments import json_option, session_argument
from .connection import act
from .printing import say, say_json


@click.command("set")
@session_argument
@click.option("--model", help="Its model from the next request on, such as provider/id.")
@click.option(
    "--thinking", type=click.Choice(THINKING_LEVELS), metavar="LEVEL", help=", ".join(THINKING_LEVELS)
)
@click.option("--check", metavar="CMD", help="Its check. An empty one takes that away.")
@click.option("--budget", type=float, metavar="USD", help="The most that a run may cost. 0 for no limit.")
@click.option(
    "--timeout", type=float, metavar="SECONDS", help="The longest that a run may work. 0 for no limit."
)
@click.option("--tag", multiple=True, help="Add a label. Repeatable.")
@click.option("--untag", multiple=True, metavar="TAG", help="Take a label away. Repeatable.")
@click.option(
    "--fence/--no-fence", default=None, help="--no-fence lets it write wherever you can, and use sudo."
)
@json_option
def set_options(
    session: str,
    model: str | None,
    thinking: str | None,
    check: str | None,
    budget: float | None,
    timeout: float | None,
    tag: tuple[str, ...],
    untag: tuple[str, ...],
    fence: bool | None,
    as_json: bool,
) -> None:
    """Change a session's model, check, limits, tags or fence, even mid-run."""
    command = commands.Set(model, thinking, check, budget, timeout, tag, untag, fence)
    if command == commands.Set():
        raise click.UsageError("Say what to change, such as --model or --tag.")
    row = act(session, command)
    if as_json:
        say_json(row)
    else:
        say(f"Changed {row['id']}." + (f" Its model is {row['model']}." if model else ""))
