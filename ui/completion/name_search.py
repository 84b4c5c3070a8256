"""Searches many paths or names between one key press and the next."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, islice

# Looking for scattered letters is the slow kind of search, so it covers only this many characters.
_SCATTERED_REACH = 1_000_000


class NameSearch:
    """Finds names by a part of them, in any case. Names that match equally well keep their order."""

    def __init__(self, names: Sequence[str], separator: str) -> None:
        """What follows the last `separator` in a name counts the most: a file's own name, for example."""
        self._names = names
        self._separator = separator
        whole = [_folded(name) for name in names]
        self._whole = _Lines(whole)
        self._last_parts = _Lines([name.removesuffix(separator).rpartition(separator)[2] for name in whole])

    def find(self, typed: str, limit: int) -> list[str]:
        """Returns the names that start with the text, then those that have it, or its letters in order."""
        wanted = _folded(typed)
        literal = re.escape(wanted)
        scattered = "".join(f"[^\n{letter}]*+{letter}" for letter in map(re.escape, wanted))
        part = self._whole if self._separator in wanted else self._last_parts
        numbers = chain(
            part.matching(f"\n{literal}"),
            part.matching(literal),
            self._whole.matching(literal),
            part.matching(f"\n{scattered}", _SCATTERED_REACH),
        )
        return [self._names[number] for number in islice(_without_repeats(numbers), limit)]


class _Lines:
    """Many texts as one, each after a newline, so that a single pass of a regular expression covers all."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._text = "".join(f"\n{text}" for text in texts)
        self._starts = list(accumulate((len(text) + 1 for text in texts), initial=0))

    def matching(self, pattern: str, reach: int | None = None) -> Iterator[int]:
        """Yields the number of each text that the pattern is found in, up to `reach` characters in all."""
        compiled, position, end = re.compile(pattern), 0, min(reach or len(self._text), len(self._text))
        while position < end and (found := compiled.search(self._text, position, end)):
            following = bisect_right(self._starts, found.start())
            yield following - 1
            position = self._starts[following]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _without_repeats(numbers: Iterable[int]) -> Iterator[int]:
    seen = set()
    for number in numbers:
        if number not in seen:
            seen.add(number)
            yield number
