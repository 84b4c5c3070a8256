"""What has been sent back to a session's model to put right."""

from typing import Literal

from attrs import Factory, frozen

# What sent it back. A `question` is one that nobody is there to answer, and a `verdict` one that is missing.
Gate = Literal["check", "review", "landing", "question", "verdict"]


@frozen
class Repair:
    gate: Gate
    # One line on what was wrong, or the question.
    cause: str


@frozen
class Repairs:
    # The first few dozen, in order.
    past: tuple[Repair, ...] = ()
    # How often in a row each gate has turned the work back.
    tries: dict[str, int] = Factory(dict)
