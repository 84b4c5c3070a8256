"""Tells whether the machine is short of memory, or the control group that the supervisor runs in."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

# Memory is short once less than this share of it is available, unless that is still this many bytes.
_SHARE, _ENOUGH = 0.1, 2 * 1024**3
# Seconds between two looks while work waits, as the system gives no word when memory is freed.
LOOK_INTERVAL = 1.0
_GROUPS = Path("/sys/fs/cgroup")
# In versions 2 and 1 of control groups: the files with the limit and the use, and the line of memory.stat
# with the cached files that the kernel would drop first.
_NAMES = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def is_short() -> bool:
    return to_spare() < 0


def to_spare() -> int:
    """Returns how many more bytes can be used before memory is short."""
    machine = psutil.virtual_memory()
    rooms = [(machine.available, machine.total), *_rooms_in_groups(machine.total)]
    return min(available - int(min(total * _SHARE, _ENOUGH)) for available, total in rooms)


def _rooms_in_groups(machines_total: int) -> Iterator[tuple[int, int]]:
    """Yields what is available and the limit, for each group that has one, as a container does."""
    for group, (limit_file, use_file, droppable) in _own_groups():
        # No limit is "max", or else a huge number.
        with suppress(OSError, ValueError, KeyError):
            if (limit := int((group / limit_file).read_text())) < machines_total:
                counts = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                yield limit - int((group / use_file).read_text()) + int(counts[droppable]), limit


@cache
def _own_groups() -> list[tuple[Path, tuple[str, str, str]]]:
    groups = []
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers in ("", "memory"):
                own = Path(path.lstrip("/"))
                groups += [_GROUPS / controllers / each for each in (own, *own.parents)]
    return [(group, names) for group in groups for names in _NAMES if (group / names[0]).exists()]
