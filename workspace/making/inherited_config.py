"""Gives a new worktree those of the user's git settings and keys that git does not share with it."""

import hashlib
import os
from pathlib import Path

from ...domain.errors import Code, Refusal
from ..config_text import PLACE_KEYS
from ..files import replace_file
from ..furnishings import EXCLUDE_FILE
from ..git_folders import git_folder
from ..hooks import without_monitor
from ..own_config import add_settings, forget_settings, read_settings
from ..own_git.folder import OwnGit
from ..runner import Git

# Git reads a relative value of these from the root of whichever checkout it runs in.
_PATH_KEYS = (
    "core.hookspath", "core.excludesfile", "core.attributesfile", "core.fsmonitor", "commit.template",
    "blame.ignorerevsfile", "gpg.ssh.allowedsignersfile",
)  # fmt: skip
_INCLUDES = ("include.", "includeif.")
# The settings that begin like this, and these files in git's folder, decide which files are written and how.
_WRITING_KEYS = (
    "filter.",
    "core.sparse",
    "core.autocrlf",
    "core.eol",
    "core.symlinks",
    "core.attributesfile",
)
_SPARSE_PATTERNS, _ATTRIBUTES = "info/sparse-checkout", "info/attributes"


def inherit_config(tree: Git, source: Git) -> None:
    """Makes git in `tree` work as it does in `source`. It is needed before any file is checked out."""
    own, patterns = OwnGit.beside(tree.folder).folder, git_folder(source.folder) / _SPARSE_PATTERNS
    share_git_crypt_keys(own, source.folder)
    if patterns.exists() and not (own / _SPARSE_PATTERNS).exists():
        replace_file(own / _SPARSE_PATTERNS, patterns.read_bytes())
    theirs = read_settings(source)
    may_differ = "extensions.worktreeconfig" in theirs or any(key.startswith(_INCLUDES) for key in theirs)
    missing = _missing(theirs, read_settings(tree)) if may_differ else []
    add_settings(tree, [*missing, *_absolute_paths(source, theirs)])


def inherit_config_afresh(tree: Git, source: Git) -> None:
    """Like `inherit_config`, for a worktree that has other settings or sparse patterns from earlier."""
    forget_settings(tree)
    (git_folder(tree.folder) / _SPARSE_PATTERNS).unlink(missing_ok=True)
    inherit_config(tree, source)


def way_of_writing(source: Git) -> str:
    """Returns a text that changes when the user's git would check the same commit out differently."""
    settings = read_settings(source)
    facts = [repr(sorted(each for each in settings.items() if each[0].startswith(_WRITING_KEYS))).encode()]
    files = [git_folder(source.folder) / _SPARSE_PATTERNS, source.path_of(_ATTRIBUTES)]
    facts += [file.read_bytes() if file.is_file() else b"" for file in files]
    return hashlib.sha256(b"\0".join(facts)).hexdigest()


def share_git_crypt_keys(own_git_folder: Path, source: Path) -> None:
    """Links git-crypt's keys into a git folder, where it looks. A copy would outlast a lock."""
    keys, link = git_folder(source) / "git-crypt", own_git_folder / "git-crypt"
    if keys.is_dir() and not os.path.lexists(link):
        link.symlink_to(keys.resolve())


def refuse_if_locked_since(tree: Git) -> None:
    """Refuses to commit decrypted files after `git-crypt lock`, which removes every worktree's filter."""
    if not (git_folder(tree.folder) / "git-crypt").is_symlink():
        return
    if tree.look_up("config", "--get-regexp", r"^filter\.git-crypt") is not None:
        return
    for path in tree.names("ls-files", "-z", "--cached", "--others", "--", ":(attr:filter=git-crypt)"):
        if (file := tree.folder / path).is_file() and not file.read_bytes().startswith(b"\0GITCRYPT"):
            raise Refusal(
                f"git-crypt is locked, so {path} would be committed in plain text. Run `git-crypt unlock`.",
                Code.WRONG_STATE,
            )


def _missing(theirs: dict[str, list[str]], ours: dict[str, list[str]]) -> list[tuple[str, str]]:
    """Returns the settings that apply to the user's folder or branch, and not to ours."""
    missing = []
    for key, given in theirs.items():
        # The source may be a session's worktree, whose furnishings are its own.
        values = [value for value in given if not value.endswith(EXCLUDE_FILE)]
        absent = [value for value in values if value not in ours.get(key, ())]
        if absent and not key.startswith((*_INCLUDES, *PLACE_KEYS)):
            # Where a setting takes one value the last wins, and it must be the same one.
            absent += [] if absent[-1] == values[-1] else [values[-1]]
            missing += [(key, value) for value in absent]
    return missing


def _absolute_paths(source: Git, settings: dict[str, list[str]]) -> list[tuple[str, str]]:
    """Returns the settings that name, by a relative path, something that the worktree will not have."""
    found = []
    for key in _PATH_KEYS:
        value = settings.get(key, [""])[-1]
        if not value or value.startswith(("/", "~")) or not (source.folder / value).exists():
            continue
        root = source.folder.resolve()
        path = (root / value).resolve()
        is_behind_a_link = str(path) != os.path.normpath(root / value)
        is_inside = path.is_relative_to(root) and not (is_behind_a_link or path.is_relative_to(root / ".git"))
        # Hooks inside the checkout are copied instead, as they often find the project by their own path.
        if not (
            is_inside
            and (key == "core.hookspath" or without_monitor(source)("ls-files", "--", f":(literal){path}"))
        ):
            found.append((key, str(path)))
    return found
