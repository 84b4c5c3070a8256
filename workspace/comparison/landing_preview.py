"""Reads what merging a session would bring to its target, for a person to see first. It changes nothing."""

from attrs import frozen

from ...domain.session.record import Session
from ...domain.text import one_line
from ...domain.worktree import Changes
from .. import checkouts
from ..runner import Git
from . import own_work

# A preview names this many commits at most. Its count has them all.
_COMMITS_KEPT = 30


@frozen
class LandingPreview:
    changes: Changes
    commit_count: int
    # Each is a short id and a subject, the newest first.
    commits: tuple[str, ...]
    has_uncommitted: bool
    # The work is on top of the target's tip, so that it needs no merge commit.
    is_fast_forward: bool


def preview_landing(git: Git, session: Session) -> LandingPreview:
    """Returns the preview for a worktree that is intact or has no folder. `git` is at the main checkout."""
    worktree = session.work.worktree
    assert worktree
    tree = git.at(worktree.path)
    has_folder = tree.folder.exists()
    tip = tree("rev-parse", "HEAD") if has_folder else f"refs/heads/{worktree.branch}"
    target = git.commit(worktree.target.ref)
    base = own_work.base_of(tree, session)
    own_commits = (tip, "--not", *filter(None, (target, base)), "--")
    newest = git.names(
        "log", "-z", "--no-show-signature", f"--max-count={_COMMITS_KEPT}", "--format=%h %s", *own_commits
    )
    return LandingPreview(
        changes=own_work.changes(tree, session),
        commit_count=int(git("rev-list", "--count", *own_commits)),
        commits=tuple(map(one_line, newest)),
        has_uncommitted=has_folder and bool(checkouts.uncommitted(tree, worktree.copied)),
        is_fast_forward=bool(target and git.contains(tip, target) and git.contains(target, base)),
    )
