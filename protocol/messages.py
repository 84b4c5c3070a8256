"""What clients ask of the supervisor. docs/protocol.md describes the frames."""

import json
import os
import re
from typing import Any

import attrs
from attrs import frozen

from .. import __version__
from ..domain.environment import Environment
from ..domain.errors import Code, Refusal
from ..domain.scheduling.tasks import Task
from ..domain.session.commands import Command
from ..domain.team.record import TeamRequest

# A 4 MiB prompt of control characters grows sixfold in JSON.
MAX_FRAME = 32 * 1024 * 1024
HANDSHAKE_SECONDS = 10

Json = dict[str, Any]


@frozen
class Hello:
    """First on a connection. Sessions that it dispatches run in this environment."""

    environment: Environment


@frozen
class Dispatch:
    task: Task


@frozen
class Act:
    session: str
    command: Command


@frozen
class Purge:
    session: str
    force: bool = False


@frozen
class Show:
    session: str


@frozen
class Watch:
    """Push these sessions, or all that are not deleted, now and whenever they change."""

    sessions: tuple[str, ...] | None = None
    archived: bool = False
    cards: bool = False


@frozen
class ListModels:
    cwd: str


@frozen
class Diff:
    session: str


@frozen
class Fork:
    session: str
    id: str
    name: str | None = None
    prompt: str | None = None


@frozen
class Follow:
    """Push this session's stream too. None ends that."""

    session: str | None


@frozen
class Search:
    text: str


@frozen
class Adopt:
    id: str
    file: str
    name: str | None = None
    prompt: str | None = None
    # Its run was stopped between steps, and should go on.
    carry_on: bool = False


@frozen
class ListAdoptable:
    pass


@frozen
class Import:
    folder: str


@frozen
class Remember:
    """Keep something of the board's own, such as a draft. None forgets it."""

    key: str
    value: Any


@frozen
class Recall:
    pass


@frozen
class ListAgents:
    cwd: str


@frozen
class Teamwork:
    """For the team of the repository that `cwd` is in."""

    cwd: str
    request: TeamRequest


@frozen
class StartCard:
    cwd: str
    card: int
    id: str
    check: str | None = None
    model: str | None = None
    thinking: str | None = None
    trust: bool = False


@frozen
class Prewarm:
    """Start a Pi for a task or a reply that is being typed. With neither, let this client's spare go."""

    task: Task | None = None
    session: str | None = None


Request = (
    Hello
    | Dispatch
    | Act
    | Purge
    | Show
    | Watch
    | ListModels
    | Diff
    | Fork
    | Follow
    | Search
    | Adopt
    | ListAdoptable
    | Import
    | Remember
    | Recall
    | ListAgents
    | Teamwork
    | StartCard
    | Prewarm
)


class Lost(Exception):
    """The connection broke. What was asked may or may not have been done."""


def new_id() -> str:
    """For a session, or as the key of a reply."""
    return os.urandom(4).hex()


def tag(kind: type) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", kind.__name__).lower()


def encode(number: int, request: Request) -> str:
    # By hand, as importing cattrs would slow every verb.
    body: Json = attrs.asdict(request) | {"type": tag(type(request))}
    if isinstance(request, Act):
        body["command"]["type"] = tag(type(request.command))
    return json.dumps({"id": number, "request": body})


def refusal_fields(refusal: Refusal) -> Json:
    """Returns the fields that carry a refusal in a response."""
    return {"error": str(refusal), "code": refusal.code, "details": refusal.details}


def refusal_from(fields: Json) -> Refusal:
    """Rebuilds a refusal. A code that this version does not know, or none at all, becomes `REFUSED`."""
    code = next((known for known in Code if known == fields.get("code")), Code.REFUSED)
    return Refusal(fields["error"], code, **(fields.get("details") or {}))


def result_of(response: Json) -> Any:
    if "error" in response:
        raise refusal_from(response)
    return response["result"]


def check_version(greeting: Json) -> None:
    theirs = greeting["version"]
    if theirs == __version__:
        return
    if [*map(int, re.findall(r"\d+", theirs))] < [*map(int, re.findall(r"\d+", __version__))]:
        raise Refusal(
            f"The supervisor ({theirs}) is older than this client ({__version__}). "
            "Run `agent-board supervisor restart`; sessions carry on.",
            Code.VERSION_MISMATCH,
        )
    raise Refusal(
        f"This client ({__version__}) is older than the supervisor ({theirs}). Upgrade or reopen it.",
        Code.VERSION_MISMATCH,
    )
