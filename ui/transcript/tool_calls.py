"""What is inside a tool's box, close to how Pi draws each of its tools."""

import re

from ...domain.pi_tools import describe_call
from ...pi.messages import number, string
from ...pi.transcript import ToolCall
from ..kit.highlighting import highlight, lexer_for_file, lexer_for_language
from ..kit.lines import (
    LONGEST_TEXT,
    Line,
    Span,
    as_last_drawn,
    clipped,
    first_lines,
    fit,
    indented,
    left_out,
    line_width,
    short_path,
    spread,
    wrap,
)

# Until it is expanded, a box shows this many lines of each part. Pi shows as many, except of a diff.
_TAIL_LINES = 5
_HEAD_LINES = {"grep": 15, "find": 20, "ls": 20, "codemode": 5}
_OTHER_LINES = 10
_DIFF_LINES = 30
_NESTED_CALLS = 8
# A script can make any number of calls, so even an expanded box has a limit.
_MOST_NESTED_CALLS = 256
_STATUS_MARKS = {"pending": ("warn", "…"), "success": ("good", "✓"), "error": ("bad", "✗")}
_DIFF_STYLES = {"+": "added", "-": "removed"}
_DIFF_GUTTER = re.compile(r"[-+ ]\s*\d* ?")
# Pi begins a script's result with this, for the model.
_SCRIPT_HEADER = re.compile(r"Script (?:completed|failed)\nWall time [\d.]+ seconds\nOutput:\n")

# Pi ends a command's output with these, if it was cut or failed. They are no part of its tail.
_COMMAND_FOOTERS = (
    ("bad", re.compile(r"Command (?:exited with code|aborted|timed out).{0,300}")),
    ("warn", re.compile(r"\[Showing (?:lines|last) .{0,500}\]")),
)


def contents(call: ToolCall, width: int, *, expanded: bool) -> list[Line]:
    """Draws a call's title, the calls that it made, its result and its time, with a blank line between."""
    lines = _title_lines(call, width, expanded=expanded)
    if call.name == "codemode":
        script = string(call.arguments.get("code"))
        lines += _head(script, "", _OTHER_LINES, width, expanded=expanded, language="javascript")
    for part in (
        _nested(call, width, expanded=expanded),
        _result(call, width, expanded=expanded),
        _time(call),
    ):
        if part:
            lines += [[], *part]
    return lines


def shown_output(call: ToolCall) -> str:
    """Returns a call's output without what Pi puts before that of a script."""
    header = _SCRIPT_HEADER.match(call.output) if call.name == "codemode" else None
    return call.output[header.end() :].strip() if header else call.output


