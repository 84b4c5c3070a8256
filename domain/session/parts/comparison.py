"""How the work in a session's worktree compares with its target branch."""

from attrs import frozen


@frozen
class Comparison:
    """What was found when the two were last compared."""

    # The files that would conflict if the work were merged now.
    conflicts: tuple[str, ...] = ()
