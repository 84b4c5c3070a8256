"""The names of Pi's built-in tools, and how a call to a tool is described."""

from collections.abc import Mapping
from typing import Any

from .text import one_line

READ_ONLY_TOOLS = ("read", "grep", "find", "ls")
WRITING_TOOLS = ("bash", "edit", "write")
BUILT_IN_TOOLS = (*READ_ONLY_TOOLS, *WRITING_TOOLS)


def describe_call(name: str, arguments: Mapping[str, Any]) -> str:
    """Returns a tool call as one short line, such as `$ make test` or `read a.py:1-40`."""
    path = arguments.get("path") or ""
    match name, arguments:
        case "bash", {"command": str(command)}:
            line = f"$ {command}"
        case "read", {"limit": int(limit)}:
            offset = arguments.get("offset")
            first = offset if isinstance(offset, int) else 1
            line = f"read {path}:{first}-{first + limit - 1}"
        case "read", {"offset": int(offset)}:
            line = f"read {path}:{offset}-"
        case "grep", {"pattern": pattern}:
            line = f"grep /{pattern}/ in {path or '.'}"
        case "find", {"pattern": pattern}:
            line = f"find {pattern} in {path or '.'}"
        case _:
            texts = (value for value in arguments.values() if isinstance(value, str))
            subject = path or next(texts, "")
            line = f"{name} {subject}"
    return one_line(line, 300)
