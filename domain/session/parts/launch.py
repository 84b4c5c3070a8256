"""How a session is to be run, as chosen by whoever dispatched it."""

from attrs import frozen


@frozen
class Launch:
    model: str | None = None
    thinking: str | None = None
    tools: tuple[str, ...] | None = None
    read_only: bool = False
    # The most seconds of work, and the most dollars, that one run may take.
    timeout: float | None = None
    budget: float | None = None
    # A shell command that must pass before a run counts as finished.
    check: str | None = None
    # Seconds of silence after which Pi counts as hung, in place of the setting.
    stall: float | None = None
    # A command to run instead of a model, which makes the row a shell job.
    shell: str | None = None
    # The line of a list that it was started for. Its command and its check can use that.
    item: str | None = None
    # Whether it is to be fenced. None leaves that to the settings.
    fence: bool | None = None
    # A named agent, with what it adds to Pi's system prompt or puts in its place.
    agent: str | None = None
    instructions: str | None = None
    system_prompt: str | None = None
    # The tools that its agent is denied, and what Pi must not load: skills, extensions or context-files.
    denied_tools: tuple[str, ...] = ()
    withheld: tuple[str, ...] = ()
    # Which of the board's tools it has: to delegate, to ask its parent, and to work in a team.
    delegate: bool = False
    intercom: bool = False
    team: bool = False
