"""The pieces of a transcript as lines, close to how Pi draws them: messages, thoughts and tool calls.

Each function returns lines in the styles of `pi_theme`.
"""

from ...domain.preambles import split_preamble
from ...pi.transcript import Item, Said, ToolCall
from ..kit import markdown
from ..kit.lines import Line, first_lines, fit, indented, paragraph
from . import tool_calls
from .pi_theme import Surface, on_surface

# Longer lines of prose are hard to read.
_WIDEST_PROSE = 120
# Until it is expanded, a notice shows this many lines.
_NOTICE_LINES = 4
_IN_A_THOUGHT = {"": "thinking", "italic": "thinking", "bold": "bold_thinking"}


def is_box(item: Item) -> bool:
    """Returns whether an item is drawn as a box that may have more to show when it is expanded."""
    if isinstance(item, ToolCall):
        return True
    return item.who == "notice" or (item.who == "user" and bool(split_preamble(item.text).preamble))


def message(item: Said, width: int, *, expanded: bool = False, picked: bool = False) -> list[Line]:
    inner_width = prose_width(width)
    match item.who:
        case "user":
            return _box("prompt", _prompt(item.text, inner_width, expanded=expanded), width, picked=picked)
        case "notice":
            return _box("notice", _notice(item.text, inner_width, expanded=expanded), width, picked=picked)
        case "assistant":
            return unboxed(markdown.render(item.text, inner_width))
    return unboxed(paragraph("bad", item.text, inner_width))


def thought(text: str, seconds: float | None, width: int, *, ongoing: bool, folded: bool) -> list[Line]:
    title = "Thinking…" if ongoing else "Thought" if seconds is None else "Thought for"
    if seconds is not None:
        title += f" {tool_calls.duration(seconds)}"
    if folded:
        return unboxed([[("thinking", f"▸ {title}")]])
    body = markdown.restyled(markdown.render(text.strip(), prose_width(width) - 2), _IN_A_THOUGHT)
    return unboxed([[("thinking", f"▾ {title}")], *indented(body, ("", "  "))])


def tool_call(call: ToolCall, width: int, *, expanded: bool, picked: bool = False) -> list[Line]:
    """Draws a call's box, which is tinted for whether it is running, has failed or is done."""
    return _box(call.status, tool_calls.contents(call, width - 2, expanded=expanded), width, picked=picked)


def unboxed(lines: list[Line]) -> list[Line]:
    return on_surface("plain", indented(lines, ("", " ")))


def prose_width(width: int) -> int:
    return min(width - 2, _WIDEST_PROSE)


def _box(surface: Surface, lines: list[Line], width: int, *, picked: bool) -> list[Line]:
    padded = indented([[], *lines, []], ("accent", "▌" if picked else " "))
    return on_surface(surface, (fit(line, width) for line in padded))


def _prompt(text: str, width: int, *, expanded: bool) -> list[Line]:
    """Draws what was asked. What Pi or the board added for the model is only named, until it is expanded."""
    prompt = split_preamble(text)
    lines = markdown.render(prompt.asked, width - 2)
    if prompt.preamble:
        lines = [*lines, [("label", f"[{prompt.kind}]"), ("dim", f" {prompt.name}")]]
    if prompt.preamble and expanded:
        lines += paragraph("dim", prompt.preamble, width - 2)
    return indented(lines or [[]], ("accent", "❯ "), ("", "  "))


def _notice(text: str, width: int, *, expanded: bool) -> list[Line]:
    body = text.removeprefix("[agent-board] ")
    label: list[Line] = [[("label", "[board]")]] if body != text else []
    lines = paragraph("", body, width)
    return label + (lines if expanded else first_lines(lines, _NOTICE_LINES))
