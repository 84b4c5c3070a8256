"""The requests that add, reach and forget other machines, and move sessions between them."""

from datetime import datetime
from typing import TypedDict

from .request import Json, Request
from .rows import RowJson


class MachineJson(TypedDict):
    name: str
    # How it is reached, and the same in a few words. All are empty once its table has gone from config.toml.
    ssh: str | None
    command: str | None
    slurm: str | None
    kubernetes: str | None
    image: str | None
    through: str
    env: list[str]
    files: list[str]
    connected: bool
    # It is a cluster that has lent nothing at present: Slurm has no job running, or its pod was given back.
    idle: bool
    # Why it is not, and when it last was.
    reason: str | None
    last_seen: str | None
    version: str | None
    # How many rows it has that are not deleted, and how many of those are queued or at work.
    sessions: int
    running: int
    # The dollars of the daily budget that it may spend by itself.
    lease: float


class ExaminedJson(MachineJson):
    # For each thing that sessions there would lack, a sentence with the remedy.
    missing: list[str]


class AddMachine(Request[ExaminedJson]):
    """Links to a machine, installing the board there if need be, and only then adds it to config.toml.

    The fields are those of its table there. A cluster that answers is added even if it gives no job or pod.
    """

    name: str
    ssh: str | None = None
    command: str | None = None
    env: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    max_running: int | None = None
    slurm: str | None = None
    folder: str | None = None
    kubernetes: str | None = None
    namespace: str | None = None
    image: str | None = None
    secret: str | None = None


class ReadManifest(Request[Json]):
    """Answers with the objects that a machine on Kubernetes is, as `kubectl apply` takes them."""

    name: str


class ListMachines(Request[list[MachineJson]], confined="reads"):
    pass


class ConnectMachine(Request[ExaminedJson]):
    """Links to a machine now, and from now on in the sender's environment, with its ssh agent."""

    name: str


class StopMachine(Request[None]):
    """Ends a machine's supervisor. Its sessions resume when something is next asked of it."""

    name: str


class RemoveMachine(Request[list[str]]):
    """Forgets a machine and its rows. It answers with a sentence on each reply or volume left over."""

    name: str
    # Even if that leaves unlanded work there.
    force: bool = False


class Move(Request[RowJson], reach="hub"):
    """Carries a session to a machine, `here` or `any`, with its party. It answers on their arrival."""

    session: str
    to: str


def words_for_link(machine: MachineJson) -> str:
    if machine["connected"]:
        return "connected, with no job running" if machine["idle"] else "connected"
    if machine["idle"]:
        return f"idle: {machine['reason']}"
    seen = machine["last_seen"] and datetime.fromisoformat(machine["last_seen"]).astimezone()
    return f"away{f' since {seen:%b %d %H:%M}' if seen else ''}: {machine['reason']}"
