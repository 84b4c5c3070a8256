"""Untrusted text, made fit for a terminal."""

import json
import re
from contextlib import suppress

_SEQUENCES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
# Controls other than tab and newline, bidi overrides, and lone surrogates.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PROVIDER_ERROR = re.compile(r'(\d{3}):? \{.*?"message": ?("(?:[^"\\]|\\.)+")', re.S)


def printable(text: str) -> str:
    return _CONTROLS.sub("", _SEQUENCES.sub("", text))


def one_line(text: str, limit: int = 200) -> str:
    # Slice first: the text may be megabytes long.
    line = " ".join(printable(text.lstrip()[: limit * 8]).split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def title_of(prompt: str) -> str:
    """A name for a session that was given none."""
    line = one_line(prompt.lstrip().partition("\n")[0])
    if len(line) > 48:
        line = line[:48].rsplit(" ", 1)[0] + "…"
    return line or "untitled"


def gist(markdown: str, *, latest: bool = False) -> str:
    """The opening line of prose, or the latest one of a text that is still growing."""
    lines = markdown[-2000:].splitlines()[::-1] if latest else markdown[:2000].splitlines()
    lines = [line.strip() for line in lines if any(map(str.isalnum, line)) and "```" not in line]
    prose = [line for line in lines if not line.startswith("#")] or lines
    return one_line(re.sub(r"^[#>*-]+\s+|\*\*|`", "", prose[0])) if prose else ""


def error_gist(error: str) -> str:
    """Providers answer a status with JSON, whose braces would fill a row before its message began."""
    found = _PROVIDER_ERROR.match(error)
    with suppress(ValueError):
        return f"{found[1]}: {json.loads(found[2])}" if found else error
    return error


def plural(count: int, noun: str, many: str | None = None) -> str:
    return f"{count} {noun if count == 1 else many or noun + 's'}"


def age(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{int(seconds // size)}{unit}"
    return "now"


def dollars(amount: float) -> str:
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"
