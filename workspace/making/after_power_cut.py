"""Mends what a power cut can do to a worktree: files that are empty, cut short, or that end in zeros.

Each such file is compared with its last record, or else with HEAD. What is replaced is kept.
"""

import glob
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from ...domain.session.parts.history import Snapshot
from ...domain.worktree import Seed, Worktree
from ..checkouts import take_into_index, uncommitted
from ..drafts import drafts, put_in_place
from ..hooks import without_hooks, without_monitor
from ..own_git.folder import OwnGit
from ..records.repository import Records
from ..runner import Git
from ..unseen_files import ignored_paths
from .mending import mend

# A disk writes whole blocks, of a multiple of this many bytes.
_BLOCK = 512


def mend_worktree(records: Records, worktree: Worktree, recorded: Snapshot | None, keep: Path) -> list[str]:
    """Returns the files that it has restored. As they were found, they are in `keep`."""
    own, folder = OwnGit.beside(worktree.path), Path(worktree.path)
    _mend_git_folder(own, records.git.borrowing().at(folder))
    if folder.exists():
        mend(records.git.borrowing(), worktree)
    # A removal that was under way may yet put the folder back.
    elif (own.folder / "index").exists() and (
        asides := list(folder.parent.glob(f"{glob.escape(folder.name)}.*/.git"))
    ):
        folder = asides[0].parent
    else:
        return []
    seeing = records.git.borrowing(records.folder / "objects", also_in=[str(folder)])
    tree = without_hooks(without_monitor(seeing.at(folder)))
    changed = tree.names("ls-files", "-z", "--modified", "--others", "--exclude-standard")
    changed += tree.names("diff-index", "-z", "--name-only", "--cached", "--no-renames", "HEAD", "--")
    suspects = {path for path in changed if _looks_cut(folder / path)}
    if not suspects:
        return []
    with tempfile.TemporaryDirectory() as scratch:
        expected = tree.using("core.splitIndex=false", GIT_INDEX_FILE=f"{scratch}/index")
        _expect(expected, worktree, recorded)
        with drafts(expected, suspects.intersection(expected.names("ls-files", "-z"))) as whole:
            damaged = sorted(path for path in suspects if _is_cut_from(folder / path, whole / path))
            for path in damaged:
                (keep / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(folder / path, keep / path)
            put_in_place(whole, folder, damaged)
    return damaged


def empty_files(git: Git, worktree: Worktree) -> list[str]:
    """Returns the changed or ignored files with no content. They may have had some that no record has."""
    tree = without_hooks(without_monitor(git.at(worktree.path)))
    paths = [*uncommitted(tree, worktree.copied, submodules=False), *ignored_paths(tree)]
    return [
        path
        for path in paths
        if _looks_cut(file := tree.folder / path) and not file.read_bytes().strip(b"\0")
    ]


def _mend_git_folder(own: OwnGit, tree: Git) -> None:
    """Removes what git can't read. The worktree's ordinary mending then makes that again."""
    for pattern in ("objects/??/*", "refs/**/*", "*HEAD"):
        for file in own.folder.glob(pattern):
            if file.is_file() and not file.stat().st_size:
                file.unlink()
    index = own.folder / "index"
    if own.exists and tree.folder.exists() and index.exists():
        own.point_worktree_here()
        is_whole = index.stat().st_size and not without_monitor(tree).attempt("ls-files", "--unmerged")[0]
        if not is_whole:
            index.unlink()


def _expect(index: Git, worktree: Worktree, recorded: Snapshot | None) -> None:
    """Fills an index with HEAD, and over that the uncommitted work that was last recorded."""
    index("read-tree", "HEAD")
    if work := Seed(recorded.head, recorded.commit) if recorded else worktree.seed:
        head, files = work.head, work.tree
        committed_since = set(
            index.names("diff-tree", "-r", "-z", "--name-only", "--no-renames", head, "HEAD")
        )
        take_into_index(index, head, files, lambda path: path not in committed_since)


def _looks_cut(file: Path) -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    with suppress(OSError), file.open("rb") as opened:
        size = opened.seek(0, os.SEEK_END)
        opened.seek(max(0, size - 1))
        return size % _BLOCK == 0 or opened.read() == b"\0"
    return False


def _is_cut_from(file: Path, whole: Path) -> bool:
    if whole.is_symlink() or not whole.is_file():
        return False
    found, wanted = file.read_bytes(), whole.read_bytes()
    return found != wanted and wanted.startswith(found.rstrip(b"\0"))
