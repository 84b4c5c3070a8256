"""Reads the difference between two states of a repository's files: as counts, or as a patch in a file."""

from typing import IO

from attrs import frozen

from ..domain.worktree import Changes, FileChange
from .runner import Git, GitFailed, reason_in

_DIFF = ("diff", "--no-ext-diff", "--no-color", "--find-renames")
_PATCH = ("--src-prefix=a/", "--dst-prefix=b/", "--submodule=diff")
# These overrule each setting of the user's with which `git apply` would refuse the patch or misplace a hunk.
_EXACT = ("--binary", "--no-textconv", "--unified=3")


@frozen
class Difference:
    """What `git diff` is to compare: two revisions, or one and the files of git's checkout."""

    git: Git
    revisions: tuple[str, ...]

    def write(self, file: IO[bytes], *, exact: bool) -> None:
        """Writes a patch of any size. An `exact` one is for `git apply`, and has binary files too."""
        git = self.git.using(GIT_DIFF_OPTS="") if exact else self.git
        options = (*_PATCH, *_EXACT) if exact else _PATCH
        status, _, errors = git.attempt(*_DIFF, *options, *self.revisions, "--", into=file)
        if status:
            raise GitFailed(reason_in(errors) or f"git diff exited with status {status}")

    def count(self, paths_kept: int | None = None) -> tuple[Changes, tuple[str, ...]]:
        """Returns the counts, and the names that renamed files had before. The totals count every file."""
        entries = iter(self.git(*_DIFF, "--numstat", "-z", *self.revisions, "--").split("\0")[:-1])
        files, renamed_from = [], []
        for entry in entries:
            added, removed, path = entry.split("\t", 2)
            # A rename has no path here. Its old and its new one are the next two entries.
            if not path:
                renamed_from.append(next(entries))
                path = next(entries)
            # A binary file has dashes in place of the numbers.
            files.append(FileChange(path, int(added.strip("-") or 0), int(removed.strip("-") or 0)))
        all_added = sum(file.added for file in files)
        all_removed = sum(file.removed for file in files)
        counts = Changes(len(files), all_added, all_removed, tuple(files[:paths_kept]))
        return counts, tuple(renamed_from[:paths_kept])
