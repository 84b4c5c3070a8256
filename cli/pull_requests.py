"""The verbs for work that goes by pull request: `check`, `commit` and `push`."""

import click

from ..domain.errors import Code, Refusal
from ..domain.text import one_line
from ..protocol.landing import Check, Commit, CommitJson, Push
from .arguments import json_option, session_argument, text_from
from .connection import client
from .printing import say, say_json


@click.command()
@session_argument
@json_option
def check(session: str, as_json: bool) -> None:
    """Run a session's check now, and print its output."""
    result = client().ask(Check(session))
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


@click.command()
@session_argument
@click.option("-m", "--message", metavar="TEXT", help="The commit's message. Default: the session's name.")
@json_option
def commit(session: str, message: str | None, as_json: bool) -> None:
    """Commit what is pending in a session's worktree."""
    result = client().ask(Commit(session, None if message is None else text_from((message,))))
    if as_json:
        say_json(result)
    elif result["committed"]:
        _say_committed(result)
    else:
        say(f"Nothing was pending. {result['branch']} is at {result['commit'][:8]}.")


@click.command()
@session_argument
@click.option("--remote", metavar="NAME", help="Default: the remote that `git push` would use.")
@click.option("--as-is", is_flag=True, help="Even if its commits hold more than `diff` shows.")
@json_option
def push(session: str, remote: str | None, as_is: bool, as_json: bool) -> None:
    """Commit what is pending, then push the session's branch alone."""
    result = client().ask(Push(session, remote, as_is))
    if as_json:
        say_json(result)
        return
    if result["committed"]:
        _say_committed(result)
    if result["folded"]:
        say("Its unpushed commits were folded into one, as they held something that `diff` does not show.")
    if result["pushed"]:
        say(f"Pushed {result['branch']} to {result['remote']}.")
    else:
        say(f"{result['branch']} on {result['remote']} is up to date.")
    if result["remote_said"]:
        say(result["remote_said"])


def _say_committed(result: CommitJson) -> None:
    say(f"Committed {result['commit'][:8]} on {result['branch']}.")
    for path in result["files"]:
        say(f"  {one_line(path, 4096)}")
