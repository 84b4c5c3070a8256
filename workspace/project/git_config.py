"""Reads and saves what the user has chosen for a whole repository, which is kept in its git config.

A clone does not bring that config along, so these choices need no trust decision. A saved command is empty
if the user wants none, and None if they have not said.
"""

import hashlib
from contextlib import suppress
from typing import Literal, cast, get_args

from attrs import frozen

from ...domain.errors import Code, Refusal
from ...domain.set_up import SETUP_KEY, SETUP_SCRIPT
from ...domain.text import one_line
from ..files import read_text
from ..git_folders import shared_git_folder
from ..own_git.users_side import users_settings
from ..runner import Git

_CHECK_KEY = "agent-board.check"
_DELIVER_KEY = "agent-board.deliver"
Delivery = Literal["merge", "pr"]


@frozen
class Protection:
    """Whether the repository's sessions are to be confined, and fenced. None if its config is silent."""

    sandbox: bool | None = None
    fence: bool | None = None


def saved_check(git: Git) -> str | None:
    return _saved_command(git, _CHECK_KEY)


def save_check(git: Git, command: str) -> None:
    _save(git, _CHECK_KEY, command)


def saved_set_up(git: Git) -> str | None:
    return _saved_command(git, SETUP_KEY)


def save_set_up(git: Git, command: str) -> None:
    _save(git, SETUP_KEY, command)


def digest_of_commands(git: Git) -> str:
    """Returns a text that changes with the check or the set-up. It runs git only for a new config."""
    settings = []
    with suppress(Refusal, OSError):
        settings = users_settings(str(shared_git_folder(git.folder)), git.variables).by_name["config"]
    commands = [each for each in settings if each[0] in (_CHECK_KEY, SETUP_KEY)]
    script = read_text(git.folder / SETUP_SCRIPT)
    return hashlib.sha256(ascii((commands, script)).encode()).hexdigest()[:16]


def saved_reviewer(git: Git) -> str | bool:
    """Returns whether the repository has its writers reviewed, or the name of the agent that does that."""
    status, value, _ = git.query("config", "--type=bool-or-str", "--get", "agent-board.review")
    name = "false" if status else value.strip()
    return {"true": True, "false": False}.get(name, name)


def saved_delivery(git: Git) -> Delivery | None:
    """Returns how work reaches the repository's main branch: by the board's merge, or by a pull request."""
    value = git.look_up("config", "--get", _DELIVER_KEY)
    if value is None or (value := value.strip().lower()) in get_args(Delivery):
        return cast(Delivery | None, value)
    raise Refusal(
        f"git's config is wrong: {_DELIVER_KEY} is “{one_line(value)}”. Make it merge or pr.", Code.NOT_SET_UP
    )


def save_delivery(git: Git, delivery: Delivery) -> None:
    _save(git, _DELIVER_KEY, delivery)


def saved_protection(git: Git) -> Protection:
    _, listing, errors = git.query("config", "--type=bool", "--get-regexp", r"^agent-board\.(sandbox|fence)$")
    if "bad boolean" in errors:
        raise Refusal(
            f"git's config is wrong: {one_line(errors).removeprefix('fatal: ')}. Make it true or false.",
            Code.NOT_SET_UP,
        )
    entries = (line.removeprefix("agent-board.").split() for line in listing.splitlines())
    return Protection(**{name: value == "true" for name, value in entries})


def _saved_command(git: Git, key: str) -> str | None:
    command = git.look_up("config", "--get", key)
    return command and command.strip()


def _save(git: Git, key: str, command: str) -> None:
    git("config", "--local", "--replace-all", "--", key, command)
