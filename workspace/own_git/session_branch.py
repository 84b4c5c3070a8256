"""Keeps the session's branch the same in a worktree's own git folder and in the user's repository.

The repository takes a commit only if it then has all of its history, and if that drops no commit which the
worktree has never seen. Otherwise the branch is *held back*, and nothing can be merged or pushed from it.
"""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from attrs import evolve

from ...domain.errors import Code, Refusal
from ..durability import flush_objects
from .folder import OwnGit, Ties
from .object_sharing import share_objects
from .own_refs import OwnRefs
from .plain_git import plain_git
from .users_side import SYMBOLIC


def exchange_branch(own: OwnGit, ties: Ties, theirs: str | None, variables: Mapping[str, str]) -> Ties:
    """Moves the branch on the side that is behind. In the repository it is at `theirs`."""
    assert ties.branch
    refs, repository = OwnRefs(own.folder), Path(ties.repository)
    tip = refs.value_of(ties.branch)
    if tip in (None, ties.given) and (latest := theirs or ties.given) and latest != tip:
        # It was moved in the repository alone, as by a merge into it, or deleted in the worktree.
        refs.set(ties.branch, tip := latest)
    # Where the session has left its branch, the board's own commands still need the commit that it is on.
    if tip != theirs or refs.loose("HEAD") != SYMBOLIC + ties.branch:
        share_objects(own.folder, repository)
    if tip and tip != theirs:
        try:
            _hand_over(own, ties, tip, theirs, partial(plain_git, variables, f"--git-dir={repository}"))
        except Refusal as refusal:
            # The next exchange tries again.
            return evolve(ties, held_back=str(refusal))
    return evolve(ties, given=tip, held_back=None)


def require_handed_over(own: OwnGit) -> None:
    if reason := own.ties().held_back:
        raise Refusal(f"Your repository can't take its branch. {reason}", Code.WRONG_STATE)


def _hand_over(own: OwnGit, ties: Ties, tip: str, theirs: str | None, users: Callable[..., str]) -> None:
    assert ties.branch
    known = [theirs] if theirs else ["--branches"]
    try:
        users("rev-list", "--quiet", "--objects", "--missing=allow-promisor", tip, "--not", *known, "--")
    except Refusal as refusal:
        raise Refusal(
            f"Part of its history is missing ({refusal}). After a shallow fetch, "
            "have the session run `git fetch --unshallow`."
        ) from None
    # A caller that has not read the user's refs passes the commit that was last given.
    at = users("rev-parse", "--quiet", "--verify", ties.branch, may_find_nothing=True).strip()
    is_unseen = at not in ("", ties.given) and not _has_been_at(own, ties.branch, at)
    if is_unseen and users("rev-list", "-1", at, f"^{tip}", "--"):
        raise Refusal(
            f"There it has the commit {at[:12]}, which its worktree lacks. "
            f"Have the session run `git merge {at[:12]}`."
        )
    flush_objects(Path(ties.repository, "objects"))
    users("update-ref", "-m", "agent-board", ties.branch, tip, at)


def _has_been_at(own: OwnGit, branch: str, commit: str) -> bool:
    with suppress(FileNotFoundError):
        return os.fsencode(commit) in (own.folder / "logs" / branch).read_bytes()
    return False
