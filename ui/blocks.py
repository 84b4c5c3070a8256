"""The pieces of a transcript as lines, close to how Pi draws them."""

from ..domain.text import plural
from ..domain.tools import describe_call
from ..pi.transcript import Said, ToolCall
from . import markdown
from .lines import Line, indented, spread, wrap

TAIL = 5
_DIFF_LINES = 20
# More of one message than anyone reads on a screen; `logs` has it all.
_LONGEST = 60_000
_STATUS = {"pending": ("warn", "…"), "success": ("good", "✓"), "error": ("bad", "✗")}


def seconds(taken: float) -> str:
    return f"{taken:.1f}s" if taken < 60 else f"{int(taken // 60)}m {int(taken % 60)}s"


def _clipped(text: str) -> str:
    half = _LONGEST // 2
    return (
        text
        if len(text) <= _LONGEST
        else f"{text[:half]}\n\n… {len(text) - _LONGEST:,} characters …\n\n{text[-half:]}"
    )


def said(item: Said, width: int) -> list[Line]:
    text = _clipped(item.text)
    match item.who:
        case "user":
            return indented(wrap([("bold", text)], width - 2), ("accent", "❯ "), ("", "  "))
        case "assistant":
            return markdown.render(text, width)
    return wrap([("bad" if item.who == "error" else "dim", text)], width)


def thinking(text: str, took: float | None, width: int, *, ongoing: bool, folded: bool) -> list[Line]:
    title = "Thinking…" if ongoing else "Thought" if took is None else "Thought for"
    lines: list[Line] = [
        [("thinking", f"{'▸' if folded else '▾'} {title}{'' if took is None else f' {seconds(took)}'}")]
    ]
    return (
        lines
        if folded
        else lines + indented(wrap([("thinking", _clipped(text).strip())], width - 2), ("", "  "))
    )


def tool(call: ToolCall, width: int, *, expanded: bool, picked: bool = False) -> list[Line]:
    style, mark = _STATUS[call.status]
    took = (
        f"{seconds(call.seconds)} "
        if call.seconds is not None and (call.name == "bash" or call.seconds >= 1)
        else ""
    )
    title = describe_call(call.name, call.arguments) if call.name else str(call.arguments.get("description"))
    lines = [
        spread([("title" if picked else "bold", title)], [("dim", f" {took}"), (style, mark)], width - 2)
    ]
    if (
        expanded
        and call.name == "bash"
        and (len(title) > width - 12 or "\n" in str(call.arguments.get("command")))
    ):
        lines += wrap([("code", _clipped(str(call.arguments.get("command"))))], width - 2)
    for inner in call.nested:
        lines += tool(inner, width - 2, expanded=expanded)
    return indented(lines + _output(call, width - 2, expanded), (style, "▌ " if picked else "│ "))


def _output(call: ToolCall, width: int, expanded: bool) -> list[Line]:
    if call.diff or (call.name == "write" and call.status != "error"):
        written = str(call.arguments.get("content", ""))
        rows = _clipped(call.diff or "\n".join(f"+{line}" for line in written.splitlines())).splitlines()
        shown = rows if expanded else rows[: _DIFF_LINES if call.diff else TAIL]
        lines = [
            line
            for row in shown
            for line in wrap([({"+": "good", "-": "bad"}.get(row[:1], "dim"), row)], width)
        ]
        return lines + _more(len(rows) - len(shown), "more")
    text = call.output.rstrip()
    style = "bad" if call.status == "error" else "dim"
    if not text:
        return []
    if expanded:
        lexer = (
            markdown.lexer_for(str(call.arguments.get("path")), file=True) if call.name == "read" else None
        )
        return wrap(markdown.highlight(_clipped(text), lexer, style), width)
    # A progress bar redraws its line after a carriage return.
    rows = [
        row.rstrip("\r").rpartition("\r")[2]
        for row in text.split("\n")
        if row.strip() and not row.startswith("[Showing lines")
    ]
    if call.name in ("read", "grep", "find", "ls") and call.status == "success":
        return []
    return _more(len(rows) - TAIL, "earlier") + [[(style, row.replace("\t", "    "))] for row in rows[-TAIL:]]


def _more(count: int, which: str) -> list[Line]:
    return [[("faint", f"… {plural(count, f'{which} line')}")]] if count > 0 else []
