"""Writes settings as git's config files spell them."""

import re
from collections.abc import Iterable


def config_text(settings: Iterable[tuple[str, str]]) -> str:
    """Returns the text of a config file with these keys and values, in order."""
    return "".join(_entry(key, value) for key, value in settings)


def _entry(key: str, value: str) -> str:
    section, *middle, name = key.split(".")
    subsection = f" {_quoted('.'.join(middle))}" if middle else ""
    return f"[{section}{subsection}]\n\t{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'
