"""Writes the config of a worktree's own git folder. From weakest to strongest, it has:

a copy of the user's    not an include, through which `git remote set-url` would add a second URL
the board's settings
whatever has been set in the worktree
"""

import hashlib
from collections.abc import Mapping, Sequence

from attrs import evolve

from ..config_text import Setting, config_text
from ..durability import GIT_SETTINGS
from ..files import replace_file
from . import by_hand
from .folder import OwnGit, Ties
from .followed import read_followed, save_followed
from .users_side import settings_in


def follow_settings(own: OwnGit, ties: Ties, users: Sequence[Setting], variables: Mapping[str, str]) -> None:
    """Gives each key the values that the user has for it, unless it has been changed in the worktree."""
    file, followed = own.folder / "config", read_followed(own)
    wanted = [*users, *_boards_settings(own, ties)]
    found = settings_in(file, variables) if file.exists() and file.stat().st_size else []
    before = followed.settings if found else {}
    changed = {key for key, _ in _digests(found).items() ^ before.items()}
    settings = [each for each in wanted if each[0] not in changed]
    settings += [each for each in found if each[0] in changed]
    # A setting may be a secret.
    replace_file(file, config_text(settings), 0o600)
    save_followed(own, evolve(followed, settings=_digests(wanted)))


def _boards_settings(own: OwnGit, ties: Ties) -> list[Setting]:
    is_default = ties.object_format == "sha1"
    return [
        # Under a key of its own, which stays when the session changes the user's includes.
        ("includeif.gitdir:/**.path", str(own.boards_config)),
        ("core.repositoryformatversion", "0" if is_default else "1"),
        *([] if is_default else [("extensions.objectformat", ties.object_format)]),
        ("core.bare", "false"),
        ("core.logallrefupdates", "true"),
        *by_hand.settings(own, ties),
        *GIT_SETTINGS,
        ("gc.auto", "0"),
        ("maintenance.auto", "false"),
    ]


def _digests(settings: Sequence[Setting]) -> dict[str, str]:
    values: dict[str, list[str]] = {}
    for key, value in settings:
        values.setdefault(key, []).append(value)
    return {key: hashlib.sha256(ascii(each).encode()).hexdigest()[:16] for key, each in values.items()}
