"""Reads an agent's lists of tools, and turns the names that other coding agents use into Pi's."""

import re

from ..domain.pi_tools import BUILT_IN_TOOLS

# Other names for Pi's built-in tools, as `plain` spells them.
_SYNONYMS = {
    "read": ("readfile", "readmanyfiles", "view"),
    "grep": ("searchfilecontent", "grepsearch"),
    "find": ("glob",),
    "ls": ("list", "listdirectory"),
    "bash": ("shell", "execute", "runshellcommand"),
    "edit": ("multiedit", "replace"),
    "write": ("writefile",),
}
_IN_PI = {name: tool for tool in BUILT_IN_TOOLS for name in (tool, *_SYNONYMS[tool])}
# What else does the same job, in Pi or a common package, and so is denied along with a tool.
_DELEGATING = ("Agent", "subagent", "board_delegate")
_DENIED_TOO = {
    "bash": ("powershell",),
    "webfetch": ("web_fetch", "fetch_content"),
    "websearch": ("web_search",),
    "task": _DELEGATING,
    "agent": _DELEGATING,
}


def plain(name: str) -> str:
    """Returns a name in lower case without separators, so that readOnly and read-only are the same."""
    return re.sub(r"[-_ ]", "", name.lower())


def listed(key: str, value: object) -> list[str]:
    """Returns the names in the value of a field, which is a list or one text with commas."""
    entries = [value] if isinstance(value, str) else value
    if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
        raise ValueError(f"{key} must be a list, or names with commas between them")
    text = ",".join(entries)
    if partial := re.search(r"\w* ?\([^)]*\)?", text):
        raise ValueError(f"{key} has {partial[0]}, but Pi has a tool wholly or not at all. Name it alone")
    return [name for name in re.split(r"[,;\s]+", text) if name]


def allowed_as(name: str) -> str:
    """Returns Pi's name for a tool. One that is not built in may be an extension's, and stays as it is."""
    return _IN_PI.get(plain(name), name)


def is_known(name: str) -> bool:
    """True if we can tell which of Pi's tools a name stands for."""
    return plain(name) in _IN_PI or plain(name) in _DENIED_TOO


def denied_as(name: str) -> set[str]:
    """Returns every name under which Pi may have a tool that is denied."""
    # Pi 1.0.3 takes no patterns, and an MCP server's name stands for tools that we can't list.
    if not re.fullmatch(r"[\w.-]*\w", name, re.A) or plain(name) == "all" or name.lower().startswith("mcp_"):
        raise ValueError(
            f"{name} can't be denied, as it is not one tool of Pi's. List what is allowed instead"
        )
    tool = allowed_as(name)
    in_snake_case = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", tool).lower()
    return {tool, tool.lower(), in_snake_case, *_DENIED_TOO.get(plain(tool), ())}
