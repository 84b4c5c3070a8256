"""Copies files from the user's checkout that a new worktree needs, and that git did not check out."""

import filecmp
import json
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from attrs import Factory, define

from ...domain.machines import GIVEN, replica_around
from ..files import changed_ns, read_text
from ..runner import Git


@define
class Brought:
    # The paths that were written or deleted in the worktree.
    paths: list[str] = Factory(list)
    # The paths that could not be copied, each with the reason.
    failures: list[str] = Factory(list)


@define
class LocalFiles(Brought):
    """All that a worktree has been given from the user's checkout."""

    # Those of the paths that .worktreeinclude names.
    included: list[str] = Factory(list)

    def without(self, unwanted: Collection[str]) -> "LocalFiles":
        paths, included = ([p for p in each if p not in unwanted] for each in (self.paths, self.included))
        return LocalFiles(paths, self.failures, included)


def bring(tree: Git, source: Git, wanted: Iterable[Path], *, with_edits: bool) -> Brought:
    """Copies the untracked files at or under the `wanted` paths, and `with_edits` uncommitted edits too.

    Nothing is replaced in which the worktree differs from the user's commit, as that is a session's work.
    """
    tops = sorted(set(wanted))
    files = with_link_targets(source.folder, tops)
    if with_edits:
        # The user may have deleted some.
        files |= {path for top in tops for path in files_under(tree.folder, top)}
    differing = sorted(path for path in files if not _is_alike(path, source.folder, tree.folder))
    brought = Brought()
    if not differing or not (head := source.commit("HEAD")):
        return brought
    within = ("--", *{f":(literal){Path(*path.parts[:2])}" for path in differing})
    tracked = set(source.names("ls-tree", "-r", "-z", "--name-only", head, *within))
    own_work = set(tree.names("diff", "--name-only", "-z", "--no-renames", head, *within))
    for path in differing:
        if str(path) in tracked:
            is_wanted = with_edits and str(path) not in own_work
        else:
            is_wanted = not os.path.lexists(tree.folder / path)
        if is_wanted and not _link_above(tree.folder, path):
            try:
                _copy(path, source.folder, tree.folder)
                brought.paths.append(str(path))
            except OSError as error:
                brought.failures.append(f"{path} ({error.strerror})")
    return brought


def included_files(source: Git) -> list[Path]:
    """Returns the ignored files that .worktreeinclude names."""
    if replica_around(str(source.folder)):
        # It has no ignored files but those that the user has listed for its machine.
        return list(map(Path, json.loads(read_text(source.folder / GIVEN / "files" / "listed") or "[]")))
    if not (source.folder / ".worktreeinclude").is_file():
        return []
    # Given the file itself, git would take lines that end in CR for one long pattern.
    text = (source.folder / ".worktreeinclude").read_text("utf-8-sig", errors="surrogateescape")
    lines = (re.sub(r"(?<!\\) +$", "", line) for line in text.split("\n") if "\0" not in line)
    patterns = [f"--exclude={line}" for line in lines if line and not line.startswith("#")]
    if not patterns:
        return []
    wanted = source("ls-files", "-z", "--others", "--ignored", *patterns)
    _, ignored, _ = source.attempt("check-ignore", "-z", "--stdin", stdin=wanted)
    return [Path(path) for path in ignored.split("\0") if path]


def stamp_of_included_files(source: Git) -> str:
    """Returns a text that changes whenever one of them does. It is empty if there are none."""
    return " ".join(f"{path}:{changed_ns(source.folder / path)}" for path in included_files(source))


def files_under(root: Path, path: Path) -> Iterator[Path]:
    """Yields the files and links at or under a path, relative to `root`. It follows no link."""
    if link := _link_above(root, path):
        yield link
    elif (root / path).is_symlink() or (root / path).is_file():
        yield path
    else:
        for parent, folders, files in os.walk(root / path):
            # A .git file belongs to a submodule or a worktree, which a copy would claim to be.
            if ".git" in files:
                folders.clear()
                continue
            entries = (Path(parent, name) for name in (*folders, *files))
            yield from (each.relative_to(root) for each in entries if each.is_symlink() or each.is_file())


def _link_above(root: Path, path: Path) -> Path | None:
    """Returns the link among the folders above a path, if there is one."""
    return next((folder for folder in reversed(path.parents[:-1]) if (root / folder).is_symlink()), None)


def with_link_targets(root: Path, tops: list[Path]) -> set[Path]:
    """Returns the files under some paths, and under whatever their links point at in the checkout."""
    found: set[Path] = set()
    pending = list(tops)
    while pending:
        for path in set(files_under(root, pending.pop())) - found:
            found.add(path)
            if (root / path).is_symlink() and not (target := _link_for_copy(root, path)).is_absolute():
                pending.append(Path(os.path.normpath(path.parent / target)))
    return found


def _link_for_copy(root: Path, path: Path) -> Path:
    """Returns what a copy of a link must hold to lead to the same thing from another checkout."""
    text = (root / path).readlink()
    target = Path(os.path.normpath(root / path.parent / text))
    if not target.is_relative_to(root) or target.is_relative_to(root / ".git") or target == root:
        return target
    # An installed package works only beside its dependencies.
    leads_to_package = "node_modules" in target.relative_to(root).parts and "node_modules" not in path.parts
    return target if leads_to_package else text


def _is_alike(path: Path, source: Path, tree: Path) -> bool:
    theirs, ours = source / path, tree / path
    if theirs.is_symlink() or ours.is_symlink():
        return theirs.is_symlink() and ours.is_symlink() and ours.readlink() == _link_for_copy(source, path)
    is_readable = theirs.is_file() and os.access(theirs, os.R_OK)
    return is_readable and ours.is_file() and filecmp.cmp(theirs, ours, shallow=False)


def _copy(path: Path, source: Path, tree: Path) -> None:
    theirs, ours = source / path, tree / path
    ours.parent.mkdir(parents=True, exist_ok=True)
    if theirs.is_symlink():
        ours.unlink(missing_ok=True)
        ours.symlink_to(_link_for_copy(source, path))
    elif not theirs.exists():
        ours.unlink()
    else:
        if ours.is_symlink():
            ours.unlink()
        shutil.copy2(theirs, ours)
