"""Checks the fields of a table in a file that the user writes, such as the settings or a plan."""

import difflib
from collections.abc import Callable, Mapping
from typing import Any

from .errors import Code, Refusal
from .text import one_line

# What a value must be, in words for the refusal and as a test.
Rule = tuple[str, Callable[[Any], bool]]


def one_of(*choices: str) -> Rule:
    return " or ".join(f'"{choice}"' for choice in choices), lambda value: value in choices


def check_fields(
    values: Mapping[str, Any], rules: Mapping[str, Rule], place: object, noun: str, code: Code
) -> None:
    """Refuses an unknown field or a wrong value, naming the `place` that it is in.

    `noun` is a field's name.
    """
    for key, value in values.items():
        if key not in rules:
            near = difflib.get_close_matches(key.lower()[:100], rules, 1)
            remedy = f"Did you mean {near[0]}?" if near else f"The {noun}s are {', '.join(rules)}."
            raise Refusal(f"{place}: unknown {noun} “{one_line(key)}”. {remedy}", code)
        wanted, accepts = rules[key]
        if not accepts(value):
            raise Refusal(f"{place}: {key} can't be {one_line(repr(value), 60)}. Make it {wanted}.", code)
