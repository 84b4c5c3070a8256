"""The verbs for work that goes by pull request: `check`, `commit` and `push`."""

import click

from ..domain.errors import Code, Refusal
from ..protocol import messages
from .common import client, json_option, say, say_json, session_argument


@click.command()
@session_argument
@json_option
def check(session: str, as_json: bool) -> None:
    """Run a session's check now, and print its output."""
    result = client().ask(messages.Check(session))
    if as_json:
        say_json(result)
    elif result["output"]:
        say(result["output"].removesuffix("\n"))
    if result["status"] == "failed":
        raise Refusal(
            f"The check failed with exit status {result['exit_status']}: {result['command']}",
            Code.CHECK_NOT_PASSED,
        )
    if not as_json:
        say(f"The check passed: {result['command']}", err=True)
