"""Items: the lines of a list, for each of which the same task is started."""

import re

from . import limits
from .errors import Code, Refusal

# In a task's prompt, name, command or check, this stands for its item.
ITEM = "{item}"
_VARIABLE = "AGENT_BOARD_ITEM"


def items_in(text: str) -> list[str]:
    """Returns a list's items. Refuses too few or too many."""
    items = filled_lines(text)
    check_count(len(items))
    return items


def filled_lines(text: str) -> list[str]:
    """Returns the lines that are not blank, without the spaces around them."""
    # A list that was joined from several files has a byte order mark in front of each part.
    lines = (line.strip().strip("\ufeff").strip() for line in re.split(r"[\r\n]+", text))
    return list(filter(None, lines))


def check_count(count: int) -> None:
    if not count:
        raise Refusal("The list has no items. Give one on each line.", Code.INVALID)
    if count > limits.TASKS_AT_ONCE:
        raise Refusal(
            f"At most {limits.TASKS_AT_ONCE:,} items can be started at once, and these are {count:,}. "
            "Split the list.",
            Code.TOO_LARGE,
        )


def item_used_by(command: str, item: str | None) -> str | None:
    """Returns the item if a shell command depends on it."""
    return item if ITEM in command or _VARIABLE in command else None


def with_item(command: str, item: str | None) -> tuple[str, dict[str, str]]:
    """Returns a shell command and the variables that it needs, so that the item never becomes shell code."""
    if item_used_by(command, item) is None:
        return command, {}
    assert item is not None
    return command.replace(ITEM, one_word(_VARIABLE)), {_VARIABLE: item}


def one_word(variable: str) -> str:
    """Returns the shell's expansion of a variable, spelt so that it is one word inside double quotes too."""
    return f'${{{variable}+"${variable}"}}'
