"""The bare repository in the store that has the board's records of one of the user's repositories.

Recorded runs, discards, read marks and landed work are refs there, so that they are never among the user's.
They must outlast the user's `git gc`, and go when their session is purged:

    objects/          every object that the board's own commands write. It borrows history/ and the user's
    held/SESSION/     a hard link to each of those objects that the session's refs need
    history/          the user's commits that records build on, by hard links where the disk allows

So the file system counts an object's users, and no `git gc` need ever walk a large history here.
"""

import math
import os
import re
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Self

from attrs import frozen

from ...domain.session.record import Session
from ...domain.worktree import Seed, command_to_show
from ..durability import flush, flush_objects
from ..files import delete_folder, link_or_copy, locked, replace_file
from ..git_folders import shared_git_folder
from ..hooks import without_hooks
from ..own_git.folder import OwnGit
from ..own_git.object_sharing import LARGE_FILES, share_objects
from ..runner import OWN_IDENTITY, Git

PREFIX = "refs/agent-board"
# A commit for history/ is compared with this many of those that were last put there.
_TIPS_COMPARED = 20
# An object that no session holds was written to show a diff, which nobody reads for this many seconds.
_UNHELD_SECONDS = 24 * 3600


@frozen
class Records:
    """One session's records."""

    folder: Path
    session_id: str
    # Git at the user's main checkout. There and in the session's checkout it sees the records' objects, and
    # writes its own among them.
    git: Git
    # The user's git folder, and then those of the board's worktrees among the session's checkouts.
    _sources: tuple[Path, ...]
    _base: str | None

    @classmethod
    def open(cls, git: Git, folder: Path, session: Session) -> Self:
        """Returns a session's records in `folder`, making that if need be. `git` is at the main checkout."""
        work = session.work
        checkouts = filter(None, [work.checkout, work.worktree.source if work.worktree else None])
        return cls.of(git, folder, session.id, list(checkouts), work.base)

    @classmethod
    def of(cls, git: Git, folder: Path, session_id: str, checkouts: Sequence[str], base: str | None) -> Self:
        """Is like `open`. The first of the `checkouts` is the one that the session works in."""
        users = shared_git_folder(git.folder).resolve()
        _make(git, folder, users)
        own = [OwnGit.beside(checkout).folder for checkout in checkouts]
        sources = (users, *filter(Path.is_dir, own))
        borrowed = (source / "objects" for source in sources[1:])
        seeing = git.borrowing(*borrowed, writing_to=folder / "objects", also_in=checkouts)
        return cls(folder, session_id, seeing, sources, base)

    @property
    def bare(self) -> Git:
        """Git in the records themselves, where their refs are."""
        git = without_hooks(self.git.at(self.folder)).using(GIT_DIR=str(self.folder), **OWN_IDENTITY)
        # The session may have made a shallow fetch.
        if shallow := next(filter(Path.exists, (each / "shallow" for each in self._sources[1:])), None):
            git = git.using(GIT_SHALLOW_FILE=str(shallow))
        return git.borrowing(*(source / "objects" for source in self._sources[1:]))

    def ref(self, kind: str) -> str:
        return f"{PREFIX}/{kind}/{self.session_id}"

    def writing(self) -> AbstractContextManager[None]:
        """Hold this from writing objects until they are kept, so that no purge frees one in between."""
        return locked(self.folder / "lock", shared=True)

    def keep(self, ref: str, tip: str, base: str | None = None) -> None:
        """Points a ref at a commit or tree, and holds all that this has beyond the commit `base`."""
        bases = list(filter(None, [base or self._base]))
        for each in bases:
            self.keep_in_history(each)
        needed = self._objects([tip], [*bases, *(f"{each}^{{tree}}" for each in bases), ref])
        held, pool = self.folder / "held" / self.session_id, self.folder / "objects"
        for name in self._copy(needed, held):
            link_or_copy(held / name, pool / name)
        self._share_large_files()
        for objects in (pool, *(source / "objects" for source in self._sources)):
            flush_objects(objects)
        self.bare("update-ref", ref, tip)

    def keep_in_history(self, *tips: str, beyond: str | None = None) -> None:
        """Keeps commits or trees, with all that they need, for as long as the repository has any records.

        `beyond` is a tree that is kept already, and spares a look at the files which it has too.
        """
        history = self.folder / "history"
        if all((history / "tips" / tip).exists() for tip in tips):
            return
        with locked(history / "lock"):
            known = sorted(history.glob("tips/*"), key=lambda file: file.stat().st_mtime)[-_TIPS_COMPARED:]
            names = [file.name for file in known]
            if not known:
                # Far quicker than asking git what a commit needs, and on one disk it takes no room.
                share_objects(self._sources[0], history, ("objects",))
                names = self.git("for-each-ref", "--format=%(objectname)", "refs/heads").split()
            self._copy(self._objects(tips, filter(None, [*names, beyond])), history / "objects")
            self._share_large_files()
            for tip in tips:
                replace_file(history / "tips" / tip, "")

    def keep_seed(self, seed: Seed) -> None:
        self.keep_in_history(seed.head)
        self.keep_in_history(seed.tree, beyond=f"{seed.head}^{{tree}}")

    def keep_large_files(self, before: str, after: str) -> None:
        """Holds the content of the Git LFS files that differ between two trees, against `git lfs prune`."""
        store = self._sources[0] / LARGE_FILES
        if store.is_dir():
            patch = self.git(
                "diff-tree", "-r", "-U0", "--no-textconv", "--no-ext-diff", "-G^oid sha256:", before, after
            )
            for name in re.findall(r"^\+oid sha256:([0-9a-f]{64})$", patch, re.MULTILINE):
                path = Path(name[:2], name[2:4], name)
                with suppress(FileNotFoundError):
                    link_or_copy(store / path, self.large_files / path)

    def give_back_large_files(self) -> None:
        for holder in self.folder.glob("held/*"):
            share_objects(holder, self._sources[0], (LARGE_FILES,))

    def give_back(self, commit: str) -> None:
        """Has the user's repository hold a kept commit again, if its `git gc` has removed that."""
        users = self.git.borrowing()
        if not users.commit(commit):
            has = users("for-each-ref", "--format=%(objectname)", "refs/heads", "refs/remotes").split()
            self._copy(self._objects([commit], has), self._sources[0] / "objects")

    def give_back_seed(self, seed: Seed) -> None:
        self.give_back(seed.commit or seed.head)
        self._copy(self._objects([seed.tree], [f"{seed.head}^{{tree}}"]), self._sources[0] / "objects")

    def lend(self, objects: Iterable[str]) -> None:
        """Copies objects into the git folder of the session's worktree, which does not see the records."""
        self._copy(objects, self._sources[1] / "objects")

    def lend_seed(self, seed: Seed) -> None:
        self.lend(self._objects([seed.tree], [f"{seed.head}^{{tree}}"]))

    def lend_beyond(self, tips: Sequence[str], commit: str) -> None:
        self.lend(self._objects(tips, [commit, f"{commit}^{{tree}}"]))

    def refs(self) -> dict[str, str]:
        listing = self.bare("for-each-ref", "--format=%(refname) %(objectname)", *_patterns(self.session_id))
        return dict(map(str.split, listing.splitlines()))

    @property
    def large_files(self) -> Path:
        """The folder with the content of the Git LFS files that it holds."""
        return self.folder / "held" / self.session_id / LARGE_FILES

    def command_to_show(self, name: str) -> str:
        return command_to_show(self.folder, name)

    def _objects(self, tips: Sequence[str], without: Iterable[str]) -> list[str]:
        listing = ("rev-list", "--objects", "--no-object-names", "--missing=allow-any")
        # Only what is left out may be missing.
        left_out = "".join(f"^{each}\n" for each in without)
        return self.bare(*listing, *tips, "--ignore-missing", "--stdin", "--", stdin=left_out).split()

    def _copy(self, objects: Iterable[str], into: Path) -> list[Path]:
        """Puts objects into a folder of objects, loose if they are that somewhere, and else in a pack.

        Returns the paths within that folder of the files that have them.
        """
        pool, packed, files = self.folder / "objects", [], []
        is_held = into.parent.name == "held"
        for name in objects:
            path = Path(name[:2], name[2:])
            homes = (into, pool, *(source / "objects" for source in self._sources))
            home = next((each for each in homes if (each / path).exists()), None)
            if home is None:
                packed.append(name)
                continue
            files.append(path)
            if home != into:
                # The links of a file among the records' objects must count only those who hold it.
                link_or_copy(home / path, into / path, may_link=is_held == (home == pool))
        if packed:
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                names = "".join(f"{name}\n" for name in packed)
                self.bare("pack-objects", "--quiet", f"{scratch}/pack", stdin=names)
                for file in _files_in(Path(scratch)):
                    files.append(Path("pack", file.name))
                    link_or_copy(file, into / files[-1])
        return files

    def _share_large_files(self) -> None:
        """Git LFS has one place for them, in the user's repository, and a worktree's goes with it."""
        for source in self._sources[1:]:
            share_objects(source, self._sources[0], (LARGE_FILES,))


