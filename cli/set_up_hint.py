"""Tells whoever starts a task from the command line that its repository could do with a set-up."""

import shlex
from contextlib import suppress

from ..domain.errors import Refusal
from ..protocol.starting import OfferSetUp
from .connection import client
from .printing import say


def hint_at_set_up(cwd: str, project: str) -> None:
    """Names the command to set on stderr, for a session that has got a worktree. It never asks."""
    # The task has been accepted, whatever becomes of this.
    with suppress(Refusal):
        if offer := client().ask(OfferSetUp(cwd)):
            from ..domain.set_up import SETUP_KEY

            setting = shlex.join(["git", "-C", project, "config", SETUP_KEY, offer["command"]])
            say(
                f"Its worktree has no dependencies installed. To install those of "
                f"{' and '.join(offer['lock_files'])} in later ones (or with '' to hide this): {setting}",
                err=True,
            )
