"""The blocks of TCP ports that sessions are given, so that one's dev server is never taken for another's."""

from collections.abc import Set
from itertools import chain

from attrs import frozen

# This variable holds the first port of a process's block.
PORT_VARIABLE = "AGENT_BOARD_PORT"
PORT_COUNT = 10

# Blocks are given from here: above the ports that servers usually default to, and below those that Linux
# and macOS pick for outgoing connections.
USUAL_BLOCKS = range(20_000, 32_760, PORT_COUNT)
_FURTHER_BLOCKS = (*range(10_000, 20_000, PORT_COUNT), *range(32_760, 65_530, PORT_COUNT))


@frozen
class PortBlock:
    first: int
    count: int = PORT_COUNT

    @property
    def last(self) -> int:
        return self.first + self.count - 1


def block_of(port: int) -> int:
    """Returns the first port of the block that a port is in."""
    return port - port % PORT_COUNT


def next_free_block(after: int, taken: Set[int]) -> int | None:
    """Returns the first port of the next block that is not taken, or None if all are.

    Going round, instead of taking the lowest, leaves a finished session's block unused for as long as
    possible, so that it has the same ports if it is reopened.
    """
    later = (first for first in USUAL_BLOCKS if first > after)
    return next((first for first in chain(later, USUAL_BLOCKS, _FURTHER_BLOCKS) if first not in taken), None)
