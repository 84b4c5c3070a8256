"""Tells what was asked in a stored prompt from the instructions that were put around it for the model."""

import re
from typing import NamedTuple

# Pi stores "/skill:name words" as the skill's whole text in this element, and then the words.
_SKILL_START = re.compile(r'<skill name="([^"]+)" location="[^"]+">\n')
_SKILL_END = "\n</skill>"
# These are the first lines of the prompts in actors/team/prompts.py, which go on with a phase's instructions.
_CARD = re.compile(
    r"You hold card \d+: .*(?=\n\nFirst, clarify\.\n)|Review the work on card \d+: .*\n.*(?=\n\n<plan>\n)"
)


class Prompt(NamedTuple):
    asked: str
    preamble: str = ""
    # These say what the preamble is, as in "skill" and "deploy".
    kind: str = ""
    name: str = ""


def split_preamble(text: str) -> Prompt:
    if (skill := _SKILL_START.match(text)) and _SKILL_END in text:
        instructions, _, asked = text[skill.end() :].partition(_SKILL_END)
        return Prompt(asked.strip(), instructions.strip(), "skill", skill[1])
    if card := _CARD.match(text):
        return Prompt(card[0], text[card.end() :].strip(), "board", "instructions")
    return Prompt(text)
