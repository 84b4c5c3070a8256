"""Records what a spare worktree was made from, so that whatever has changed since can be found out."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

import cattrs
from attrs import Factory, define, frozen

from ....domain.environment import MARK
from ....domain.worktree import Worktree
from ...git_folders import git_folder, shared_git_folder
from ...own_config import read_settings
from ...redirection.side_folder import put_file, side_folder
from ...runner import Git
from ..local_files import LocalFiles

# These settings change in the ordinary course of things, and have no bearing on the files of a checkout.
_IRRELEVANT = ("agent-board.", "branch.", "lfs.repositoryformatversion")


@frozen
class Purpose:
    """What a worktree is filled for. A spare is of no use to a session with another purpose."""

    # The checkout that it comes from, and the folder within that in which Pi runs.
    source: str
    subfolder: str


@define
class Manifest:
    purpose: Purpose
    commit: str
    # The result of `digest_of_rules` before the first file was written.
    rules: str
    local_files: LocalFiles = Factory(LocalFiles)
    # The change time of the original of each of those files, which is 0 for one that was deleted.
    originals: dict[str, int] = Factory(dict)


def write(worktree: Worktree, manifest: Manifest) -> None:
    put_file(_file(worktree), json.dumps(cattrs.unstructure(manifest)), 0o600)


def is_there(worktree: Worktree) -> bool:
    """True if the folder of a planned worktree is a spare that was finished."""
    return worktree.status == "planned" and _file(worktree).exists()


def take(worktree: Worktree) -> Manifest | None:
    """Reads and removes the manifest, so that a spare which is then half changed never passes for whole."""
    file = _file(worktree)
    try:
        return cattrs.structure(json.loads(file.read_bytes()), Manifest)
    except (FileNotFoundError, ValueError, cattrs.BaseValidationError):
        return None
    finally:
        file.unlink(missing_ok=True)
        with suppress(OSError):
            file.parent.rmdir()


def digest_of_rules(source: Git) -> str:
    """Sums up all but the commit that decides which files a new worktree gets, and what is in them."""
    settings = {
        key: values for key, values in read_settings(source).items() if not key.startswith(_IRRELEVANT)
    }
    variables = {name: value for name, value in source.variables.items() if name != MARK}
    contents = [_content(file) for file in _files_with_rules(source, settings)]
    return hashlib.sha256(json.dumps([settings, variables, contents], sort_keys=True).encode()).hexdigest()


def _files_with_rules(source: Git, settings: dict[str, list[str]]) -> list[Path]:
    own, shared = git_folder(source.folder), shared_git_folder(source.folder)
    home = source.variables.get("HOME", "")
    users = (source.variables.get("XDG_CONFIG_HOME") or f"{home}/.config") + "/git/attributes"
    users = settings.get("core.attributesfile", [users])[-1]
    return [
        own / "info/sparse-checkout",
        shared / "info/attributes",
        source.folder / (home + users[1:] if users.startswith("~/") else users),
        source.folder / ".gitattributes",
        source.folder / ".worktreeinclude",
    ]


def _content(file: Path) -> str | None:
    try:
        return os.fsdecode(file.read_bytes())
    except OSError:
        return None


def _file(worktree: Worktree) -> Path:
    return side_folder(worktree.path) / "spare.json"
