"""Decides whether a new session is confined, and refuses one that should be and can't."""

from collections.abc import Sequence

from ..errors import Code, OptionRefusal, Refusal
from ..session.parts.fence import Sandbox
from ..session.record import Session
from ..worktree import Checkout

# In the environment of a request that came from inside a confined session, this holds that session's id.
# The supervisor sets it, whatever the client sent.
ASKED_BY = "AGENT_BOARD_CONFINED_BY"


def sandbox_for(
    session: Session,
    wish: bool | None,
    *,
    by_default: bool,
    asked_by: str | None,
    origins: Sequence[Session],
) -> Sandbox | None:
    """Returns the sandbox of a drafted session, or None if it is not confined.

    `wish` is what its task asks for, and `by_default` what the settings say. `asked_by` is the confined
    session that dispatches it. `origins` are those whose work it goes on with: its parent, the session
    that it is a fork of, or the earlier steps of its chain.
    """
    if asked_by:
        if wish is False:
            raise Refusal(
                "What a confined session starts is confined too. Drop --no-sandbox.", Code.NOT_ALLOWED
            )
        return Sandbox(asked_by)
    if wish is None:
        wish = any(origin.sandbox for origin in origins) or (by_default and not session.launch.shell)
    return Sandbox() if wish else None


def require_room(session: Session, checkout: Checkout | None, isolate: bool | None) -> None:
    """Refuses a confined writer that can't have the worktree which it needs."""
    if not (session.sandbox and session.writer):
        return
    if checkout is None:
        cause, remedy = f"{session.work.cwd} is not in a git repository", "Run `git init` there and commit"
    elif checkout.head is None:
        cause, remedy = f"{checkout.root} has no commit", "Commit first"
    elif isolate is False:
        cause, remedy = "it was told to work in place", "Drop --no-worktree"
    else:
        return
    raise OptionRefusal(
        f"A confined session that writes needs a worktree, and {cause}.",
        f"{remedy}, or use --read-only or --no-sandbox.",
        "worktree" if checkout and checkout.head else "sandbox",
    )
