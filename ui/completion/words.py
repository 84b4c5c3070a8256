"""Finds the word that is being completed, and spells what replaces it, in the way of Pi's own editor."""

import re
from typing import Literal

from attrs import frozen

from ...domain.scheduling.agents import split_mention

# No path that is worth completing is longer, and the text before it may be very long.
_LONGEST_WORD = 300
# An @ counts after a space or an opening bracket, so the one in an address doesn't.
_MENTION = re.compile(r"""(?<![^\s(\[{<`])@(?:"(?P<quoted>[^"\n]*)|(?P<bare>[^\s"]*))\Z""")
_COMMAND = re.compile(r"/([^\s/]*)")
_LEADING_AGENT = re.compile(r"\s*@([\w-]+)\s+")


@frozen
class Word:
    """The part of a text from an @ or a / up to the caret."""

    sign: Literal["@", "/"]
    start: int
    # This is what follows the sign and any opening quote.
    typed: str
    # Nothing but spaces comes before it.
    is_first: bool = False
    is_quoted: bool = False


def word_ending(before_caret: str, *, is_task: bool) -> Word | None:
    """Returns the word that the text ends in, if it is one that can be completed.

    Pi expands a command only at the very start of a prompt. A task's prompt starts after its @agent.
    """
    agent = _LEADING_AGENT.match(before_caret) if is_task else None
    if command := _COMMAND.fullmatch(before_caret, agent.end() if agent else 0):
        return Word("/", command.start(), command[1])
    mention = _MENTION.search(before_caret, max(len(before_caret) - _LONGEST_WORD, 0))
    if mention is None:
        return None
    is_quoted, is_first = mention["quoted"] is not None, not before_caret[: mention.start()].strip()
    return Word("@", mention.start(), mention["quoted" if is_quoted else "bare"], is_first, is_quoted)


def spelt(path: str, *, begins_task: bool) -> str:
    """Returns a path as it is written in a prompt: after an @, and in quotes if it has a space."""
    if re.search(r'[\s"]', path):
        escaped = path.replace('"', '\\"')
        return f'@"{escaped}"'
    would_name_agent = begins_task and split_mention(f"@{path} task")[0] is not None
    return f"@./{path}" if would_name_agent else f"@{path}"


def completed(text: str, word: Word, caret: int, replacement: str, *, goes_on: bool) -> tuple[str, int]:
    """Returns the text with a word replaced, and where the caret then is.

    After a folder the word `goes_on`, so the caret stays in it. Any other word gets a space after it.
    """
    before = text[: word.start] + replacement
    after = text[caret:].removeprefix('"') if word.is_quoted else text[caret:]
    if goes_on:
        return before + after, len(before.removesuffix('"'))
    return f"{before} {after.removeprefix(' ')}", len(before) + 1