def duration(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 60 else f"{int(seconds // 60)}m {int(seconds % 60)}s"


def _title_lines(call: ToolCall, width: int, *, expanded: bool) -> list[Line]:
    """Draws the title, with a mark that gives the status where the tint can't be seen."""
    lines = wrap(_title(call), width - 2)
    first, *others = lines if expanded else first_lines(lines, _TAIL_LINES)
    return [spread(first, [_STATUS_MARKS[call.status]], width), *others]


def _title(call: ToolCall) -> Line:
    arguments, name = call.arguments, ("tool", call.name)
    path = short_path(string(arguments.get("path")))
    pattern, glob = string(arguments.get("pattern")), string(arguments.get("glob"))
    place = ("output", f" in {path or '.'}" + (f" ({glob})" if glob else ""))
    match call.name:
        case "bash":
            timeout = number(arguments.get("timeout"))
            limit = ("dim", f" (timeout {timeout}s)" if timeout else "")
            return [("tool", f"$ {string(arguments.get('command')).strip()}"), limit]
        case "read":
            return [name, ("accent", f" {path}"), ("warn", _range(call))]
        case "grep":
            return [name, ("accent", f" /{pattern}/"), place]
        case "find":
            return [name, ("accent", f" {pattern}"), place]
        case "edit" | "write" | "ls":
            return [name, ("accent", f" {path or '.'}")]
        case "codemode":
            return [name]
    return [name, ("dim", describe_call(call.name, arguments).removeprefix(call.name))]


def _range(call: ToolCall) -> str:
    """Returns the lines that a read asked for, as in ":10-49", or "" if it asked for the whole file."""
    match call.arguments:
        case {"offset": int(first), "limit": int(count)}:
            return f":{first}-{first + count - 1}"
        case {"limit": int(count)}:
            return f":1-{count}"
        case {"offset": int(first)}:
            return f":{first}-"
    return ""


def _time(call: ToolCall) -> list[Line]:
    if call.seconds is None or (call.name not in ("bash", "codemode") and call.seconds < 1):
        return []
    return [[("dim", f"{'Elapsed' if call.status == 'pending' else 'Took'} {duration(call.seconds)}")]]


def _nested(call: ToolCall, width: int, *, expanded: bool) -> list[Line]:
    """Draws a line for each call that this one made."""
    shown = call.nested[-(_MOST_NESTED_CALLS if expanded else _NESTED_CALLS) :]
    lines = [left_out(len(call.nested) - len(shown), "earlier call")] if len(shown) < len(call.nested) else []
    for inner in shown:
        words = inner.description or describe_call(inner.name, inner.arguments)
        name, _, subject = words.partition(" ")
        title: Line = [_STATUS_MARKS[inner.status], ("", f" {name}"), ("dim", f" {subject}".rstrip())]
        took = "" if inner.seconds is None else f" {_brief_duration(inner.seconds)}"
        lines.append([*fit(title, min(line_width(title), width - len(took))), ("faint", took)])
        below = _nested(inner, width - 2, expanded=expanded)
        if expanded and inner.status == "error":
            below += _head(inner.output, "bad", _TAIL_LINES, width - 2, expanded=False)
        lines += indented(below, ("", "  "))
    return lines


def _brief_duration(seconds: float) -> str:
    return f"{round(seconds * 1000)}ms" if seconds < 1 else duration(seconds)


def _result(call: ToolCall, width: int, *, expanded: bool) -> list[Line]:
    failed, path = call.status == "error", string(call.arguments.get("path"))
    if call.diff:
        return _diff(call.diff, width, expanded=expanded)
    if call.name == "bash":
        return _command_output(call.output, width, expanded=expanded)
    if call.name == "write" and not failed:
        content = string(call.arguments.get("content"))
        return _head(content, "output", _OTHER_LINES, width, expanded=expanded, file=path)
    if call.name == "read" and not failed:
        return _head(call.output, "output", 0, width, expanded=True, file=path) if expanded else []
    output = shown_output(call)
    style = "bad" if failed else "output"
    return _head(output, style, _HEAD_LINES.get(call.name, _OTHER_LINES), width, expanded=expanded)


def _head(
    text: str, style: str, count: int, width: int, *, expanded: bool, file: str = "", language: str = ""
) -> list[Line]:
    """Draws a text, or `count` lines from its start. It is coloured as a `file` or a `language`, if given."""
    text = text.rstrip()
    if not text:
        return []
    rows = clipped(text).split("\n")
    if not expanded:
        rows = [clipped(row, count * width) for row in rows[:count]]
    lexer = lexer_for_file(file[-200:]) if file else lexer_for_language(language) if language else None
    lines = wrap(highlight("\n".join(map(as_last_drawn, rows)), lexer, style), width)
    if expanded:
        return lines
    hidden = text.count("\n") + 1 - len(rows) + max(len(lines) - count, 0)
    return lines[:count] + ([left_out(hidden, "more line")] if hidden else [])


def _command_output(output: str, width: int, *, expanded: bool) -> list[Line]:
    footers: list[Line] = []
    for style, footer in _COMMAND_FOOTERS:
        printed, _, last = output.rpartition("\n\n")
        if footer.fullmatch(last):
            output, footers = printed, wrap([(style, last)], width) + footers
    return (_head(output, "output", 0, width, expanded=True) if expanded else _tail(output, width)) + footers


def _tail(output: str, width: int) -> list[Line]:
    """Draws the end of what a command printed."""
    text = output.strip("\n").rstrip()
    if not text:
        return []
    rows = text[-LONGEST_TEXT:].split("\n")[-_TAIL_LINES:]
    lines = wrap([("output", "\n".join(map(as_last_drawn, rows)))], width)
    hidden = text.count("\n") + 1 - len(rows) + max(len(lines) - _TAIL_LINES, 0)
    return ([left_out(hidden, "earlier line")] if hidden else []) + lines[-_TAIL_LINES:]


def _diff(diff: str, width: int, *, expanded: bool) -> list[Line]:
    rows = clipped(diff).rstrip("\n").split("\n")
    signs = " " + "".join(row[:1] or " " for row in rows) + " "
    styled: list[Line] = [[(_DIFF_STYLES.get(row[:1], "context"), row)] for row in rows]
    # Where one line gives way to one other, the words that changed stand out.
    for pair in re.finditer(r"(?<!-)-\+(?!\+)", signs):
        at = pair.start() - 1
        styled[at : at + 2] = _with_changed_words(rows[at], rows[at + 1])
    shown = styled if expanded else styled[:_DIFF_LINES]
    lines = []
    for row in shown:
        wrapped = wrap(row, width)
        lines += wrapped if expanded else first_lines(wrapped, _TAIL_LINES)
    if len(shown) < len(rows):
        lines.append(left_out(max(diff.rstrip("\n").count("\n") + 1, len(rows)) - len(shown), "more line"))
    return lines


def _with_changed_words(removed: str, added: str) -> list[Line]:
    """Draws a removed and an added line, marking what lies between their common start and common end."""
    old, new = (re.findall(r"\w+|\W", _DIFF_GUTTER.sub("", row, count=1)) for row in (removed, added))
    same_start = _common_start(old, new)
    same_end = _common_start(old[same_start:][::-1], new[same_start:][::-1])

    def drawn(row: str, words: list[str], style: str) -> list[Span]:
        start = len(row) - len("".join(words[same_start:]))
        end = len(row) - len("".join(words[len(words) - same_end :]))
        return [(style, row[:start]), (f"{style}_word", row[start:end]), (style, row[end:])]

    return [drawn(removed, old, "removed"), drawn(added, new, "added")]


def _common_start(old: list[str], new: list[str]) -> int:
    """Returns how many words two lists begin with alike."""
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(old), len(new)))
