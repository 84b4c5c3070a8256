"""The machines that a picker offers."""

from collections.abc import Sequence

from ...domain.machines import ANY, HERE
from ...protocol.machines import MachineJson, words_for_link
from ..kit.dialogs import Pick


def machine_picks(machines: Sequence[MachineJson], typed: str) -> list[Pick]:
    """Returns those whose name has the text. The value for this machine is empty."""
    others = (Pick(each["name"], each["name"], words_for_link(each)) for each in machines)
    picks = [
        Pick("", HERE, "this machine"),
        *others,
        *[Pick(ANY, ANY, "the one with most room")] * bool(machines),
    ]
    return [pick for pick in picks if typed.strip().casefold() in pick.label.casefold()]
