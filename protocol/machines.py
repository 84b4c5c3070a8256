"""The requests that add, reach and forget other machines, and move sessions between them."""

from datetime import datetime
from typing import TypedDict

from .request import Request
from .rows import RowJson


class MachineJson(TypedDict):
    name: str
    # How it is reached. Both are None once its table has gone from config.toml.
    ssh: str | None
    command: str | None
    env: list[str]
    files: list[str]
    connected: bool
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
    """Links to a machine, installing the board there if need be, and only then adds it to config.toml."""

    name: str
    ssh: str | None = None
    command: str | None = None
    env: tuple[str, ...] = ()
    files: tuple[str, ...] = ()


class ListMachines(Request[list[MachineJson]], confined="reads"):
    pass


class ConnectMachine(Request[ExaminedJson]):
    """Links to a machine now, and from now on in the sender's environment, with its ssh agent."""

    name: str


class StopMachine(Request[None]):
    """Ends a machine's supervisor. Its sessions resume when something is next asked of it."""

    name: str


class RemoveMachine(Request[list[str]]):
    """Forgets a machine and its rows, and answers with the replies that it never got."""

    name: str
    # Even if that leaves unlanded work there.
    force: bool = False


class Move(Request[RowJson], reach="hub"):
    """Carries a session to a machine, or `here`, with its party. It answers on their arrival."""

    session: str
    to: str


def words_for_link(machine: MachineJson) -> str:
    if machine["connected"]:
        return "connected"
    seen = machine["last_seen"] and datetime.fromisoformat(machine["last_seen"]).astimezone()
    return f"away{f' since {seen:%b %d %H:%M}' if seen else ''}: {machine['reason']}"
