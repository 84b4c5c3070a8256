"""The last line of the screen: a message if there is one, or else the keys of the view on top."""

from collections.abc import Mapping, Sequence

from ...domain.rows.row import Row
from ..context.actions import is_offered
from ..context.keymap import Keymap
from ..context.session_list import SessionList
from ..context.session_names import by_name
from ..kit.lines import Line, first_lines, indented, joined, line_width, paragraph
from ..kit.status_line import Message

_MESSAGE_STYLES = {"news": "", "warning": "warn", "error": "bad"}
_TALLEST = 5
# While several are being selected, the footer begins with these.
_SELECTING = ("toggle", "select_all", "select_none")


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


def list_hints(keymap: Keymap, context: str, rows: Sequence[Row]) -> list[tuple[str, str]]:
    """Returns the list's keys and words for these sessions, the most useful first."""
    words = {each.action: each.hint or "" for each in keymap.hinted(context) if is_offered(each, rows)}
    leading: tuple[str, ...] = _SELECTING
    if context == "list" and rows:
        (row,) = rows
        if row.mid_run:
            # Its key would only stop the session, and there is a hint for that.
            words.pop("delete", None)
        if "review" in words:
            # On such a row, both keys do the same.
            words.pop("diff", None)
        if row.plan and row.plan.tasks and not row.dialog:
            words |= {"attach": "open the plan", "reply": "add a task" if row.is_started_plan else "reply"}
            leading = ("attach",) if row.question else leading
        elif row.question and "reply" in words:
            words["reply"], leading = "answer", ("reply",)
        if row.command and "attach" in words:
            words["attach"] = "output"
    elif context == "list":
        leading = ("new",)
    in_order = sorted(words, key=lambda action: action not in leading)
    return [(keymap.first_label(context, action), words[action]) for action in in_order]


def _fitted(hints: list[tuple[str, str]], width: int, *, kept: int) -> Line:
    """Returns as many hints from the start as there is room for, and then the last `kept` in any case."""
    shown: list[Line] = [[("bold", key), ("dim", f" {word}")] for key, word in hints]
    while len(shown) > kept and line_width(joined(shown, "  ")) > width:
        del shown[-kept - 1]
    return joined(shown, "  ")
