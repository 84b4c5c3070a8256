"""Finds the word that is being completed, and spells what replaces it, in the way of Pi's own editor."""

import re
from typing import Literal

from attrs import frozen

from ...domain import images

# No path that is worth completing is longer, and the text before it may be very long.
_LONGEST_WORD = 300
_PATH = re.compile(r'(?:"(?P<quoted>[^"\n]*)|(?P<bare>[^\s"]*))\Z')
# An @ counts after a space or an opening bracket, so the one in an address doesn't.
_MENTION = re.compile(r"(?<![^\s(\[{<`])@" + _PATH.pattern)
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
    # It is a folder that has been completed, and so has lost its @.
    is_plain: bool = False


def word_ending(before_caret: str, *, is_task: bool, folder_at: int | None = None) -> Word | None:
    """Returns the word that the text ends in, if it is one that can be completed.

    Pi expands a command only at the very start of a prompt. A task's prompt starts after its @agent.
    `folder_at` is where a folder begins that has just been completed.
    """
    if (
        folder_at is not None
        and "/" in before_caret[folder_at:]
        and (path := _PATH.match(before_caret, folder_at))
    ):
        return _path_word(path, is_plain=True)
    agent = _LEADING_AGENT.match(before_caret) if is_task else None
    if command := _COMMAND.fullmatch(before_caret, agent.end() if agent else 0):
        return Word("/", command.start(), command[1])
    mention = _MENTION.search(before_caret, max(len(before_caret) - _LONGEST_WORD, 0))
    return _path_word(mention, is_plain=False) if mention else None


def _path_word(found: re.Match[str], *, is_plain: bool) -> Word:
    is_quoted, is_first = found["quoted"] is not None, not found.string[: found.start()].strip()
    return Word("@", found.start(), found["quoted" if is_quoted else "bare"], is_first, is_quoted, is_plain)


def spelt(path: str, *, is_first: bool) -> str:
    """Returns a path as it is written in a prompt: with no @, which Pi's tools would take as part of it.

    An image keeps its @, which has it sent along.
    """
    sign = "@" * path.lower().endswith(images.SUFFIXES)
    if re.search(r'[\s"]', path):
        escaped = path.replace('"', '\\"')
        return f'{sign}"{escaped}"'
    if sign:
        return sign + path
    # These would name an agent, or make a shell job of the task.
    return f"./{path}" if is_first and path.startswith(("@", "!")) else path


def completed(text: str, word: Word, caret: int, replacement: str, *, goes_on: bool) -> tuple[str, int]:
    """Returns the text with a word replaced, and where the caret then is.

    After a folder the word `goes_on`, so the caret stays in it. Any other word gets a space after it.
    """
    before = text[: word.start] + replacement
    after = text[caret:].removeprefix('"') if word.is_quoted else text[caret:]
    if goes_on:
        return before + after, len(before.removesuffix('"'))
    return f"{before} {after.removeprefix(' ')}", len(before) + 1
