"""Moves the branch that work is merged into, together with its checkout if it has one."""

from pathlib import Path

from ...domain.worktree import Worktree
from ..comparison.combining import locate_target
from ..runner import Git, Interrupted
from .checkout_update import swapping
from .checkout_update.plan import TargetMoved, Update


def advance(git: Git, worktree: Worktree, checkout: str | None, update: Update) -> None:
    """Carries out an update that has been staged. Whatever goes wrong, it tries to leave the checkout whole.

    That is not left to a later step, which could not be recorded if the disk is full, nor taken if
    the supervisor is going down.
    """
    try:
        if checkout:
            swapping.swap(git.at(checkout), update)
        elif not swapping.has_happened(git, update):
            if locate_target(git, worktree)[1] is not None:
                raise TargetMoved
            swapping.move_branch(git, update)
    except (Exception, Interrupted):
        if roll_back(git.unleashed(), checkout, update):
            raise


def roll_back(git: Git, checkout: str | None, update: Update) -> bool:
    """Takes back an update that failed. Returns False if it has happened after all, and now is complete."""
    if checkout and Path(checkout, ".git").exists():
        return swapping.roll_back(git.at(checkout), update)
    return not swapping.has_happened(git, update)
