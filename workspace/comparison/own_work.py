"""Reads what a session has changed since its base. In each function, `git` is in the session's checkout."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...domain.session.record import Session
from ...domain.worktree import Changes
from ..checkouts import PATHS_KEPT, empty_tree, stage_readable
from ..difference import Difference
from ..runner import Git
from .base import base_for, without_commits
from .commits import commits_made_in


def changes(git: Git, session: Session) -> Changes:
    """Counts the files and lines that a session has changed."""
    return changes_and_old_names(git, session)[0]


def changes_and_old_names(git: Git, session: Session) -> tuple[Changes, tuple[str, ...]]:
    """Returns a session's changes, and the names that its renamed files had before.

    Work that the user has landed whole keeps its count, by which its row knows that it had any.
    """
    with since_base(git, session) as difference:
        counted = difference.count(PATHS_KEPT)
    worktree, (base, *_) = session.work.worktree, difference.revisions
    if counted[0].files or not worktree or base == worktree.base:
        return counted
    earlier = base_of(git, session, with_arrived=False)
    return Difference(git.at(session.work.project), (earlier, base)).count(PATHS_KEPT)


def base_of(git: Git, session: Session, *, with_arrived: bool = True) -> str:
    """Returns the commit, or the empty tree, that a session's changes are counted from."""
    worktree = session.work.worktree
    if not (worktree and worktree.base):
        return session.work.base or empty_tree(git.at(worktree.source if worktree else git.folder))
    main = git.at(session.work.project)
    if git.folder.exists():
        tips = git("rev-parse", "HEAD", *["MERGE_HEAD"] * git.path_of("MERGE_HEAD").exists()).split()
    else:
        tips = [main("rev-parse", "--verify", f"refs/heads/{worktree.branch}")]
    if tips == [worktree.base] and not worktree.landed_seeds:
        return worktree.base
    base = base_for(main, worktree, tips, main.commit(worktree.target.ref), with_arrived=with_arrived)
    if worktree.is_for_existing_branch and base != worktree.base and git.folder.exists():
        return without_commits(main, base, worktree.base, commits_made_in(git))
    return base


@contextmanager
def since_base(git: Git, session: Session) -> Iterator[Difference]:
    """Yields everything since the session's base: committed or not, tracked or not."""
    work, worktree = session.work, session.work.worktree
    base = base_of(git, session)
    if worktree and not git.folder.exists():
        # Only the worktree's branch is left to compare.
        yield Difference(git.at(work.project), (base, f"refs/heads/{worktree.branch}"))
        return
    with git.scratch_index() as scratch:
        stage_readable(scratch, worktree.copied if worktree else (), "--intent-to-add")
        yield Difference(scratch, (base,))
