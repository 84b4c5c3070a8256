"""Finds, for a path in one of a repository's checkouts, the same place in a worktree."""

import os
from collections.abc import Iterable
from pathlib import Path

from ..hooks import without_monitor
from ..runner import Git

# What lies in one of these is a dependency or a tool, and not the project's code.
_DEPENDENCY_FOLDERS = {"node_modules", "site-packages"}


class Counterparts:
    def __init__(self, git: Git, worktree: Path, checkouts: Iterable[str], siblings: Path) -> None:
        """`siblings` is a pattern for the repository's other worktrees, which count as checkouts too."""
        self.worktree = worktree
        self._git = without_monitor(git)
        # One checkout may lie inside another.
        self._checkouts = sorted(map(Path, checkouts), key=lambda root: -len(root.parts))
        self._siblings = siblings
        self._beginnings = tuple(map(str, (worktree, siblings.parent, *self._checkouts)))
        # The paths that still lead to a checkout's code, for the row to name.
        self.left_behind: list[Path] = []

    def of(self, path: Path) -> Path | None:
        """Returns the worktree's place for a path, there or not. None if the path is in no checkout."""
        found = self._split(path)
        return self.worktree / found[1] if found else None

    def is_tracked(self, path: Path) -> bool:
        """True for a checkout's root, and for what git tracks there: a file, a folder or a Python module."""
        found = self._split(path)
        if found is None or not found[1].parts:
            return found is not None
        root, relative = found
        patterns = (f":(literal){relative}", f":(literal){relative}.py")
        return bool(self._git.at(root).look_up("ls-files", "--", *patterns))

    def tracked_in(self, folder: Path) -> set[str]:
        """Returns the names in a checkout's folder that git tracks."""
        _, listing, _ = self._git.at(folder).attempt("ls-files", "-z")
        return {path.partition("/")[0] for path in listing.split("\0")}

    def follow(self, path: Path) -> Path:
        """Returns what should be used in place of a path from which code is loaded.

        That is its counterpart even if the session has deleted that, as the checkout's copy must not stand
        in for it. A path that no worktree comes with, such as a build folder, stays and is noted.
        """
        counterpart = self.of(path)
        if counterpart is None:
            return path
        if os.path.lexists(counterpart) or os.path.lexists(f"{counterpart}.py") or self.is_tracked(path):
            return counterpart
        self.leave_behind(path)
        return path

    def leave_behind(self, path: Path) -> None:
        """Notes that a checkout's path is still in use, unless it holds only dependencies, or nothing."""
        is_in_virtualenv = any(os.path.lexists(folder / "pyvenv.cfg") for folder in path.parents)
        if os.path.lexists(path) and not is_in_virtualenv and _DEPENDENCY_FOLDERS.isdisjoint(path.parts):
            self.left_behind.append(path)

    def _split(self, path: Path) -> tuple[Path, Path] | None:
        """Returns the checkout that an absolute path is in, and the path from there."""
        if not path.is_absolute():
            return None
        # As it is written, and then with its links followed.
        for spell in (os.path.normpath, os.path.realpath):
            # Most paths are far from any checkout, and texts are far quicker to compare.
            if not (text := spell(path)).startswith(self._beginnings):
                continue
            spelling = Path(text)
            if spelling.is_relative_to(self.worktree):
                return None
            sibling = Path(*spelling.parts[: len(self._siblings.parts)])
            is_in_sibling = sibling.parent == self._siblings.parent and sibling.match(self._siblings.name)
            for root in [sibling] if is_in_sibling else self._checkouts:
                if spelling.is_relative_to(root):
                    return root, spelling.relative_to(root)
        return None
