"""What a running session is producing that its file does not have yet."""

from attrs import Factory, define


@define
class Thought:
    text: str
    started: float
    # Set once output follows it.
    ended: float | None = None


@define
class LiveTool:
    id: str
    description: str
    started: float
    parent: str | None = None
    output: str = ""
    failed: bool | None = None


@define
class Live:
    # The latest, even after it is recorded: the file does not say how long it took.
    thought: Thought | None = None
    # The response that the thought belongs to is still coming.
    responding: bool = False
    text: str = ""
    tools: list[LiveTool] = Factory(list)
