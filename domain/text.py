"""Makes untrusted text fit for a terminal, and puts counts, ages and costs into words."""

import json
import re
import time
from contextlib import suppress

_SEQUENCES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
# Controls other than tab and newline, bidi overrides, and lone surrogates.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_RULE = re.compile(r"([=!_*#─⎯-])\1{3,}")
# How Pi puts a provider's JSON: alone, or after a status, which a name for the provider may come before.
_BEFORE_JSON = re.compile(
    r"(?:(?:[\w -]{1,40}(?:: | \())*?(?P<status>\d{3})\)?:? "
    r"|Codex error: |got status: \w+\. |Provider returned error\s)?(?=[\[{])"
)
_DEEPEST_JSON = 8


def printable(text: str) -> str:
    """Returns the text without escape sequences, or control characters other than tab and newline."""
    return UNPRINTABLE.sub("", _SEQUENCES.sub("", text))


def one_line(text: str, limit: int = 200) -> str:
    """Returns the text as one printable line, cut with an ellipsis if it is over `limit` characters."""
    # Most texts are fit already, and a table has thousands.
    if len(text) <= limit and text.isprintable() and "  " not in text:
        return text.strip()
    # Slice first: the text may be megabytes long.
    line = " ".join(printable(text.lstrip()[: limit * 8]).split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def title_of(prompt: str) -> str:
    """Returns a name for a session that was given none, from the first line of its prompt."""
    line = one_line(prompt.lstrip().partition("\n")[0])
    if len(line) > 48:
        line = line[:48].rsplit(" ", 1)[0] + "…"
    return line or "untitled"


def gist(markdown: str, *, latest: bool = False) -> str:
    """Returns a text's first line of prose without markup, or with `latest` the last line so far."""
    lines = markdown[-2000:].splitlines()[::-1] if latest else markdown[:2000].splitlines()
    lines = [line.strip() for line in lines if any(map(str.isalnum, line)) and "```" not in line]
    prose = [line for line in lines if not line.startswith("#")] or lines
    if not prose:
        return ""
    without_markup = re.sub(r"^[#>*-]+\s+|\*\*|`", "", prose[0])
    return one_line(without_markup)


def last_line(output: str) -> str:
    """Returns the last line of a program's output that says something. A progress bar's redraw counts."""
    lines = map(one_line, reversed(output[-2000:].splitlines()))
    return next((line for line in lines if any(map(str.isalnum, line))), "")


def last_lines(output: str, limit: int) -> str:
    """Returns as one line the last whole lines of a program's output that fit, without rules such as ====."""
    lines = (one_line(_RULE.sub(" ", line), limit) for line in reversed(output[-8 * limit :].splitlines()))
    kept = ""
    for line in filter(None, lines):
        longer = f"{line} · {kept}" if kept else line
        if len(longer) > limit:
            break
        kept = longer
    return kept


def error_gist(error: str) -> str:
    """Returns a provider's error as its status and message, and any other error as it is.

    Providers answer a status with JSON, whose braces would fill a row before its message began.
    """
    found = _BEFORE_JSON.match(error)
    if found and (sentence := _sentence_in(error[found.end() :])):
        return f"{found['status']}: {sentence}" if found["status"] else sentence
    return error


def _sentence_in(value: object, depth: int = _DEEPEST_JSON) -> str:
    """Returns the message in a provider's JSON. Gemini and gateways put further JSON inside a string."""
    match value if depth else None:
        case str(text) if re.match(r"[\s\[]*\{", text):
            with suppress(ValueError, RecursionError):
                return _sentence_in(json.JSONDecoder().raw_decode(text.lstrip())[0], depth - 1)
        case str(text):
            return text
        case [first, *_]:
            return _sentence_in(first, depth - 1)
        case dict(fields):
            # OpenRouter's own message says only that its provider has returned the error in `raw`.
            names = ("metadata", "raw", "error", "errors", "message", "detail")
            return next(filter(None, (_sentence_in(fields.get(name), depth - 1) for name in names)), "")
    return ""


def plural(count: int, noun: str, many: str | None = None) -> str:
    """Returns a count with its noun, such as "2 files". `many` is for an irregular plural."""
    return f"{count} {noun if count == 1 else many or noun + 's'}"


def age(seconds: float) -> str:
    """Returns a duration in its largest whole unit, such as "3h", or "now" if it is under a minute."""
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{int(seconds // size)}{unit}"
    return "now"


def duration(seconds: float) -> str:
    """Returns a duration in its two largest units, such as "4m 05s"."""
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def clock_time(timestamp: float, now: float) -> str:
    """Returns a local time such as "03:10", with its date if that is more than twenty hours away."""
    is_near = abs(timestamp - now) < 20 * 3600
    return time.strftime("%H:%M" if is_near else "%b %d %H:%M", time.localtime(timestamp))


def dollars(amount: float) -> str:
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def byte_size(count: int) -> str:
    for unit, size in (("GB", 10**9), ("MB", 10**6)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count / 1000:.0f} kB"
