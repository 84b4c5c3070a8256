"""The pieces of a transcript as lines, close to how Pi draws them: messages, thoughts and tool calls."""

from ...domain.pi_tools import READ_ONLY_TOOLS, describe_call
from ...pi.transcript import Said, ToolCall
from . import markdown
from .highlighting import highlight, lexer_for_file
from .lines import (
    LONGEST_TEXT,
    Line,
    as_last_drawn,
    clipped,
    first_lines,
    indented,
    left_out,
    paragraph,
    spread,
    wrap,
)

# Until it is expanded, a tool's box shows this many lines of its output, or of its diff.
_OUTPUT_LINES = 5
_DIFF_LINES = 20
# A tool such as a code runner can make any number of calls of its own.
_NESTED_CALLS = 50
_STATUS_MARKS = {"pending": ("warn", "…"), "success": ("good", "✓"), "error": ("bad", "✗")}
_DIFF_STYLES = {"+": "good", "-": "bad"}


def message(item: Said, width: int) -> list[Line]:
    match item.who:
        case "user":
            return indented(paragraph("bold", item.text, width - 2), ("accent", "❯ "), ("", "  "))
        case "assistant":
            return markdown.render(item.text, width)
    return paragraph("bad" if item.who == "error" else "dim", item.text, width)


def thought(text: str, seconds: float | None, width: int, *, ongoing: bool, folded: bool) -> list[Line]:
    title = "Thinking…" if ongoing else "Thought" if seconds is None else "Thought for"
    if seconds is not None:
        title += f" {_duration(seconds)}"
    if folded:
        return [[("thinking", f"▸ {title}")]]
    body = paragraph("thinking", clipped(text).strip(), width - 2)
    return [[("thinking", f"▾ {title}")], *indented(body, ("", "  "))]


def tool_call(call: ToolCall, width: int, *, expanded: bool, picked: bool = False) -> list[Line]:
    """Draws a call's box: its title, the calls that it made, and its output."""
    style, mark = _STATUS_MARKS[call.status]
    title = describe_call(call.name, call.arguments) if call.name else str(call.arguments.get("description"))
    took = ""
    if call.seconds is not None and (call.name == "bash" or call.seconds >= 1):
        took = f"{_duration(call.seconds)} "
    inner_width = width - 2
    status: Line = [("dim", f" {took}"), (style, mark)]
    lines = [spread([("title" if picked else "bold", title)], status, inner_width)]
    if expanded and call.name == "bash":
        command = str(call.arguments.get("command"))
        if len(title) > width - 12 or "\n" in command:
            lines += paragraph("code", command, inner_width)
    if len(call.nested) > _NESTED_CALLS:
        lines.append(left_out(len(call.nested) - _NESTED_CALLS, "earlier call"))
    for inner in call.nested[-_NESTED_CALLS:]:
        lines += tool_call(inner, inner_width, expanded=expanded)
    if call.diff or (call.name == "write" and call.status != "error"):
        lines += _changes(call, inner_width, expanded=expanded)
    else:
        lines += _output(call, inner_width, expanded=expanded)
    return indented(lines, (style, "▌ " if picked else "│ "))


def _duration(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 60 else f"{int(seconds // 60)}m {int(seconds % 60)}s"


def _changes(call: ToolCall, width: int, *, expanded: bool) -> list[Line]:
    """Draws what an edit changed, or what a write wrote."""
    text = call.diff or str(call.arguments.get("content", ""))
    rows = clipped(text).splitlines()
    shown = rows if expanded else rows[: _DIFF_LINES if call.diff else _OUTPUT_LINES]
    lines = []
    for row in shown:
        signed = row if call.diff else f"+{row}"
        wrapped = wrap([(_DIFF_STYLES.get(signed[:1], "dim"), signed)], width)
        lines += wrapped if expanded else first_lines(wrapped, _OUTPUT_LINES)
    if len(shown) < len(rows):
        total = text.count("\n") + (not text.endswith("\n"))
        lines.append(left_out(max(total, len(rows)) - len(shown), "more line"))
    return lines


def _output(call: ToolCall, width: int, *, expanded: bool) -> list[Line]:
    text = clipped(call.output).rstrip()
    style = "bad" if call.status == "error" else "dim"
    if not text:
        return []
    if expanded:
        lexer = lexer_for_file(str(call.arguments.get("path"))[-200:]) if call.name == "read" else None
        return wrap(highlight(text, lexer, style), width)
    if call.name in READ_ONLY_TOOLS and call.status == "success":
        return []
    rows = [row for row in text.split("\n") if row.strip() and not row.startswith("[Showing lines")]
    lines: list[Line] = [[(style, as_last_drawn(row).replace("\t", "    "))] for row in rows[-_OUTPUT_LINES:]]
    total = len(rows) if len(call.output) <= LONGEST_TEXT else call.output.rstrip().count("\n") + 1
    if total > len(lines):
        lines.insert(0, left_out(total - len(lines), "earlier line"))
    return lines
