"""The verbs that look after sessions: `stop`, `resume`, `done`, `rename`, `pin`, `unpin`, `rm`, `restore`."""

from collections.abc import Callable, Sequence
from functools import partial

import click

from ..domain.errors import Code, Refusal
from ..domain.session import commands
from ..protocol.sessions import Purge
from .arguments import session_argument, sessions_argument
from .connection import act, client, shown
from .printing import say


def _each(sessions: tuple[str, ...], command: commands.Command, report: str) -> None:
    """Gives each session the command, and prints `report` with its {id}."""
    # A wrong id refuses the whole command, before any of it is done.
    ids = sessions if len(sessions) == 1 else [shown(session)["id"] for session in sessions]
    _despite_refusals(ids, partial(_give, command, report))


def _give(command: commands.Command, report: str, session: str) -> None:
    row = act(session, command)
    unsent = (
        f" Unsent replies kept: {row['pending']}." if row["pending"] and row["state"] == "stopped" else ""
    )
    say(report.format(id=row["id"]) + unsent)
    for note in row["notes"] if row["plan"] and isinstance(command, commands.Stop | commands.Archive) else ():
        say(note, err=True)


def _despite_refusals(ids: Sequence[str], do: Callable[[str], None]) -> None:
    """Does something for each session. Each refusal is printed, and the last is raised once all are tried."""
    refused: Refusal | None = None
    for session in ids:
        try:
            do(session)
        except Refusal as refusal:
            if refusal.code is Code.UNREACHABLE and "machine" not in refusal.details:
                raise
            if refused:
                say(f"agent-board: {refused}", err=True)
            refused = refusal
    if refused:
        raise refused


@click.command()
@sessions_argument
def stop(sessions: tuple[str, ...]) -> None:
    """End a session's run and every process that it started."""
    _each(sessions, commands.Stop(), "Stopped {id}.")


@click.command()
@sessions_argument
def resume(sessions: tuple[str, ...]) -> None:
    """Continue a stopped or failed session, or try a limited one now."""
    _each(sessions, commands.Resume(), "Resumed {id}.")


@click.command()
@sessions_argument
def done(sessions: tuple[str, ...]) -> None:
    """Mark a session done."""
    _each(sessions, commands.MarkDone(), "Marked {id} done.")


@click.command()
@session_argument
@click.argument("name", nargs=-1, required=True)
def rename(session: str, name: tuple[str, ...]) -> None:
    """Rename a session, here and in Pi."""
    _each((session,), commands.Rename(" ".join(name)), "Renamed {id}.")


@click.command()
@sessions_argument
def pin(sessions: tuple[str, ...]) -> None:
    """Keep a session at the top of the board."""
    _each(sessions, commands.Pin(True), "Pinned {id}.")


@click.command()
@sessions_argument
def unpin(sessions: tuple[str, ...]) -> None:
    """Put a pinned session back in its group."""
    _each(sessions, commands.Pin(False), "Unpinned {id}.")


@click.command()
@sessions_argument
@click.option("--purge", is_flag=True, help="Remove its files too. This can't be undone.")
@click.option("--force", is_flag=True, help="With --purge: even if unmerged work goes with them.")
def rm(sessions: tuple[str, ...], purge: bool, force: bool) -> None:
    """Stop a session and take it off the board. Its files stay."""
    if force and not purge:
        raise click.UsageError("--force only goes with --purge.")
    if not purge:
        _each(sessions, commands.Archive(), "Deleted {id}. `agent-board restore {id}` brings it back.")
        return
    _despite_refusals([shown(session)["id"] for session in sessions], partial(_purge, force=force))


def _purge(session: str, *, force: bool) -> None:
    try:
        client().ask(Purge(session, force))
    except Refusal as refusal:
        # It was there a moment ago, so another purge, or this one before a crash, has removed it.
        if refusal.code is not Code.NOT_FOUND:
            raise
    say(f"Purged {session}.")


@click.command()
@sessions_argument
def restore(sessions: tuple[str, ...]) -> None:
    """Bring a deleted session back."""
    _each(sessions, commands.Restore(), "Restored {id}.")
