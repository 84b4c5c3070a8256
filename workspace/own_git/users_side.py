"""Reads what worktrees copy from the user's repository: its refs, settings, hooks and a few more files.

Each shell command of each session asks, so the answer is kept for as long as no file behind it has changed.
"""

import hashlib
import os
import re
import shlex
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from attrs import frozen

from ..config_text import PLACE_KEYS, Setting, listed_settings
from ..files import names_in, replace_file
from .plain_git import plain_git

STASH, REMOTES = "refs/stash", "refs/remotes/"
# These belong to one checkout, and are not the repository's.
_NOT_COPIED = (f"{STASH}/", "refs/bisect/", "refs/worktree/", "refs/rewritten/")
# A ref that stands for another has this in place of a commit, and then the other's name.
SYMBOLIC = "ref: "
# At the top of a git folder, and in info/, all but these are the user's own, such as a helper for a hook.
_GITS_OWN = re.compile(
    r"[A-Z_]+(\..*)?|(config|description|index|packed-refs|sharedindex|gc|fsmonitor|sparse-checkout|refs)\b.*"
    r"|commondir|gitdir|locked|\..*|.*\.lock"
)
_LARGEST_FILE = 1 << 22
# A script that has one of these finds other files from where it lies, and would not find them from a copy.
_OWN_LOCATION = re.compile(rb"\$\{?0|BASH_SOURCE|__file__|__dirname|__dir__|import\.meta", re.IGNORECASE)
# File times move in ticks, so a file that has changed within the last one may change again unnoticed.
_TICK_NS, _TICK_OF_WHOLE_SECONDS_NS = 10_000_000, 2_000_000_000

Value = TypeVar("Value")


@frozen
class CopiedFile:
    content: bytes
    is_program: bool

    @property
    def digest(self) -> str:
        return f"{self.is_program:d}{hashlib.sha256(self.content).hexdigest()}"

    def write(self, path: Path) -> None:
        replace_file(path, self.content, 0o755 if self.is_program else 0o644)


@frozen
class GitListing(Generic[Value]):
    by_name: dict[str, Value]
    digest: str


class _Cache(Generic[Value]):
    """Keeps what was read of each repository, with the change times of the paths that it was read from."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[dict[str, int], GitListing[Value]]] = {}

    def get(
        self, repository: str, watched: Callable[[Path], Iterable[Path]], read: Callable[[], dict[str, Value]]
    ) -> GitListing[Value]:
        if repository in self._latest:
            stamps, reading = self._latest[repository]
            if all(_changed_ns(path) == stamp for path, stamp in stamps.items()):
                return reading
        began = time.time_ns()
        # Before anything is read, so that a change in between is noticed by the next call.
        stamps = {str(path): _changed_ns(str(path)) for path in watched(Path(repository))}
        by_name = read()
        reading = GitListing(by_name, hashlib.sha256(ascii(by_name).encode()).hexdigest())
        newest = max(stamps.values())
        if newest + (_TICK_NS if newest % 10**9 else _TICK_OF_WHOLE_SECONDS_NS) < began:
            self._latest[repository] = stamps, reading
        return reading


_refs, _files, _settings = _Cache[str](), _Cache[CopiedFile](), _Cache[list[Setting]]()


def users_refs(repository: str, variables: Mapping[str, str]) -> GitListing[str]:
    """Returns the value of each ref in the git folder `repository`."""

    def read() -> dict[str, str]:
        layout = "--format=%(refname) %(objectname) %(symref)"
        listing = plain_git(variables, f"--git-dir={repository}", "for-each-ref", layout)
        return {
            name: SYMBOLIC + other if other else commit
            for name, commit, other in (line.split(" ") for line in listing.split("\n") if line)
            if not f"{name}/".startswith(_NOT_COPIED)
        }

    # Git changes a ref by renaming a file, which shows in the time of the folder that has it.
    return _refs.get(
        repository, lambda root: [root / "packed-refs", root / "reftable", *_folders(root / "refs")], read
    )


def users_files(repository: str) -> GitListing[CopiedFile]:
    """Returns the hooks and the like, by their paths within the git folder `repository`."""

    def watched(root: Path) -> list[Path]:
        return [root, root / "info", *_further_files(root), *_folders(root / "hooks"), *_hooks(root)]

    return _files.get(repository, watched, lambda: dict(_copied_files(Path(repository))))


def users_settings(repository: str, variables: Mapping[str, str]) -> GitListing[list[Setting]]:
    """Returns, under "config", the settings of the git folder `repository` as a worktree is to have them."""

    def read() -> dict[str, list[Setting]]:
        found = settings_in(Path(repository, "config"), variables)
        return {
            "config": [
                _from_anywhere(repository, *each) for each in found if not each[0].startswith(PLACE_KEYS)
            ]
        }

    return _settings.get(repository, lambda root: [root / "config"], read)


def settings_in(file: Path, variables: Mapping[str, str]) -> list[Setting]:
    return listed_settings(plain_git(variables, "config", "--list", "-z", "--no-includes", f"--file={file}"))


def _from_anywhere(repository: str, key: str, value: str) -> Setting:
    """Git looks for an included file from where the one lies that names it."""
    is_relative_include = key.startswith(("include.", "includeif.")) and not value.startswith(("~", "%("))
    return key, str(Path(repository, value)) if is_relative_include else value


def read_file(path: Path) -> CopiedFile | None:
    with suppress(OSError):
        return CopiedFile(path.read_bytes(), os.access(path, os.X_OK))
    return None


def _folders(top: Path) -> list[Path]:
    return [top, *(Path(folder) for folder, _, _ in os.walk(top))]


def _hooks(root: Path) -> list[Path]:
    found = (Path(folder, name) for folder, _, names in os.walk(root / "hooks") for name in names)
    return sorted(path for path in found if path.suffix != ".sample")


def _further_files(root: Path) -> list[Path]:
    folders = (root, root / "info")
    found = (each / name for each in folders for name in names_in(each) if not _GITS_OWN.fullmatch(name))
    return sorted(path for path in found if path.is_file() and path.stat().st_size <= _LARGEST_FILE)


def _copied_files(root: Path) -> Iterator[tuple[str, CopiedFile]]:
    for path in _further_files(root):
        if file := read_file(path):
            yield str(path.relative_to(root)), file
    for path in _hooks(root):
        if file := read_file(path):
            yield str(path.relative_to(root)), _as_hook(path, file)


def _as_hook(path: Path, file: CopiedFile) -> CopiedFile:
    """Returns the hook itself, or a script that runs it where it is.

    Never a link, through which an installer would overwrite the user's. The original's text follows the
    script, as installers such as pre-commit's recognise their own hook by that.
    """
    if not (file.is_program and (path.is_symlink() or _OWN_LOCATION.search(file.content))):
        return file
    script = os.fsencode(f'#!/bin/sh\nexec {shlex.quote(str(path))} "$@"\n\n')
    return CopiedFile(script + (b"" if b"\0" in file.content else file.content), is_program=True)


def _changed_ns(path: str) -> int:
    try:
        return os.stat(path).st_ctime_ns  # noqa: PTH116  (making a Path takes longer than the call)
    except OSError:
        return 0
