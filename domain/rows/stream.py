"""The output of a running session that is not in its session file yet, for a live transcript."""

from attrs import Factory, define


@define
class Thought:
    """The model's thinking in one response."""

    text: str
    started: float
    # This is set once other output follows the thinking.
    ended: float | None = None


@define
class LiveTool:
    """A tool call of the current turn, with its output so far."""

    id: str
    description: str
    started: float
    # The id of the tool call that made this one, if any did.
    parent: str | None = None
    output: str = ""
    # This is None until the call ends.
    failed: bool | None = None
    ended: float | None = None


@define
class LiveOutput:
    """The thinking, text and tool calls that a session's Pi is streaming."""

    # The latest thought is kept even after it is recorded, as the file does not say how long it took.
    thought: Thought | None = None
    # The response that the thought belongs to is still coming.
    responding: bool = False
    text: str = ""
    tools: list[LiveTool] = Factory(list)