def forget(git: Git, folder: Path, session_id: str, *, is_last: bool) -> None:
    """Deletes a session's records, and frees what no other session holds.

    If it `is_last` of the repository's sessions, the whole folder goes. The repository itself may be gone.
    """
    held, pool = folder / "held" / session_id, folder / "objects"
    if not (folder / "history").is_dir():
        return
    with locked(folder / "lock"):
        if is_last and not any(each != held for each in folder.glob("held/*")):
            delete_folder(folder)
            return
        bare = without_hooks(git.at(folder)).using(GIT_DIR=str(folder))
        refs = bare("for-each-ref", "--format=delete %(refname)", *_patterns(session_id))
        if refs:
            bare("update-ref", "--stdin", stdin=f"{refs}\n")
        names = [file.relative_to(held) for file in _files_in(held)]
        delete_folder(held)
        _free(pool / name for name in reversed(names))
        _free_old_leftovers(folder)


def _patterns(session_id: str) -> list[str]:
    return [f"{PREFIX}/*/{session_id}", f"{PREFIX}/*/{session_id}/*"]


def _free(files: Iterable[Path], unless_newer_than: float = math.inf) -> None:
    for file in files:
        with suppress(FileNotFoundError):
            status = file.stat()
            if status.st_nlink == 1 and status.st_mtime < unless_newer_than:
                file.unlink()


