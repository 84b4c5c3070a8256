"""A task as a client dispatches it, and how its session is to be run.

These are not attrs classes, as `run` must not spend the time to import attrs.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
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
    # Whether another agent reviews the work of each run. None leaves that to the repository.
    review: bool | None = None
    # Nobody is there to answer, so its model is to decide for itself.
    assume: bool = False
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


@dataclass(frozen=True)
class Task:
    # The dispatcher chooses the id, and can therefore repeat the request safely.
    id: str
    prompt: str
    cwd: str
    name: str | None = None
    tags: tuple[str, ...] = ()
    launch: Launch = field(default_factory=Launch)
    # Whether it gets a worktree. None leaves that to the isolation setting and to who else is there.
    worktree: bool | None = None
    # The user vouches for the project's own files.
    trust: bool = False
    # Someone is about to attach, so its first Pi should be an interactive one.
    hosted: bool = False
    # The sessions that must finish before it starts.
    after: tuple[str, ...] = ()
    # If it follows a single session, it goes on where that one worked.
    inherit: bool = True
    # Where `worktree` is None, a writer gets a worktree if it can have one. The board asks for this.
    prefer_worktree: bool = False
    # If it gets a worktree, that starts with what is uncommitted in the checkout.
    bring_changes: bool = False
    # Whether it is confined. None leaves that to the settings and to the sessions that it goes on from.
    sandbox: bool | None = None
    # The branch to start from; a name for its own, or an existing one to add to; a pull request to add to.
    base: str | None = None
    branch: str | None = None
    pr: int | None = None
    # `DispatchOnce` starts no session if one ever was with this key.
    once: str | None = None
    # The name of the machine to run it on. None leaves that to the sessions that it goes on from.
    machine: str | None = None
    # Each as the base64 of its file.
    images: tuple[str, ...] = ()

    @property
    def names_branch(self) -> bool:
        return (self.base, self.branch, self.pr) != (None, None, None)
