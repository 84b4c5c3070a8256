"""Finding a text in a conversation: first in its items, and then in the lines that one is drawn as."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from ...domain.pi_tools import describe_call
from ...pi.messages import string
from ...pi.transcript import Item, Said
from ..kit.lines import LONGEST_TEXT, Line, clipped
from .pi_theme import CURRENT_MATCH, MATCH
from .tool_calls import shown_output

# Where a line was wrapped, this much may lie between two characters of a match.
_LINE_BREAK = r"(?: *+(?:[✓✗…] )?\n[ ▌↪│]*+)"
_EXCERPT_MARGIN = 30

# A place is the index of a line, and of a character in it.
Place = tuple[int, int]


class Needle:
    """A text to look for. Case is ignored, and no character is special."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._lowered = text.lower()
        words = (f"{_LINE_BREAK}?".join(map(re.escape, word)) for word in text.split())
        self._as_drawn = re.compile(f"(?:{_LINE_BREAK}| +)".join(words), re.IGNORECASE)

    def count_in(self, item: Item) -> int:
        """Returns how often an item has it. All that is in the undrawn middle of a text counts as once."""
        if isinstance(item, Said):
            # The reader looks for what they see, and Markdown's marks and line ends are not seen.
            as_read = item.text.replace("*", "").replace("`", "").replace("\n", " ")
            return max(self._count(item.text), self._count(as_read))
        return sum(map(self._count, _texts_of(item)))

    def _count(self, text: str) -> int:
        count = text.lower().count(self._lowered)
        if count and len(text) > LONGEST_TEXT:
            return max(clipped(text).lower().count(self._lowered), 1)
        return count

    def excerpt(self, item: Item) -> str:
        """Returns its first match in an item, with a few words on each side."""
        for text in _texts_of(item):
            if (at := text.lower().find(self._lowered)) >= 0:
                return text[max(at - _EXCERPT_MARGIN, 0) : at + len(self.text) + _EXCERPT_MARGIN]
        return self.text

    def places(self, lines: list[Line]) -> list[tuple[Place, Place]]:
        """Returns where each match in some lines starts and ends."""
        texts = ["".join(text for _, text in line) for line in lines]
        starts = [0, *accumulate(len(text) + 1 for text in texts)]

        def place(offset: int) -> Place:
            index = bisect_right(starts, offset) - 1
            return index, offset - starts[index]

        return [
            (place(each.start()), place(each.end())) for each in self._as_drawn.finditer("\n".join(texts))
        ]

    def marked(self, lines: list[Line], current: Place | None) -> list[Line]:
        """Returns the lines with each match marked, and the one that starts at `current` more so."""
        lines = list(lines)
        for (first, start), (last, end) in self.places(lines):
            style = CURRENT_MATCH if (first, start) == current else MATCH
            for index in range(first, last + 1):
                text = "".join(text for _, text in lines[index])
                left = start if index == first else len(text) - len(text.lstrip(" ▌↪│"))
                right = end if index == last else len(text.rstrip())
                lines[index] = _restyled(lines[index], left, right, style)
        return lines


def _texts_of(item: Item) -> Iterator[str]:
    """Yields the texts that an item shows when it is expanded."""
    if isinstance(item, Said):
        yield item.text
        return
    arguments = item.arguments
    whole = {"bash": "command", "codemode": "code"}.get(item.name)
    yield string(arguments.get(whole)) if whole else describe_call(item.name, arguments)
    for inner in item.nested:
        yield describe_call(inner.name, inner.arguments)
        yield inner.output
    was_written = item.name == "write" and item.status != "error"
    yield item.diff or (string(arguments.get("content")) if was_written else shown_output(item))


def _restyled(line: Line, start: int, end: int, new_style: str) -> Line:
    """Gives the characters from `start` to `end` another style."""
    spans: Line = []
    offset = 0
    for style, text in line:
        left, right = max(start - offset, 0), max(end - offset, 0)
        parts = ((style, text[:left]), (new_style, text[left:right]), (style, text[max(left, right) :]))
        spans += (part for part in parts if part[1])
        offset += len(text)
    return spans