def _free_old_leftovers(folder: Path) -> None:
    """Frees the objects that nobody has ever held. It looks at them all, and so does that once a day."""
    mark, long_ago = folder / "swept", time.time() - _UNHELD_SECONDS
    if not mark.exists() or mark.stat().st_mtime < long_ago:
        _free(folder.glob("objects/??/*"), long_ago)
        mark.touch()


def _files_in(folder: Path) -> list[Path]:
    """Lists the files under a folder. A pack's index comes after it, as git takes it to be there by that."""
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sorted(files, key=lambda file: file.suffix == ".idx")


def _make(git: Git, folder: Path, users: Path) -> None:
    """Makes the repository unless it is there, and has it borrow from wherever the user's now is."""
    if not (folder / "history").is_dir():
        folder.parent.mkdir(0o700, exist_ok=True)
        with locked(folder.parent / "lock"):
            object_format = f"--object-format={git('rev-parse', '--show-object-format')}"
            without_hooks(git).at("/")("init", "--quiet", "--bare", "--template=", object_format, str(folder))
            flush([folder / "HEAD", folder / "config"])
            (folder / "history/objects").mkdir(parents=True, exist_ok=True)
    _ensure(folder / "objects/info/alternates", os.fsencode(f"../history/objects\n{users}/objects\n"))
    if (users / "shallow").exists():
        # Once the user has fetched more, the records still lack it.
        files = filter(Path.exists, (users / "shallow", folder / "shallow"))
        commits = sorted({line for file in files for line in file.read_bytes().splitlines(keepends=True)})
        _ensure(folder / "shallow", b"".join(commits))


def _ensure(file: Path, content: bytes) -> None:
    if not (file.exists() and file.read_bytes() == content):
        replace_file(file, content)
