"""Reads and saves what the user has chosen for a whole repository, which is kept in its git config.

A clone does not bring that config along, so these choices need no trust decision. A saved command is empty
if the user wants none, and None if they have not said.
"""

from ...domain.errors import Code, Refusal
from ...domain.set_up import SETUP_KEY
from ...domain.text import one_line
from ..runner import Git

_CHECK_KEY = "agent-board.check"
_SANDBOX_KEY = "agent-board.sandbox"


def saved_check(git: Git) -> str | None:
    return _saved_command(git, _CHECK_KEY)


def save_check(git: Git, command: str) -> None:
    _save(git, _CHECK_KEY, command)


def saved_set_up(git: Git) -> str | None:
    return _saved_command(git, SETUP_KEY)


def save_set_up(git: Git, command: str) -> None:
    _save(git, SETUP_KEY, command)


def saved_sandbox(git: Git) -> bool | None:
    """Returns whether the repository's sessions are to be confined, or None if its config does not say."""
    status, answer, errors = git.query("config", "--type=bool", "--get", _SANDBOX_KEY)
    if "bad boolean" in errors:
        raise Refusal(
            f"git's config is wrong: {one_line(errors).removeprefix('fatal: ')}. Make it true or false.",
            Code.NOT_SET_UP,
        )
    return None if status else answer == "true"


def _saved_command(git: Git, key: str) -> str | None:
    command = git.look_up("config", "--get", key)
    return command and command.strip()


def _save(git: Git, key: str, command: str) -> None:
    git("config", "--local", "--replace-all", "--", key, command)
