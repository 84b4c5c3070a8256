"""Splits an agent's Markdown file into the fields of its front matter, and its text."""

import json
import re
from collections import Counter
from typing import Any

import yaml

_FILE = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.S | re.M)
# In characters. PyYAML takes up to a second for this many.
_LONGEST = 32_000
# Values that other tools take as text though YAML does not: prose with a colon in it, and a bare star.
_UNQUOTED = re.compile(r"^(description:(?= +[^|>\s])|tools:(?= +\* *$)) +(.*?) *$", re.M | re.I)
_NAME = re.compile(r"""^name: *["']?([^"'\n#]+)""", re.M | re.I)


def split(text: str) -> tuple[dict[str, Any], str]:
    """Returns the fields and the text after them, or raises ValueError with what is wrong."""
    if not (parts := _FILE.match(text)):
        raise ValueError("it must begin with front matter between two --- lines")
    if len(parts[1]) > _LONGEST:
        raise ValueError("its front matter is over 32 KB")
    try:
        # Text that was copied from a web page has spaces which YAML does not take for any.
        fields = _parse(parts[1].replace("\N{NO-BREAK SPACE}", " "))
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        line = text.count("\n", 0, parts.start(1)) + 1 + (mark.line if mark else 0)
        raise ValueError(
            f"line {line} is not YAML ({error.problem}). Put quotes around a value that has a colon in it"
        ) from None
    except yaml.YAMLError as error:
        raise ValueError(f"its front matter is not YAML ({error})") from None
    if not isinstance(fields, dict):
        raise ValueError("its front matter must be lines of key: value")
    return fields, parts[2]


def apparent_name(text: str) -> str | None:
    """Returns the name that a file seems to give its agent, even if it can't be parsed."""
    found = _NAME.search(text, endpos=_LONGEST)
    return found[1].strip() if found else None


def _parse(front_matter: str) -> object:
    try:
        return yaml.load(front_matter, _Loader) or {}
    except yaml.MarkedYAMLError:
        quoted = _UNQUOTED.sub(
            lambda line: f"{line[1]} {json.dumps(line[2], ensure_ascii=False)}", front_matter
        )
        return yaml.load(quoted, _Loader)


class _Loader(yaml.BaseLoader):
    """Reads every value as text, or "thinking: off" would be False. Refuses a key that is given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # YAML would keep the last, and so drop the first of two restrictions.
        keys = Counter(key.value for key, _ in node.value if isinstance(key.value, str))
        if repeated := [key for key, count in keys.items() if count > 1]:
            raise ValueError(f"it has {repeated[0]} twice. Keep one")
        return super().construct_mapping(node, deep)
