"""Spells settings as git's config files do, and reads them as `git config --list -z` prints them."""

import re
from collections.abc import Iterable
from itertools import groupby

Setting = tuple[str, str]
# Keys that begin like this say where a checkout is and how its git folder is laid out. No other has them.
PLACE_KEYS = (
    "core.bare",
    "core.worktree",
    "core.repositoryformatversion",
    "extensions.",
    "hook.agent-board.",
)


def config_text(settings: Iterable[Setting]) -> str:
    """Returns the text of a config file with these keys and values, in order."""
    lines = []
    for start, entries in groupby(settings, lambda setting: setting[0].rpartition(".")[0]):
        section, has_subsection, subsection = start.partition(".")
        lines.append(f"[{section} {_quoted(subsection)}]\n" if has_subsection else f"[{section}]\n")
        lines += [f"\t{key.rpartition('.')[2]} = {_quoted(value)}\n" for key, value in entries]
    return "".join(lines)


def listed_settings(listing: str) -> list[Setting]:
    entries = (entry.partition("\n") for entry in listing.split("\0") if entry)
    return [(key, value if has_value else "true") for key, has_value, value in entries]


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'
