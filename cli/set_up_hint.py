"""Tells whoever starts a task from the command line that its repository could do with a set-up or a check."""

import shlex
from contextlib import suppress

from ..domain.errors import Refusal
from ..protocol.starting import OfferSetUp
from .connection import client
from .printing import say


def hint_at_set_up(cwd: str, project: str) -> None:
    """Names the commands to set on stderr, for a session that has got a worktree. It never asks."""

    def hint(text: str, key: str, command: str) -> None:
        setting = shlex.join(["git", "-C", project, "config", f"agent-board.{key}", command])
        say(f"{text} (or with '' to hide this): {setting}", err=True)

    # The task has been accepted, whatever becomes of this.
    with suppress(Refusal):
        offer = client().ask(OfferSetUp(cwd))
        if offer and offer["command"]:
            files = " and ".join(offer["lock_files"])
            text = f"Its worktree has no dependencies installed. To install those of {files} in later ones"
            hint(text, "setup", offer["command"])
        if offer and offer["check"]:
            hint("The repository has no check. To test all work before it lands", "check", offer["check"])
