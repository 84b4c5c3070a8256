"""What keeps a session out of the user's checkout: a fence, or confinement.

See docs/reference/isolation.md.
"""

from attrs import frozen


@frozen
class Imposed:
    """The fence of the session that started this one, which holds for all that it starts."""

    # The checkouts that the starter is kept out of, and the worktree that it may change.
    checkouts: tuple[str, ...] = ()
    worktree: str | None = None


@frozen
class Fence:
    # It is wanted, and this machine can have one. None until that has been settled for the first time.
    is_on: bool | None = None
    # With this, it holds even where the session works in place.
    imposed: Imposed | None = None


@frozen
class Sandbox:
    # The confined session that started this one with a verb, and may therefore reply to it or stop it.
    started_by: str | None = None
