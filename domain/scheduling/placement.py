"""Who works in a checkout, who gets a worktree, and who may write where."""

from collections.abc import Iterable
from pathlib import PurePath

from ..errors import Code, Refusal
from ..policy import Settings
from ..session.record import Session
from ..worktree import Checkout, Worktree, branch_name, slug


def holder_of(root: str, sessions: Iterable[Session]) -> Session | None:
    there = [session for session in sessions if session.work.checkout == root]
    relieved = {session.family.succeeds for session in there}
    return next((s for s in there if s.holds_checkout and (s.id not in relieved or s.run)), None)


def place(
    session: Session,
    checkout: Checkout | None,
    holder: Session | None,
    *,
    isolate: bool | None,
    settings: Settings,
    trees: PurePath,
) -> None:
    """Settles where a new session works. `isolate` is the dispatcher's wish, if there was one."""
    work = session.work
    if checkout is None:
        if isolate:
            raise Refusal(
                f"{work.cwd} is not in a git repository, so it can have no worktree. Drop --worktree.",
                Code.INVALID,
            )
        return
    work.project = checkout.repo
    work.checkout = checkout.root
    work.base = checkout.head
    holder = holder if session.writer else None
    if isolate is False and holder:
        raise Refusal(
            f"{holder.id} ({holder.name}) holds {checkout.root}. Mark it done or delete it, "
            "or drop --no-worktree.",
            Code.IN_USE,
        )
    if isolate is None and checkout.head is None:
        work.waits_for_checkout = holder is not None
    elif isolate or (isolate is None and session.writer and (holder or settings.isolation == "always")):
        path = str(trees / f"{slug(PurePath(checkout.repo).name)}-{session.id}")
        branch = branch_name(session.name, session.id)
        work.worktree = Worktree(path, branch, checkout.head, checkout.root, checkout.branch)
        work.trust_as = work.trust_as or work.cwd
        work.cwd = str(path / PurePath(work.cwd).relative_to(checkout.root))
        work.checkout = path


def misplaced_write(session: Session, path: PurePath, trees: PurePath) -> str | None:
    """Returns why the session may not write to a resolved path and which to use, or None if it may."""
    own = PurePath(session.work.checkout or session.work.cwd)
    if path.is_relative_to(trees):
        fences = [trees.joinpath(*path.relative_to(trees).parts[:1])]
        if own.is_relative_to(fences[0]):
            return None
    elif session.work.worktree:
        fences = [PurePath(session.work.worktree.source), PurePath(session.work.project)]
    else:
        return None
    for fence in fences:
        if path.is_relative_to(fence):
            return (
                f"{path} is in a checkout that is not yours. You work in {own}: "
                f"use {own / path.relative_to(fence)}"
            )
    return None
