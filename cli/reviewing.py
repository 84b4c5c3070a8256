"""The verbs of a review: `comment`, `discard` and `review`."""

import re
import textwrap

import click

from ..domain.errors import Code, Refusal
from ..domain.review.comments import Place
from ..domain.review.discarding import DiscardRequest
from ..domain.text import one_line, plural
from ..domain.worktree import command_to_show
from ..protocol.request import new_id
from ..protocol.review import (
    AddComment,
    AskForReview,
    CommentJson,
    Discard,
    ListComments,
    RemoveComment,
    SendComments,
)
from .arguments import json_option, session_argument, text_from
from .connection import client
from .printing import say, say_json
from .streams import only_prints

_LOCATION = re.compile(r"(.+):([0-9]{1,12})(?:-([0-9]{1,12}))?", re.S)


@click.group()
def comment() -> None:
    """Comment on lines of a session's work, and send it all as one reply."""


@comment.command()
@session_argument
@click.argument("location", metavar="PATH:LINE[-LINE]")
@click.argument("text", nargs=-1, required=True)
@json_option
def add(session: str, location: str, text: tuple[str, ...], as_json: bool) -> None:
    """Add a comment, and print its number. PATH is as `diff` shows it."""
    found = _LOCATION.fullmatch(location)
    if found is None:
        raise Refusal(f"“{one_line(location)}” names no line. Write it like app.py:10-12.", Code.INVALID)
    path, first, last = found[1], int(found[2]), int(found[3] or found[2])
    added = client().ask(AddComment(session, new_id(), path, text_from(text), first, last))
    if as_json:
        say_json(added)
    else:
        say(str(added["number"]))


@comment.command("list")
@session_argument
@click.option("--sent", is_flag=True, help="Include those that were sent last.")
@json_option
@only_prints
def list_comments(session: str, sent: bool, as_json: bool) -> None:
    """List the unsent comments, each where its lines are now."""
    comments = client().ask(ListComments(session, sent))
    if as_json:
        say_json(comments)
    elif comments:
        say("\n\n".join(map(_described, comments)))
    else:
        say("No comments.", err=True)


def _described(comment: CommentJson) -> str:
    place = Place(comment["path"], comment["line"], comment["end_line"])
    flags = {
        "removed lines": comment["removed"],
        "changed since": comment["outdated"],
        "sent": comment["sent"],
        f"by {comment['reviewer']}": bool(comment["reviewer"]),
        f"by {comment['author']}, on the pull request": bool(comment["author"]),
    }
    remarks = "".join(f" ({word})" for word, applies in flags.items() if applies)
    body = filter(None, (textwrap.indent(comment["quote"], "> ", lambda _: True), comment["text"]))
    return f"{comment['number']}  {place}{remarks}\n" + textwrap.indent("\n".join(body), "   ")


@comment.command()
@session_argument
@click.argument("number", metavar="N", type=int)
def rm(session: str, number: int) -> None:
    """Remove a comment."""
    client().ask(RemoveComment(session, number))


@comment.command()
@session_argument
@json_option
def send(session: str, as_json: bool) -> None:
    """Send the unsent comments as one reply."""
    count = client().ask(SendComments(session, new_id()))
    if as_json:
        say_json({"sent": count})
    else:
        say(f"Sent {plural(count, 'comment')}.")


@click.command()
@session_argument
@click.argument("paths", metavar="PATH...", nargs=-1)
@click.option("--undo", is_flag=True, help="Bring back what the latest discard took out.")
@json_option
def discard(session: str, paths: tuple[str, ...], undo: bool, as_json: bool) -> None:
    """Put files in a session's worktree back to its base."""
    if bool(paths) == undo:
        raise click.UsageError("Give either paths or --undo.")
    done = client().ask(Discard(session, DiscardRequest(new_id(), paths, undo=undo)))
    files = plural(len(done["paths"]), "file")
    if as_json:
        say_json(done)
    elif undo:
        say(f"Brought back the changes to {files}.")
    else:
        say(f"Discarded the changes to {files}. `{command_to_show(done['git_dir'], done['ref'])}` has them.")
        say(f"`agent-board discard {done['id']} --undo` brings them back.")
        if done["was_pushed"]:
            say("They were pushed already, and stay in the branch's history on the remote.")


@click.command()
@session_argument
def review(session: str) -> None:
    """Have another agent review a session's work now. Its findings go to the session."""
    row = client().ask(AskForReview(session, new_id()))
    say(f"{row['id']} is being reviewed. `agent-board wait {row['id']}` returns once there is a verdict.")
