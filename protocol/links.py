"""The requests that only a hub makes, of a machine that it has a link to. They may change in any release.

Those that say so bring or take a *parcel*: a folder of files, which crosses on a channel of its own.
"""

from typing import Any, TypedDict

from .request import Json, Request

# This goes up whenever a hub and a machine from either side of a change could not work together, which
# includes any change to the fields of a stored session or of a row.
LINK = 3
# The far end of a pipe begins a line with this, after whatever a login script has printed.
MARKER = "agent-board-pipe:"
RESTART_THERE = "Upgrade agent-board there, and run `agent-board supervisor restart`"
# The script in a pod's home folder that runs its supervisor.
POD_SUPERVISOR = ".agent-board-supervisor"


class SlurmJson(TypedDict):
    """What a hub's hello says of a machine on Slurm."""

    store: str
    options: str
    idle_seconds: float


class LinkGreeting(TypedDict):
    """What a machine's supervisor says first."""

    link: int
    version: str
    # It tells this store from any other.
    identity: str
    # The folder for new replicas.
    replicas: str
    why_unconfined: str | None
    # It is on Slurm's login node, where it takes and gives sessions, and runs nothing.
    is_clerk: bool


class RoomJson(TypedDict):
    # How many runs its `max_running` and its memory allow at once, with those that are under way.
    slots: int
    # The bytes of memory that are available.
    memory: int


class AccountJson(TypedDict):
    # The ledger's lines of each spender that has changed since this was last asked on the link.
    spenders: list[Json]
    expenses: list[Json]
    total: float


class Examine(Request[list[str]], reach="link"):
    """Answers with a sentence for each thing that sessions would lack."""


class Leave(Request[None], reach="link"):
    """Ends the supervisor, and any job that it has queued."""


class MeasureRoom(Request[RoomJson], reach="link"):
    pass


class AwaitIdle(Request[None], reach="link"):
    """Answers once there has been no need of the computer for so long."""

    seconds: float


class AwaitJob(Request[str], reach="link"):
    """Has a clerk get a job for as long as this connection lasts. The link ends when that starts.

    It answers with what the job waits for, once that is other than the words which are `known`.
    """

    known: str


class HasAnything(Request[bool], reach="link"):
    """Answers whether there is any session, or any file that one has left behind."""


class Account(Request[AccountJson], reach="link"):
    """Gives the machine its lease, and the settings that hold there too."""

    ceiling: float | None
    settings: dict[str, Any]


class DescribeReplica(Request[Json], reach="link"):
    """Answers with what the replica was last given."""

    path: str


class GiveReplica(Request[None], reach="link"):
    """Brings a parcel with what the replica lacks."""

    path: str


class Arrive(Request[None], reach="link"):
    """Brings a parcel of sessions, to take over. Repeating the key does nothing."""

    key: str
    replica: str
    # Those of each session's variables that may cross, by its id.
    variables: dict[str, dict[str, str]]
    # The user's checkouts, and the hub's store and worktrees. A fence covers any that the machine shares.
    hubs_folders: tuple[str, ...]


class HasArrived(Request[bool], reach="link"):
    """Answers whether that `Arrive` took effect. If not, only another can."""

    key: str


class Depart(Request[None], reach="link"):
    """Takes a parcel with a session's party, which is then held still until `Release`. It can be repeated."""

    key: str
    session: str
    # Without this, it is refused if one of them has a run.
    may_pause: bool


class Release(Request[list[str]], reach="link"):
    """Says whether the hub has taken over the sessions of that `Depart`. If not, they go on.

    It answers with a sentence on anything that was kept of their worktrees.
    """

    key: str
    is_taken: bool


class CopySession(Request[None], reach="link"):
    """Takes a parcel with a session's record, conversation and recorded runs."""

    session: str
    # The size and the SHA-256 of as much of the conversation as the hub has.
    size: int
    digest: str
