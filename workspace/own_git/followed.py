"""Remembers what a worktree's own git folder was last given of the user's, to tell who has changed what."""

import json
from contextlib import suppress

import cattrs
from attrs import Factory, asdict, frozen

from ..files import replace_file
from .folder import OwnGit


@frozen
class Followed:
    """The user's refs, and the digests of their files and settings, as they were last copied in."""

    refs: dict[str, str] = Factory(dict)
    files: dict[str, str] = Factory(dict)
    settings: dict[str, str] = Factory(dict)


def read_followed(own: OwnGit) -> Followed:
    with suppress(FileNotFoundError, ValueError):
        return cattrs.structure(json.loads((own.home / "followed.json").read_bytes()), Followed)
    return Followed()


def save_followed(own: OwnGit, followed: Followed) -> None:
    replace_file(own.home / "followed.json", json.dumps(asdict(followed, recurse=False)))
