"""What a person can ask of one session. These cross the socket as they are."""

from attrs import frozen


@frozen
class Send:
    """Gives the session a reply. A `follow_up` waits for the run under way, instead of steering it."""

    # The sender chooses the key, and can then repeat the request safely.
    key: str
    text: str
    follow_up: bool = False
    # Each as the base64 of its file.
    images: tuple[str, ...] = ()


@frozen
class Answer:
    """Answers the session's open question."""

    key: str
    value: str
    # The dialog that the person was looking at, if they were.
    dialog: str | None = None


@frozen
class Stop:
    pass


@frozen
class Resume:
    """Carries on with a run that stopped, failed or waits for its provider, or runs a shell job again."""


@frozen
class MarkDone:
    pass


@frozen
class Reopen:
    """Takes back `MarkDone`, if the session has not run or been merged since."""


@frozen
class MarkRead:
    pass


@frozen
class Rename:
    name: str


@frozen
class Set:
    """Changes a session, running or not. What is None stays as it is."""

    model: str | None = None
    thinking: str | None = None
    # An empty check, and a budget or timeout of 0, take away the one that it has.
    check: str | None = None
    budget: float | None = None
    timeout: float | None = None
    tag: tuple[str, ...] = ()
    untag: tuple[str, ...] = ()
    fence: bool | None = None


@frozen
class Pin:
    pinned: bool


@frozen
class Archive:
    """Deletes the session in a way that `Restore` can undo."""


@frozen
class Restore:
    pass


@frozen
class Merge:
    """Queues the session's work to land. Unlike the other commands, it goes to its repository's actor."""

    squash: bool = False
    force: bool = False
    resolve: bool = False
    # With a key, the sender can repeat the request and get the same answer.
    key: str | None = None
    # The text of the commits that are made. Without it, that is the session's name.
    message: str | None = None
    # The answer comes when the landing is over. Without this it comes once the work is queued, and a writer
    # in the target checkout is waited for instead of being a reason to refuse.
    wait: bool = True


@frozen
class Unmerge:
    """Queues a commit that reverts the session's landed work. Its fields mean what those of `Merge` do."""

    force: bool = False
    key: str | None = None
    message: str | None = None
    wait: bool = True


Command = (
    Send
    | Answer
    | Stop
    | Resume
    | MarkDone
    | Reopen
    | MarkRead
    | Rename
    | Set
    | Pin
    | Archive
    | Restore
    | Merge
    | Unmerge
)
