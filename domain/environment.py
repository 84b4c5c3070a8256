"""What a process started by hand would inherit. It holds secrets: never store or log it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

# This variable is set in every process of a session, so that they can all be found again.
MARK = "AGENT_BOARD_MARK"
# Git sets these inside its hooks, where they would aim every command at one repository.
GIT_LOCATION = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
    "GIT_OBJECT_DIRECTORY",
)


# Not a class of attrs, whose import would slow every verb.
@dataclass(frozen=True, slots=True)
class Environment:
    variables: dict[str, str] = field(repr=False)
    cwd: str = "/"
    umask: int = 0o022

    def option(self, name: str) -> str | None:
        """Returns the variable `AGENT_BOARD_<name>`. Empty counts as unset."""
        return self.variables.get(f"AGENT_BOARD_{name}") or None


def without_git_location(variables: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables with which git finds its repository from the folder that it is run in."""
    return {name: value for name, value in variables.items() if name not in GIT_LOCATION}


# These are a terminal's default foreground and background, each as rgb:RRRR/GGGG/BBBB if it is known.
TerminalColours = tuple[str | None, str | None]
