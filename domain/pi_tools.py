"""What is known about Pi's tools, and how a call is put in a line."""

from collections.abc import Mapping
from typing import Any

from .text import one_line

READ_ONLY_TOOLS = ("read", "grep", "find", "ls")
BUILT_IN_TOOLS = (*READ_ONLY_TOOLS, "bash", "edit", "write")


def describe_call(name: str, arguments: Mapping[str, Any]) -> str:
    path = arguments.get("path") or ""
    match name, arguments:
        case "bash", {"command": str(command)}:
            line = f"$ {command}"
        case "read", {"limit": int(limit)}:
            first = offset if isinstance(offset := arguments.get("offset"), int) else 1
            line = f"read {path}:{first}-{first + limit - 1}"
        case "read", {"offset": int(offset)}:
            line = f"read {path}:{offset}-"
        case "grep", {"pattern": pattern}:
            line = f"grep /{pattern}/ in {path or '.'}"
        case "find", {"pattern": pattern}:
            line = f"find {pattern} in {path or '.'}"
        case _:
            subject = path or next((value for value in arguments.values() if isinstance(value, str)), "")
            line = f"{name} {subject}"
    return one_line(line, 300)
