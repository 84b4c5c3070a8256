"""The requests for what there is where the supervisor runs: files, Pi's set-up, agents and settings."""

from typing import TypedDict

from .request import Request


class PiSetupJson(TypedDict):
    # The description of each skill and template, by its name as it is typed after a slash.
    commands: dict[str, str]
    # The escape sequence for each of Pi's names of a colour: outside a box, and inside one.
    plain: dict[str, str]
    boxed: dict[str, str]


class AgentJson(TypedDict):
    name: str
    description: str
    source: str
    tools: list[str] | None
    model: str | None
    thinking: str | None
    read_only: bool
    denied_tools: list[str]


class AgentsJson(TypedDict):
    agents: list[AgentJson]
    # A sentence for each file that could not be used.
    problems: list[str]


class UserCommandJson(TypedDict):
    name: str
    run: str
    keys: list[str]
    terminal: bool


class BoardSettingsJson(TypedDict):
    """The part of config.toml that the board itself follows."""

    file: str
    keys: dict[str, list[str]]
    commands: list[UserCommandJson]
    # The folder of a Node pi-agent-board whose rows could be imported.
    importable_store: str | None


class ListPaths(Request[list[str]], in_passing=True):
    """Answers with the nearest 100,000 paths below a directory. A folder ends in a slash."""

    cwd: str


class DescribePi(Request[PiSetupJson | None], in_passing=True):
    """Answers with what the user's Pi has in a directory, or None if Pi won't say."""

    cwd: str
    # The terminal's default colours, each as rgb:RRRR/GGGG/BBBB, on which Pi's theme may depend.
    foreground: str | None = None
    background: str | None = None


class DescribeAgents(Request[AgentsJson], confined="reads"):
    cwd: str


class ReadBoardSettings(Request[BoardSettingsJson], confined="reads"):
    """Reads config.toml again, and refuses if that is wrong."""
