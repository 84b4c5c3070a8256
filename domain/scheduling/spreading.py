"""Chooses a machine for each task that may run on any.

The choice is made as a task is started, and not as a slot comes free, so that the machines have all their
work before the hub goes away.
"""

from collections.abc import Sequence

from attrs import define

from ..machines import HERE

# The memory that a run is expected to need, for Pi and a tool.
_BYTES_PER_RUN = 512 * 1024**2


@define
class Room:
    machine: str
    slots: int
    # How many sessions it has that are queued or at work.
    busy: int
    # The bytes that are available.
    memory: int
    # False for a cluster that has yet to give a job or a pod, which may take any time.
    is_ready: bool
    can_confine: bool


def slots_for(max_running: int, running: int, memory: int) -> int:
    """Returns how many runs a machine can have at once, with this many bytes to spare for more."""
    return min(max_running, running + max(memory, 0) // _BYTES_PER_RUN)


def take_room(rooms: Sequence[Room], *, must_confine: bool, tasks: int = 1) -> str:
    """Returns the machine with most room, and counts the tasks as that one's."""
    room = min(rooms, key=lambda each: (must_confine and not each.can_confine, *_rank(each)))
    room.busy += tasks
    return room.machine


def _rank(room: Room) -> tuple[object, ...]:
    """A free slot comes first, then one that a cluster is yet to give, and then the shortest queue.

    Among equals the user's own computer comes last, as it is the one that gets closed.
    """
    is_full = room.busy >= room.slots
    return (
        is_full,
        not room.is_ready,
        (room.busy + 1) / (room.slots or 0.5),
        room.machine == HERE,
        -room.memory,
    )
