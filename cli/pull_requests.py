"""The verbs for work that goes by pull request: `pr`, `sync`, `ci`, `push`, `commit` and `check`."""

import sys

import click

from ..domain.errors import Code, Refusal
from ..domain.text import one_line
from ..protocol.landing import Check, Commit, CommitJson, Push, PushJson
from ..protocol.pull_requests import Propose, ReadFailedChecks, SendFailedChecks, Sync, words_for_sync
from ..protocol.request import new_id
from ..protocol.transport.frames import refusal_from
from .arguments import json_option, optional_text, session_argument, sessions_argument
from .connection import client
from .printing import say, say_json
from .refusals import say_refusal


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
@click.option(
    "-m", "--message", metavar="TEXT", help="The commit's message. Default: its name and last answer."
)
@json_option
def commit(session: str, message: str | None, as_json: bool) -> None:
    """Commit what is pending in a session's worktree."""
    result = client().ask(Commit(session, optional_text(message)))
    if as_json:
        say_json(result)
    elif result["committed"]:
        _say_committed(result)
    else:
        say(f"Nothing was pending. {result['branch']} is at {result['commit'][:8]}.")


@click.command()
@session_argument
@click.option("--remote", metavar="NAME", help="Default: the remote that `git push` would use.")
@click.option("-m", "--message", metavar="TEXT", help="The message for what is pending.")
@click.option("--as-is", is_flag=True, help="Even if its commits hold more than `diff` shows.")
@json_option
def push(session: str, remote: str | None, message: str | None, as_is: bool, as_json: bool) -> None:
    """Commit what is pending, then push the session's branch alone."""
    result = client().ask(Push(session, remote, as_is, optional_text(message)))
    if as_json:
        say_json(result)
        return
    _say_pushed(result)
    if result["remote_said"]:
        say(result["remote_said"])


@click.command()
@session_argument
@click.option("--draft/--ready", default=None, help="Make it a draft, or ready for review.")
@click.option("--title", metavar="TEXT", help="Default: the session's name, or what it is.")
@click.option("--body", metavar="TEXT", help="Default: its last answer, or what it is. - is stdin.")
@click.option("-m", "--message", metavar="TEXT", help="The message for what is pending.")
@click.option("--force", is_flag=True, help="Skip the checks.")
@json_option
def pr(
    session: str,
    draft: bool | None,
    title: str | None,
    body: str | None,
    message: str | None,
    force: bool,
    as_json: bool,
) -> None:
    """Check a session's work, push it, and open or update its pull request."""
    try:
        result = client().ask(
            Propose(session, title, optional_text(body), draft, force, optional_text(message))
        )
    except Refusal as refusal:
        if as_json:
            raise
        say_refusal("", refusal)
        sys.exit(1)
    if as_json:
        say_json(result)
        return
    if result["conflicts"]:
        files = one_line(", ".join(result["conflicts"]), 600)
        say(f"The branch conflicts with {result['upstream']} in {files}.")
    how = "By itself" if result["conflicts"] else f"Together with {result['upstream']}"
    for command in result["passed"]:
        say(f"{how} it passed `{command}`.")
    _say_pushed(result)
    if request := result["pull_request"]:
        verb = "Opened" if result["opened"] else "Updated"
        say(f"{verb} #{request['number']}, into {result['upstream']}: {request['url']}")
    else:
        say(result["by_hand"] or "")


@click.command()
@sessions_argument
@json_option
def sync(sessions: tuple[str, ...], as_json: bool) -> None:
    """Merge in what others have pushed, and run the check."""
    outcomes = client().ask(Sync(tuple(dict.fromkeys(sessions))))
    if as_json:
        say_json(outcomes)
    for outcome in outcomes:
        label = f"{outcome['session']}: " if len(sessions) > 1 else ""
        if not as_json and (outcome["taken"] or not outcome["refusal"]):
            say(label + words_for_sync(outcome))
        if outcome["refusal"]:
            say_refusal(label, refusal_from(outcome["refusal"]))
    sys.exit(1 if any(outcome["refusal"] for outcome in outcomes) else 0)


@click.command()
@session_argument
@click.option("--send", is_flag=True, help="Send them to the session, which is to fix the cause.")
@click.option("--read", metavar="KEY", multiple=True, help="For a stranger's code: you have read this log.")
@json_option
def ci(session: str, send: bool, read: tuple[str, ...], as_json: bool) -> None:
    """Print the logs of the failed checks of a session's pull request."""
    if send:
        names = client().ask(SendFailedChecks(session, new_id(), read))
        if as_json:
            say_json({"sent": names})
        else:
            say(f"Sent the log of {', '.join(names)}.")
    elif as_json:
        say_json(client().ask(ReadFailedChecks(session)))
    elif failures := client().ask(ReadFailedChecks(session)):
        say("\n\n".join(f"== {each['name']} ({each['key']})\n{each['log']}" for each in failures))
    else:
        say("No check has failed on its newest commit.", err=True)


def _say_pushed(result: PushJson) -> None:
    if result["committed"]:
        _say_committed(result)
    if result["folded"]:
        say("Its unpushed commits were folded into one, as they held something that `diff` does not show.")
    if result["pushed"]:
        say(f"Pushed {result['branch']} to {result['remote']}.")
    else:
        say(f"{result['branch']} on {result['remote']} is up to date.")


def _say_committed(result: CommitJson) -> None:
    say(f"Committed {result['commit'][:8]} on {result['branch']}.")
    for path in result["files"]:
        say(f"  {one_line(path, 4096)}")
