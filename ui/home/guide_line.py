"""A line of advice above the footer of every view. The demo uses it for its lesson."""

from collections.abc import Callable

from attrs import frozen

from ..context.keymap import Keymap
from ..context.session_list import SessionList
from ..kit.lines import Line, indented, width_of, wrap
from ..kit.navigation import View


@frozen
class Sight:
    """What the user has in front of them. A guide only reads it."""

    sessions: SessionList
    view: View
    keymap: Keymap


@frozen
class Advice:
    # This is a word or a number that stands out before the text.
    label: str
    text: Line


# A guide is asked at every paint, so it must be quick.
Guide = Callable[[Sight], Advice]


def guide_lines(advice: Advice, width: int) -> list[Line]:
    """Returns the advice on one line, or on more if the screen is too narrow for that."""
    label = f" {advice.label} "
    margin = width_of(label) + 1
    text = indented(wrap(advice.text, width - margin - 1), ("", " "))
    return indented(text, ("badge", label), ("", " " * width_of(label)))
