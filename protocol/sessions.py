"""The requests that act on one session, or go into it."""

from typing import Literal, TypedDict

from ..domain.session.commands import Command
from .request import Request
from .rows import ChangesJson, RowJson, StateName


class PickJson(TypedDict):
    """The attempt that was kept, and its rivals that are archived."""

    id: str
    archived: list[str]


class RunJson(TypedDict):
    """A run that has ended. docs/reference/commands.md explains the fields."""

    run: int
    asked: str
    state: StateName
    began_at: str
    ended_at: str
    seconds: float
    model: str | None
    cost: float
    check: Literal["passed", "failed"] | None
    changes: ChangesJson | None
    commit: str | None
    git_dir: str | None
    error: str | None


class SurroundingsJson(TypedDict):
    """Where and with which variables a person's own program runs for a session."""

    cwd: str
    variables: dict[str, str]


class Act(Request[RowJson], confined="acts"):
    """Gives a session a command, and answers with the session as it is afterwards."""

    session: str
    command: Command


class ListRuns(Request[list[RunJson]], confined="reads"):
    """Answers with the session's runs that have ended, oldest first."""

    session: str


class FindDirectory(Request[str], confined="reads"):
    """Answers with the session's directory, once git there is in step with the repository."""

    session: str


class FindMachine(Request[str | None], confined="reads", reach="hub"):
    """Answers with the other machine that has the session's files. Its row names one even before they go."""

    session: str


class Enter(Request[SurroundingsJson], reach="hub"):
    """Does as `FindDirectory`, for a program that the sender is to run there.

    The answer has the sender's variables, with the session's virtualenv and ports. For a session on another
    machine it is refused, with that `machine` among the details.
    """

    session: str


class PickAttempt(Request[PickJson], reach="hub"):
    """Keeps this attempt, restoring it if need be, and archives its rivals."""

    session: str


class Purge(Request[None]):
    """Removes a session and its files for good."""

    session: str
    force: bool = False
