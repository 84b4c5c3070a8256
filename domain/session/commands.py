"""What a person can ask of one session. These cross the socket as they are."""

from attrs import frozen


@frozen
class Send:
    # Chosen by the sender, who can then repeat the request safely.
    key: str
    text: str
    follow_up: bool = False


@frozen
class Answer:
    key: str
    value: str
    # The dialog that the person was looking at, if they were.
    dialog: str | None = None


@frozen
class Stop:
    pass


@frozen
class Resume:
    pass


@frozen
class MarkDone:
    pass


@frozen
class MarkRead:
    pass


@frozen
class Rename:
    name: str


@frozen
class Pin:
    pinned: bool


@frozen
class Archive:
    pass


@frozen
class Restore:
    pass


@frozen
class Merge:
    """Unlike the others, this goes to the actor of the session's repository."""

    squash: bool = False
    force: bool = False
    resolve: bool = False
    # With a key, the sender can repeat the request and get the same answer.
    key: str | None = None


Command = Send | Answer | Stop | Resume | MarkDone | MarkRead | Rename | Pin | Archive | Restore | Merge
