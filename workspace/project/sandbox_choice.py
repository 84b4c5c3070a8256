"""Reads whether a repository wants its sessions confined, which is kept in its git config."""

from ...domain.errors import Code, Refusal
from ...domain.text import one_line
from ..runner import Git

_KEY = "agent-board.sandbox"


def chosen_in_git(git: Git) -> bool | None:
    """Returns None if the config does not say."""
    status, answer, errors = git.query("config", "--type=bool", "--get", _KEY)
    if "bad boolean" in errors:
        raise Refusal(
            f"git's config is wrong: {one_line(errors).removeprefix('fatal: ')}. Make it true or false.",
            Code.NOT_SET_UP,
        )
    return None if status else answer == "true"
