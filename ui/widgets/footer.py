"""The last line of the screen: a message if there is one, or else the keys of the view on top."""

from ..keys import Keymap
from ..status_line import Message
from .lines import Line, first_lines, indented, joined, line_width, paragraph

_MESSAGE_STYLES = {"news": "", "warning": "warn", "error": "bad"}
_TALLEST = 5


def footer(message: Message | None, keymap: Keymap, context: str, width: int) -> list[Line]:
    if message:
        lines = first_lines(paragraph(_MESSAGE_STYLES[message.kind], message.text, width - 2), _TALLEST)
    else:
        lines = [_key_hints(keymap, context, width - 2)]
    return indented(lines, ("", " "))


def _key_hints(keymap: Keymap, context: str, width: int) -> Line:
    hints: list[Line] = [[("bold", key), ("dim", f" {word}")] for key, word in keymap.hints(context)]
    # The last hint is the way out, or to the help, so it always stays.
    while len(hints) > 1 and line_width(joined(hints, "  ")) > width:
        del hints[-2]
    return joined(hints, "  ")
