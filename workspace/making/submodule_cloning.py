"""Fills a new worktree's submodules, so that each is to git what it is in the user's checkout.

Each is cloned from the user's own clone, which is at hand, needs no login and has commits that were never
pushed. One that the user has not initialised stays empty, as it is for them.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ...domain.review.patches import SUBMODULE
from ...domain.worktree import Seed
from ..checkouts import uncommitted, work_so_far
from ..git_folders import git_folder
from ..hooks import without_hooks
from ..own_config import add_settings, read_settings
from ..own_git.object_sharing import LARGE_FILES, share_objects
from ..own_git.users_side import users_files
from ..runner import Git, GitFailed
from ..submodules import submodules
from . import filters
from .inherited_config import share_git_crypt_keys
from .seeding import apply_seed

# A new clone has its own format and branches. What the user's includes is copied in place of the include.
_OWN_SETTINGS = ("extensions.", "branch.", "include.", "includeif.")
_INFO_FILES = ("exclude", "attributes", "sparse-checkout")


def fill_submodules(tree: Git, source: Path, seed: Seed | None, joined: Sequence[Path] = ()) -> list[str]:
    """Checks out each submodule, with the seed's work in it. Returns a note for each that can't be had.

    `joined` are the checkouts that the seed was taken from, if those are several.
    """
    notes: list[str] = []
    origins = [Path(seed.taken_from)] if seed and seed.taken_from else joined
    for path, name, commit in _wanted(tree, seed.tree if seed else "HEAD"):
        inner = tree.at(tree.folder / path)
        seeds_clones = [each / path for each in origins if _has_clone(each / path)]
        clones = list(filter(_has_clone, (source / path, *seeds_clones)))
        if not (clones or _has_clone(inner.folder) or tree.look_up("config", f"submodule.{name}.url")):
            continue
        try:
            if not _has_clone(inner.folder):
                _clone(tree, path, name, clones)
            _check_out(inner, commit, clones, "--force")
            inner_seeds = {each: _seed_of(tree.at(each), commit) for each in seeds_clones}
            with_work = [each for each in seeds_clones if inner_seeds[each].tree != commit]
            inner_seed = inner_seeds[(with_work or seeds_clones)[-1]] if seeds_clones else None
            if len({inner_seeds[each].tree for each in with_work}) > 1:
                notes.append(
                    f"Of the uncommitted work in the submodule {path}, it has only that in {with_work[-1]}."
                )
            if inner_seed and with_work:
                seeds_clone = with_work[-1]
                share_objects(git_folder(seeds_clone), git_folder(inner.folder), (LARGE_FILES,))
                apply_seed(inner, inner_seed, fetch_from=seeds_clone)
            notes += filter(None, [filters.filter_again(without_hooks(inner))])
            notes += fill_submodules(inner, source / path, inner_seed)
        except GitFailed as error:
            # Git takes an empty folder for unchanged, and one at another commit for the session's work.
            shutil.rmtree(inner.folder)
            inner.folder.mkdir()
            notes.append(f"The submodule {path} is empty, as git could not fill it: {error}.")
    return notes


def follow_moved_submodules(tree: Git, sources: Sequence[Path], before: str) -> None:
    """Moves each submodule that is still as the commit `before` has it to where HEAD has it.

    Git does not, and the next commit of everything would move it back. `sources` are checkouts whose clones
    may have the new commits.
    """
    earlier = {path: commit for path, _, commit in _wanted(tree, before)}
    for path, _, commit in _wanted(tree, "HEAD"):
        inner, was = tree.at(tree.folder / path), earlier.get(path)
        if was and was != commit and _has_clone(inner.folder) and inner.commit("HEAD") in (was, commit):
            clones = [each / path for each in sources if _has_clone(each / path)]
            _check_out(inner, commit, clones, "--merge")
            follow_moved_submodules(inner, clones, was)


def put_work_in(inner: Git, source: Path, seed: Seed) -> None:
    """Has a submodule be at a seed, whose objects are in the clone `source`."""
    _check_out(inner, seed.head, [source], "--force")
    apply_seed(inner, seed, fetch_from=source)


def _wanted(tree: Git, version: str) -> list[tuple[str, str, str]]:
    """Returns the path, name and commit of each submodule that has a folder."""
    # The .gitmodules file comes with a clone, and could name any place.
    names = {
        path: name
        for path, name in submodules(tree).items()
        if not any(".." in each.parts or each.is_absolute() for each in (Path(path), Path(name)))
    }
    if not names:
        return []
    entries = tree.names("ls-tree", "-z", version, "--", *(f":(literal){path}" for path in names))
    # Each is "mode type id\tpath".
    fields = (entry.partition("\t") for entry in entries if entry.startswith(SUBMODULE))
    return [(path, names[path], about.split()[2]) for about, _, path in fields if path in names]


def _has_clone(folder: Path) -> bool:
    return (folder / ".git").exists()


def _clone(tree: Git, path: str, name: str, clones: list[Path]) -> None:
    if not clones:
        without_hooks(tree)("submodule", "update", "--checkout", "--", path)
        return
    folder, record = tree.folder / path, git_folder(tree.folder) / "modules" / name
    theirs, inner = tree.at(clones[0]), tree.at(folder)
    # An attempt that was cut short may have left it.
    shutil.rmtree(record, ignore_errors=True)
    record.parent.mkdir(parents=True, exist_ok=True)
    local = without_hooks(tree).using("protocol.file.allow=always", "clone.rejectShallow=false")
    options = ("--quiet", "--no-checkout", "--origin=origin", f"--separate-git-dir={record}")
    local("clone", *options, "--", str(theirs.folder), str(folder))
    inner("config", "core.worktree", str(folder))
    # A commit counts as pushed by what the real remotes have, not by what the other clone has.
    remotes = ("--quiet", "--prune", "--update-shallow", "--no-recurse-submodules")
    local.at(folder)("fetch", *remotes, str(theirs.folder), "+refs/remotes/*:refs/remotes/*")
    inner("config", "--remove-section", "remote.origin")
    _inherit(inner, theirs)


def _inherit(inner: Git, theirs: Git) -> None:
    """Gives a new clone the settings, hooks, patterns and keys of the one that it was made from."""
    record, their_record = git_folder(inner.folder), git_folder(theirs.folder)
    settings = read_settings(theirs, "--local")
    if (their_record / "config.worktree").exists():
        settings |= read_settings(theirs, "--worktree")
    keys = [key for key in settings if not key.startswith(_OWN_SETTINGS)]
    have = read_settings(inner, "--local")
    add_settings(inner, [(k, value) for k in keys if k not in have for value in settings[k]])
    # Copies, as in a worktree, so that an installer of hooks changes none of the user's.
    for name, file in users_files(str(their_record)).by_name.items():
        if name.startswith("hooks/"):
            file.write(record / name)
    share_objects(their_record, record, (LARGE_FILES,))
    for name in _INFO_FILES:
        if (their_record / "info" / name).is_file():
            (record / "info").mkdir(exist_ok=True)
            shutil.copy(their_record / "info" / name, record / "info")
    share_git_crypt_keys(record, theirs.folder)


def _check_out(inner: Git, commit: str, clones: list[Path], how: Literal["--force", "--merge"]) -> None:
    inner = without_hooks(inner)
    fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
    for clone in clones:
        if not inner.commit(commit):
            inner.using("protocol.file.allow=always").attempt(*fetch, str(clone), commit)
    if not inner.commit(commit):
        inner(*fetch, "origin", commit)
    filters.write_files(inner, "checkout", "--quiet", how, "--detach", "--no-recurse-submodules", commit)


def _seed_of(clone: Git, commit: str) -> Seed:
    """Returns a submodule's part of a seed. Uncommitted work counts if it is still at the seed's commit."""
    if clone.commit("HEAD") == commit and uncommitted(clone):
        return work_so_far(clone, ())
    return Seed(commit, commit, str(clone.folder))
