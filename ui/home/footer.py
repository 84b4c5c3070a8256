"""The last line of the screen: a message if there is one, or else the keys of the view on top."""

from collections.abc import Mapping

from ..context.session_list import SessionList
from ..context.session_names import by_name
from ..keys import Keymap
from ..kit.lines import Line, first_lines, indented, joined, line_width, paragraph
from ..kit.status_line import Message
from .relevance import list_hints

_MESSAGE_STYLES = {"news": "", "warning": "warn", "error": "bad"}
_TALLEST = 5


def footer(
    message: Message | None,
    keymap: Keymap,
    context: str,
    sessions: SessionList,
    width: int,
    reworded: Mapping[str, str] | None = None,
) -> list[Line]:
    """`reworded` is what the view on top returns from `reworded_hints`."""
    if message:
        text = message.text if message.verbatim else by_name(message.text, sessions.names)
        lines = first_lines(paragraph(_MESSAGE_STYLES[message.kind], text, width - 2), _TALLEST)
    elif context in ("list", "select"):
        # The last two lead to all the others: the menu, and then the help or the way out.
        lines = [_fitted(list_hints(keymap, context, sessions.targets_in_any_order()), width - 2, kept=2)]
    else:
        hints = [(key, (reworded or {}).get(key, word)) for key, word in keymap.hints(context)]
        # The way out is last, except in a review, where the help follows it.
        lines = [_fitted(hints, width - 2, kept=2 if context == "diff" else 1)]
    return indented(lines, ("", " "))


def _fitted(hints: list[tuple[str, str]], width: int, *, kept: int) -> Line:
    """Returns as many hints from the start as there is room for, and then the last `kept` in any case."""
    shown: list[Line] = [[("bold", key), ("dim", f" {word}")] for key, word in hints]
    while len(shown) > kept and line_width(joined(shown, "  ")) > width:
        del shown[-kept - 1]
    return joined(shown, "  ")
