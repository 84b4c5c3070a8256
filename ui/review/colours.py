"""Colours a line of code: its syntax, the words that changed in it, and what a search found."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate, groupby

from ..kit.cpu_budget import CpuBudget
from ..kit.highlighting import highlight, lexer_for_file
from ..kit.lines import Line
from .rows import CodeLine

Stretch = tuple[int, int]

# No more of one line is coloured or drawn.
LONGEST_LINE = 2000
# A run of lines is coloured together up to this length, so that a string of several lines is known for one.
_LONGEST_RUN = 60
_HIGHLIGHT_SECONDS = 0.05
_TOKEN = re.compile(r"\w+|\s+|.")
_MOST_TOKENS = 300
# Of two lines that share less than this, all would be marked, which says nothing.
_LEAST_LIKENESS = 0.4
# These are the controls, the characters that reorder text or have no width, and bytes that are not UTF-8.
_UNSEEN = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff]")


def visible(text: str) -> str:
    """Returns the text with a stand-in for each character that would be hidden, or act on the terminal."""
    return _UNSEEN.sub(_stand_in, text).expandtabs(4)


def _stand_in(found: re.Match[str]) -> str:
    code = ord(found[0])
    if code < 0x20 or code == 0x7F:
        return f"^{chr(code ^ 0x40)}"
    return f"<{code - 0xDC00:02X}>" if 0xDC80 <= code <= 0xDCFF else f"<U+{code:04X}>"


def coloured(line: CodeLine, path: str, sought: re.Pattern[str] | None) -> Line:
    text = _shown(line.text)
    if line.sign == "-":
        spans = [("bad", text)]
    elif line.sign == "+" and len(line.run) <= _LONGEST_RUN:
        spans = _highlighted(tuple(line.run), path)[line.index]
    else:
        spans = _highlighted((line.text,), path)[0]
    # Context recedes. What was added does not, its comments included.
    restyle = {"": "dim"} if line.sign == " " else {"dim": "italic"}
    spans = [(restyle.get(style, style), part) for style, part in spans]
    if line.partner is not None:
        marked = "added word" if line.sign == "+" else "removed word"
        old, new = (line.partner, line.text) if line.sign == "+" else (line.text, line.partner)
        spans = restyled(spans, changed_words(_shown(old), _shown(new))[line.sign == "+"], marked)
        # A carriage return at the end is shown only where it is what changed.
        if line.text.endswith("\r") and not line.partner.endswith("\r"):
            spans = [*spans, (marked, "^M")]
    if sought:
        spans = restyled(spans, (found.span() for found in sought.finditer(text)), "badge")
    return spans


def _shown(text: str) -> str:
    return visible(text[:LONGEST_LINE].removesuffix("\r"))


@lru_cache(maxsize=512)
def _highlighted(texts: tuple[str, ...], path: str) -> list[Line]:
    shown = list(map(_shown, texts))
    lines: list[Line] = [[]]
    spans = highlight("\n".join(shown) + "\n", lexer_for_file(path), "", CpuBudget(_HIGHLIGHT_SECONDS))
    for style, alike in groupby(spans, key=lambda span: span[0]):
        first, *rest = "".join(text for _, text in alike).split("\n")
        lines[-1].append((style, first))
        lines += [[(style, text)] for text in rest]
    # A reviewer must see the very text, whatever a lexer has made of it.
    is_faithful = ["".join(text for _, text in line) for line in lines[: len(shown)]] == shown
    return lines if is_faithful else [[("", text)] for text in shown]


@lru_cache(maxsize=256)
def changed_words(old: str, new: str) -> tuple[list[Stretch], list[Stretch]]:
    """Returns the stretches of each line that the other does not have."""
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    if max(len(before), len(after)) > _MOST_TOKENS:
        return [], []
    starts = [[0, *accumulate(map(len, tokens))] for tokens in (before, after)]
    removed, added, shared = [], [], 0
    for kind, first, end, new_first, new_end in SequenceMatcher(None, before, after, False).get_opcodes():
        stretch = starts[0][first], starts[0][end]
        if kind == "equal":
            shared += len(old[slice(*stretch)].strip())
        else:
            removed.append(stretch)
            added.append((starts[1][new_first], starts[1][new_end]))
    if shared < _LEAST_LIKENESS * min(len(old.strip()), len(new.strip())):
        return [], []
    return _joined(removed, old), _joined(added, new)


def _joined(stretches: list[Stretch], text: str) -> list[Stretch]:
    """Makes one of stretches that have only a space or a sign between them."""
    joined: list[Stretch] = []
    for start, end in filter(lambda stretch: stretch[0] < stretch[1], stretches):
        if joined and start - joined[-1][1] <= 1 and not text[start - 1].isalnum():
            start = joined.pop()[0]
        joined.append((start, end))
    return joined


def restyled(spans: Line, stretches: Iterable[Stretch], style: str) -> Line:
    """Returns the spans with some stretches of their text, which are in order, in another style."""
    length = sum(len(text) for _, text in spans)
    result: Line = []
    reached = 0
    for start, end in stretches:
        result += sliced(spans, reached, start)
        result.append((style, "".join(text for _, text in sliced(spans, start, end))))
        reached = end
    return result + sliced(spans, reached, length)


def sliced(spans: Line, start: int, end: int) -> Line:
    """Returns the spans of the characters from one offset up to another."""
    result, offset = [], 0
    for style, text in spans:
        if part := text[max(start - offset, 0) : max(end - offset, 0)]:
            result.append((style, part))
        offset += len(text)
    return result
