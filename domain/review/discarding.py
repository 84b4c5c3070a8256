"""What a person can ask to have taken out of a worktree, and what came of that."""

from attrs import frozen


@frozen
class ShownHunk:
    """One hunk of a file, in the diff between two trees that a person was looking at."""

    before: str
    after: str
    path: str
    # The line of the new file at which it starts.
    line: int


@frozen
class DiscardRequest:
    """Asks for whole files or folders to be put back to the base, for a hunk, or for an undo."""

    # The sender chooses the key, and can then repeat the request safely.
    key: str
    paths: tuple[str, ...] = ()
    hunk: ShownHunk | None = None
    # Brings back what the latest discard took out.
    undo: bool = False


@frozen
class Discarded:
    """The files that a request changed, and the ref that has, or had, what was taken out of them."""

    key: str
    ref: str
    paths: tuple[str, ...]
    # A remote has commits of the session's that change one of them.
    was_pushed: bool = False


@frozen
class DiscardPlan:
    """The worktree's files before and after a request, as git trees."""

    outcome: Discarded
    before: str
    after: str
