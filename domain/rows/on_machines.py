"""Makes the row that the hub shows of one that another machine has sent."""

from collections.abc import Sequence

from attrs import evolve, frozen

from ..session import commands
from ..session.state import State
from ..text import one_line
from .row import Row, StaleView, WaitView

# What is kept for a machine that is away. Anything else that is asked of it is refused.
UsersCommand = commands.Send | commands.Answer | commands.MarkRead
# What a plan passes on to its tasks is kept too, as the plan itself has taken it.
PlansCommand = commands.Stop | commands.Resume | commands.Archive | commands.Restore
KeptCommand = UsersCommand | PlansCommand


@frozen
class Kept:
    """A command that the hub has accepted for a session, and that session's machine has not taken yet."""

    command: KeptCommand
    # Why the machine has refused it for now.
    refusal: str | None = None

    @property
    def text(self) -> str | None:
        command = self.command
        if isinstance(command, commands.Answer):
            return command.value
        return command.text if isinstance(command, commands.Send) else None


def as_shown(
    row: Row, machine: str, project: str, away: StaleView | None, kept: Sequence[Kept], *, is_held: bool
) -> Row:
    """`project` is the user's own checkout of its repository.

    A row that `is_held` runs nowhere, as it is on its way or its machine was stopped.
    """
    stale = evolve(away, machine=machine) if away else row.stale
    row = evolve(row, machine=machine, project=project, stale=stale, unread=row.unread and not kept)
    texts = [one_line(each.text, 100) for each in kept if each.text is not None]
    refusals = [f"A reply is kept, as {machine} refused it: {each.refusal}" for each in kept if each.refusal]
    if texts:
        unsent, notes = (*row.unsent, *texts), (*row.notes, *dict.fromkeys(refusals))
        row = evolve(row, pending=row.pending + len(texts), kept=len(texts), unsent=unsent, notes=notes)
    has_answer = any(isinstance(each.command, commands.Answer) for each in kept)
    would_run = texts and not refusals and row.state.settled and (has_answer or not row.dialog)
    if would_run or (is_held and not row.state.settled):
        summary = f"Waiting for {machine}: {away.reason}" if away else f"On its way to {machine}"
        row = evolve(
            row, state=State.QUEUED, summary=one_line(summary), waiting=WaitView("machine", machine, None)
        )
        row = evolve(row, question=None, options=None, dialog=None, error=None, activity=None)
    return row
