"""The check that the user has chosen for a whole repository, which is kept in its git config."""

from ..runner import Git

_KEY = "agent-board.check"


def saved_check(git: Git) -> str | None:
    """Returns the check. It is empty if the user wants none, and None if they have not said."""
    command = git.look_up("config", "--get", _KEY)
    return command and command.strip()


def save_check(git: Git, command: str) -> None:
    git("config", "--local", "--replace-all", "--", _KEY, command)
