"""The requests that find a session, look at it or act on it."""

import attrs
from attrs import frozen

from ...domain.session.commands import Command
from ..frames import Json
from ..results import (
    PickJson,
    RowJson,
    RunJson,
    SearchHitJson,
    SurroundingsJson,
)
from .base import Request, tag


@frozen
class Act(Request[RowJson]):
    """Gives a session a command, and answers with the session as it is afterwards."""

    session: str
    command: Command

    def as_json(self) -> Json:
        command = attrs.asdict(self.command) | {"type": tag(type(self.command))}
        return super().as_json() | {"command": command}


@frozen
class Show(Request[RowJson]):
    session: str


@frozen
class Search(Request[list[SearchHitJson]]):
    text: str


@frozen
class ListRuns(Request[list[RunJson]]):
    """Answers with the session's runs that have ended, oldest first."""

    session: str


@frozen
class Enter(Request[SurroundingsJson]):
    """Brings git in the session's worktree in step with the repository, for a program of the sender's.

    The answer has the sender's variables, with the session's virtualenv and ports.
    """

    session: str


@frozen
class PickAttempt(Request[PickJson]):
    """Keeps this attempt, restoring it if need be, and archives its rivals."""

    session: str


@frozen
class Purge(Request[None]):
    """Removes a session and its files for good."""

    session: str
    force: bool = False
