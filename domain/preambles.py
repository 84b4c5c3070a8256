"""Tells what was asked in a stored prompt from the instructions that were put around it for the model."""

import re
from typing import NamedTuple

# Pi stores "/skill:name words" as the skill's whole text in this element, and then the words.
_SKILL_START = re.compile(r'<skill name="([^"]+)" location="[^"]+">\n')
_SKILL_END = "\n</skill>"
# The board's own instructions follow what is asked, in this element.
_BOARD_START, _BOARD_END = "\n\n<board-instructions>\n", "\n</board-instructions>"


class SplitPrompt(NamedTuple):
    asked: str
    preamble: str = ""
    # These say what the preamble is, as in "skill" and "deploy".
    kind: str = ""
    name: str = ""


def with_instructions(asked: str, instructions: str) -> str:
    """Returns a prompt of which a transcript shows what is asked, and folds the rest."""
    return asked + _BOARD_START + instructions + _BOARD_END


def split_preamble(text: str) -> SplitPrompt:
    if (skill := _SKILL_START.match(text)) and _SKILL_END in text:
        instructions, _, asked = text[skill.end() :].partition(_SKILL_END)
        return SplitPrompt(asked.strip(), instructions.strip(), "skill", skill[1])
    asked, start, instructions = text.partition(_BOARD_START)
    if start and instructions.endswith(_BOARD_END):
        return SplitPrompt(asked, instructions.removesuffix(_BOARD_END), "board", "instructions")
    return SplitPrompt(text)


def without_instructions(text: str) -> str:
    """Returns a prompt without what `with_instructions` has added to it."""
    split = split_preamble(text)
    return split.asked if split.kind == "board" else text
