"""The verbs of a team: `card`, `mail`, `claim` and `release`.

When a session's tool runs one, it acts as that session and not as the user.
"""

import sys
from contextlib import suppress
from typing import Any

import click

from ..domain.errors import Code, Refusal
from ..domain.policy import ASK_SECONDS, MAIL_SECONDS
from ..domain.team.vocabulary import LANES
from ..protocol import teams as actions
from ..protocol.request import Result, new_id
from ..protocol.teams import CardJson, StartCard, TeamAction
from ..protocol.transport.address import this_environment
from .arguments import json_option, session_argument, text_from
from .connection import client, shown
from .printing import say, say_json, say_table
from .set_up_hint import hint_at_set_up
from .streams import only_prints

# The exit status of timeout(1), which `wait` gives too.
_TIMED_OUT = 124
_number = click.argument("number", metavar="N", type=int)


def _ask(
    action: TeamAction[Result], card: int | None = None, member: str | None = None, **fields: Any
) -> Result:
    return client().ask(action.request(this_environment().cwd, card, member, **fields))


def _report(card: CardJson) -> None:
    """Prints where a card stands."""
    waits = f" It awaits `card {card['awaits']}` by {card['signer']}." if card["awaits"] else ""
    say(
        f"Card {card['number']} is in {card['lane']}"
        + (f", held by {card['holder']}." if card["holder"] else ".")
        + waits
    )


@click.group()
def card() -> None:
    """Divide this repository's work into cards."""


@card.command()
@click.argument("title", nargs=-1, required=True)
def add(title: tuple[str, ...]) -> None:
    """Put a card in the backlog and print its number."""
    say(str(_ask(actions.ADD, text=text_from(title))["number"]))


@card.command("list")
@json_option
@only_prints
def list_cards(as_json: bool) -> None:
    """List the cards."""
    found = _ask(actions.CARDS)
    if as_json:
        say_json(found)
    else:
        rows = (
            (str(each["number"]), each["lane"], each["holder"] or "", each["awaits"] or "", each["title"])
            for each in found
        )
        say_table([("N", "LANE", "HOLDER", "AWAITS", "TITLE"), *rows])


@card.command()
@_number
@json_option
@only_prints
def show(number: int, as_json: bool) -> None:
    """Show a card with its plan."""
    found = _ask(actions.SHOW, number)
    if as_json:
        say_json(found)
        return
    say(found["title"])
    _report(found)
    for part in filter(None, (found["plan"], found["note"] and f"Note: {found['note']}")):
        say(f"\n{part}")


def _card_verb(action: TeamAction[CardJson], summary: str) -> None:
    """Adds the verb `card ACTION N`."""
    card.command(action.name, help=summary)(_number(lambda number: _report(_ask(action, number))))


def _card_and_session_verb(action: TeamAction[CardJson], summary: str, *, required: bool = True) -> None:
    """Adds the verb `card ACTION N ID`."""

    def run(number: int, session: str | None) -> None:
        _report(_ask(action, number, session))

    card.command(action.name, help=summary)(
        _number(click.argument("session", metavar="ID", required=required)(run))
    )


_card_and_session_verb(actions.ASSIGN, "Give a card to a session.")
_card_and_session_verb(actions.OFFER, "Reserve a card for a session to claim.")
_card_and_session_verb(actions.CLAIM, "Take a free card. A session may leave out its own ID.", required=False)
_card_verb(actions.RELEASE, "As its holder, put a card back in the backlog.")
_card_verb(actions.RECLAIM, "As the lead, take a card back to the backlog.")
_card_verb(actions.SUBMIT, "Hand in the work for review.")
_card_verb(actions.APPROVE, "Sign the recorded plan.")


@card.command()
@_number
@click.argument("text", nargs=-1)
def plan(number: int, text: tuple[str, ...]) -> None:
    """Record a plan: TEXT, or else the holder's plan file."""
    _report(_ask(actions.PLAN, number, text=text_from(text) or None))


@card.command()
@_number
@session_argument
@click.argument("note", nargs=-1)
def handoff(number: int, session: str, note: tuple[str, ...]) -> None:
    """Give a held card to another session, with its plan and a note."""
    former = _ask(actions.SHOW, number)["holder"]
    handed = _ask(actions.HANDOFF, number, session, text=text_from(note) or None)
    _report(handed)
    # The user's own Pi has no row.
    with suppress(Refusal):
        worktree = shown(former)["worktree"] if former else None
        if worktree and worktree["status"] == "ready":
            say(
                f"No file was moved. What {former} did stays in its worktree, and lands with the card only "
                f"if {handed['holder']} brings it over."
            )
    with suppress(Refusal):
        if handed["holder"] and shown(handed["holder"])["state"] == "stopped":
            say(f"It is stopped, and hears of the card when you run: agent-board resume {handed['holder']}")


