"""Reads where a repository's branches are, and runs git for that only if one of them may have moved."""

import os
from collections.abc import Collection
from pathlib import Path

from ..runner import Git, GitFailed

# Git moves a branch by replacing its file in refs/, or else one of these.
_SHARED_FILES = ("packed-refs", "reftable/tables.list")


class BranchTips:
    def __init__(self) -> None:
        self._git_folder: str | None = None
        self._stamps: object = None

    def read_if_moved(self, git: Git, watched: Collection[str]) -> dict[str, str] | None:
        """Returns the commit of each watched ref, or None if none has changed since the last call.

        `watched` has refs, and folders of refs such as "refs/heads/board". A repository that is
        gone or can't be read has no branches.
        """
        # Before git reads them, so that a move in between is noticed by the next call.
        stamps = self._stamps_of(git, watched)
        if stamps == self._stamps:
            return None
        try:
            if self._git_folder is None:
                self._git_folder = git("rev-parse", "--path-format=absolute", "--git-common-dir")
                stamps = self._stamps_of(git, watched)
            listing = git("for-each-ref", "--format=%(refname) %(objectname)", *watched)
        except GitFailed:
            listing = ""
        self._stamps = stamps
        return dict(line.split(" ") for line in listing.split("\n") if line)

    def _stamps_of(self, git: Git, watched: Collection[str]) -> object:
        if self._git_folder is None:
            return Path(git.folder, ".git").exists()
        names = (*_SHARED_FILES, *watched)
        return {name: _stamp(f"{self._git_folder}/{name}") for name in names}


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        found = os.stat(path)  # noqa: PTH116  (making a Path takes longer than the call)
    except OSError:
        return None
    return found.st_ino, found.st_mtime_ns, found.st_size
