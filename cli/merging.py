"""The verbs that go through a landing queue: `merge` and `unmerge`."""

import sys

import click

from ..domain.errors import Refusal
from ..domain.session import commands
from ..protocol.landing import MergeMany
from ..protocol.request import new_id
from ..protocol.rows import RowJson
from ..protocol.transport.frames import refusal_from
from .arguments import json_option, optional_text, session_argument, sessions_argument
from .connection import act, client
from .printing import say, say_json
from .queue_progress import showing_progress
from .refusals import say_refusal

_message_option = click.option(
    "-m", "--message", metavar="TEXT", help="The message of the commits that it makes."
)
_force_option = click.option("--force", is_flag=True, help="Skip the checks.")
_no_wait_option = click.option(
    "--no-wait", is_flag=True, help="Return once it is queued. It then waits for a writer in your checkout."
)


@click.command()
@sessions_argument
@_message_option
@click.option("--squash", is_flag=True, help="Land each as one commit.")
@_force_option
@click.option("--resolve", is_flag=True, help="Have the session put right a conflict or a failed check.")
@_no_wait_option
@json_option
def merge(
    sessions: tuple[str, ...],
    message: str | None,
    squash: bool,
    force: bool,
    resolve: bool,
    no_wait: bool,
    as_json: bool,
) -> None:
    """Check sessions' work on the branch it came from, and land it there.

    Exits 0 once all have landed or been sent to resolve, and 1 if any was turned back.
    """
    request = commands.Merge(squash, force, resolve, new_id(), optional_text(message), wait=not no_wait)
    with showing_progress(() if no_wait else sessions):
        outcomes = client().ask(MergeMany(tuple(dict.fromkeys(sessions)), request))
    if as_json:
        say_json(outcomes)
    for outcome in outcomes:
        row = outcome["row"]
        label = f"{row['id']}: " if row and len(sessions) > 1 else ""
        if outcome["refusal"]:
            say_refusal(label, refusal_from(outcome["refusal"]))
        elif row and not as_json:
            _say_landing(label, row)
    sys.exit(1 if any(outcome["refusal"] for outcome in outcomes) else 0)


@click.command()
@session_argument
@_message_option
@_force_option
@_no_wait_option
@json_option
def unmerge(session: str, message: str | None, force: bool, no_wait: bool, as_json: bool) -> None:
    """Revert a session's landed work, and give it back to the row."""
    try:
        with showing_progress(() if no_wait else (session,)):
            row = act(session, commands.Unmerge(force, new_id(), optional_text(message), wait=not no_wait))
    except Refusal as refusal:
        say_refusal("", refusal)
        sys.exit(1)
    if as_json:
        say_json(row)
    else:
        _say_landing("", row)


def _say_landing(label: str, row: RowJson) -> None:
    reason = row["landing"] and row["landing"]["reason"]
    say(f"{label}{reason or 'It is not queued any more.'}")