@card.command()
@_number
@click.option("--force", is_flag=True, help="Even though its review did not pass.")
def review(number: int, force: bool) -> None:
    """Sign the submitted work."""
    signed = _ask(actions.REVIEW, number, force=force)
    _report(signed)
    with suppress(Refusal):
        worktree = shown(signed["holder"])["worktree"] if signed["holder"] else None
        if worktree and worktree["status"] == "ready":
            say(f"To land it: agent-board merge {signed['holder']}")


@card.command()
@_number
@click.argument("note", nargs=-1, required=True)
def reject(number: int, note: tuple[str, ...]) -> None:
    """Send a plan or the work back to its holder."""
    _report(_ask(actions.REJECT, number, text=text_from(note)))


@card.command()
@_number
@click.option("--check", metavar="CMD", help="The project's checks. Default: found by convention.")
@click.option("--model", help="As for pi.")
@click.option("--thinking", metavar="LEVEL")
@click.option("--trust", is_flag=True, help="Run the project's set-up script without asking.")
def start(number: int, **options: Any) -> None:
    """Start a session that carries a card through its phases, and print its id."""
    holder, cwd = new_id(), this_environment().cwd
    started = client().ask(StartCard(cwd, number, holder, **options))
    say(holder)
    say(
        f"Its work is checked with: {started['check']}"
        if started["check"]
        else "No checks were found; --check names them.",
        err=True,
    )
    hint_at_set_up(cwd, project=cwd)


@card.command()
@click.argument("session", metavar="ID|user")
def lead(session: str) -> None:
    """Name who signs. You always can."""
    say(_ask(actions.LEAD, member=session))


@card.command()
@click.argument("lane", type=click.Choice(LANES))
@click.argument("most", type=click.IntRange(0))
def limit(lane: str, most: int) -> None:
    """Limit the cards in a lane. 0 lifts the limit."""
    say(_ask(actions.LIMIT, most, text=lane))


@click.group()
def mail() -> None:
    """Messages between a repository's sessions."""


@mail.command()
@session_argument
@click.argument("text", nargs=-1, required=True)
def send(session: str, text: tuple[str, ...]) -> None:
    """Send mail. Unlike a reply, it wakes only a session that listens."""
    say(_ask(actions.MAIL, member=session, text=text_from(text)))


@mail.command()
@session_argument
@click.argument("text", nargs=-1, required=True)
@click.option(
    "--timeout",
    type=click.FloatRange(0, MAIL_SECONDS, min_open=True),
    metavar="SECONDS",
    help=f"Give up after this long. Default: {ASK_SECONDS}.",
)
@json_option
def ask(session: str, text: tuple[str, ...], timeout: float | None, as_json: bool) -> None:
    """Ask a session a question, and print its answer.

    Exits 124 if the time runs out, and 1 if the session can't answer.
    """
    try:
        answer = _ask(actions.ASK, member=session, text=text_from(text), timeout=timeout)
    except Refusal as refusal:
        if refusal.code is not Code.TIMED_OUT:
            raise
        say(f"agent-board: {refusal}", err=True)
        sys.exit(_TIMED_OUT)
    if as_json:
        say_json({"answer": answer})
    else:
        say(answer)


@mail.command()
@session_argument
@json_option
@only_prints
def inbox(session: str, as_json: bool) -> None:
    """Show a session's unread mail."""
    unread = _ask(actions.INBOX, member=session)
    if as_json:
        say_json(unread)
    else:
        say(
            "\n\n".join(f"From {each['from']} at {each['sent_at']}:\n{each['text']}" for each in unread)
            or "No unread mail."
        )


@mail.command()
@json_option
@only_prints
def members(as_json: bool) -> None:
    """List this repository's team."""
    found = _ask(actions.MEMBERS)
    if as_json:
        say_json(found)
    else:
        rows = (
            (m["id"], m["name"], m["state"], " ".join(map(str, m["cards"])), " ".join(m["claims"]))
            for m in found
        )
        say_table([("ID", "NAME", "STATE", "CARDS", "CLAIMS"), *rows])


@click.command()
@session_argument
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--force", is_flag=True, help="Take them from sessions that are not running.")
def claim(session: str, paths: tuple[str, ...], force: bool) -> None:
    """Keep other sessions off these repo-relative paths."""
    say(f"It holds {', '.join(_ask(actions.CLAIM_PATHS, member=session, paths=paths, force=force))}.")


@click.command()
@session_argument
@click.argument("paths", metavar="[PATH]...", nargs=-1)
def release(session: str, paths: tuple[str, ...]) -> None:
    """Free a session's path claims."""
    say(f"It holds {', '.join(_ask(actions.RELEASE_PATHS, member=session, paths=paths)) or 'nothing'}.")
