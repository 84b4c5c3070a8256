"""Gives a worktree that release 0.2.0 or an earlier one made the git folder that all have now.

Such a worktree is an ordinary one, with its index and the rest in git's record of it. Or it was confined,
and has a git folder inside that record. Either is copied, and only then is the worktree pointed at the copy,
so a conversion that is cut short can begin again. `git` is at the repository's main checkout.
"""

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from ...domain.confinement.enclosure import Enclosure
from ...domain.worktree import Worktree
from ..config_text import config_text, listed_settings
from ..files import delete_folder, replace_file
from ..own_git.folder import OwnGit, Ties
from ..own_git.followed import Followed, save_followed
from ..own_git.own_refs import OwnRefs
from ..own_git.users_side import STASH, SYMBOLIC, users_refs
from ..redirection.side_folder import side_folder
from ..runner import Git
from .registering import bar_record

_CONFINED, _SETTINGS = "confined", "board-config"
# These are about the record itself, or were links to the user's. The config is written anew.
_NOT_COPIED = (
    "commondir", "gitdir", "locked", "reftable", "config", "config.worktree", "hooks", "modules",
    "exclude", "attributes", "alternates", "*.lock", "fsmonitor--daemon*", f"{_CONFINED}*", _SETTINGS,
)  # fmt: skip


def is_of_earlier_release(record: Path) -> bool:
    """True if git's record has the state of a worktree. Today it has only a HEAD."""
    return (record / "index").exists() or (record / _CONFINED).is_dir()


def convert(git: Git, worktree: Worktree, record: Path) -> None:
    own, branch = OwnGit.beside(worktree.path), f"refs/heads/{worktree.branch}"
    was_confined = (record / _CONFINED / "config").exists()
    old = record / _CONFINED if was_confined else record
    in_old = git.using(GIT_DIR=str(old))
    delete_folder(own.home)
    own.home.mkdir(0o700)
    left_out = shutil.ignore_patterns(*_NOT_COPIED)
    tops = {str(old / name) for name in ("", "info", "objects/info")}
    shutil.copytree(
        old, own.folder, symlinks=True, ignore=lambda at, names: left_out(at, names) if at in tops else ()
    )
    if (own.folder / "refs/heads").is_file():
        # Where refs are in a reftable, this only keeps older versions of git away.
        (own.folder / "refs/heads").unlink()
    refs = OwnRefs(own.folder)
    on_branch = in_old.look_up("symbolic-ref", "--quiet", "HEAD")
    refs.set("HEAD", SYMBOLIC + on_branch if on_branch else in_old("rev-parse", "HEAD"))
    _copy_settings(git, record, old, own)
    _copy_submodules(git, record / "modules", own.folder / "modules")
    object_format = git("rev-parse", "--show-object-format")
    ties = Ties(str(git.folder), str(record.parent.parent), str(record), object_format, branch)
    if was_confined:
        ties = _as_confined(git, own, ties)
    else:
        _copy_own_stash(git, {worktree.branch, *_branches_visited(in_old)}, own)
    own.save(ties)


def tidy_record(git: Git, worktree: Worktree, record: Path) -> None:
    """Removes what a converted worktree has left in the user's repository. The old index protects objects."""
    for name in (_CONFINED, "modules"):
        delete_folder(record / name)
    for file in (*record.glob("board-*"), record / f"{_CONFINED}.json"):
        file.unlink(missing_ok=True)
    _forget_include(git, record.name)
    bar_record(record)
    git.using(GIT_DIR=str(record)).attempt("symbolic-ref", "HEAD", f"refs/heads/{worktree.branch}")


def _as_confined(git: Git, own: OwnGit, ties: Ties) -> Ties:
    given = None
    with suppress(FileNotFoundError, ValueError):
        _, given = json.loads(Path(ties.record, f"{_CONFINED}.json").read_bytes())
    # Its packed refs were its copy of the user's.
    users = users_refs(ties.repository, git.variables).by_name
    save_followed(
        own, Followed({name: at for name, at in OwnRefs(own.folder).packed().items() if name in users})
    )
    store = str(own.worktree.parent.parent)
    return evolve(
        ties, given=given, enclosure=Enclosure(ties.project, str(own.worktree), (ties.project, store))
    )


def _copy_settings(git: Git, record: Path, old: Path, own: OwnGit) -> None:
    settings = []
    for file in filter(Path.exists, (record / "config.worktree", old / _SETTINGS)):
        for key, value in listed_settings(
            git("config", "--list", "-z", "--no-includes", "--file", str(file))
        ):
            if (key, value) != ("include.path", _SETTINGS):
                # A setting may name a file that has just been copied.
                settings.append((key, value.replace(f"{old}/", f"{own.folder}/")))
    replace_file(own.boards_config, config_text(settings), 0o600)


def _copy_submodules(git: Git, old: Path, new: Path) -> None:
    """Copies the clones of the submodules, and points each one's folder and its copy at each other."""
    if not old.is_dir():
        return
    shutil.copytree(old, new, symlinks=True, ignore=shutil.ignore_patterns("fsmonitor--daemon*"))
    for head in old.rglob("HEAD"):
        clone, copy = head.parent, new / head.parent.relative_to(old)
        named = git.look_up("config", "--file", str(clone / "config"), "core.worktree")
        if named and (clone / "objects").is_dir():
            folder = Path(os.path.normpath(clone / named))
            git("config", "--file", str(copy / "config"), "core.worktree", str(folder))
            if (folder / ".git").is_file():
                replace_file(folder / ".git", f"gitdir: {copy}\n")


def _branches_visited(tree: Git) -> set[str]:
    steps = tree.look_up("reflog", "--no-show-signature", "--format=%gs") or ""
    return set(re.findall(r"^checkout: moving from \S+ to (\S+)$", steps, re.MULTILINE))


def _copy_own_stash(git: Git, branches: set[str], own: OwnGit) -> None:
    """Gives the worktree the entries that were made on its branches. The user's stash stays as it is."""
    layout = "--format=%H %cn <%ce> %cd%x09%gs"
    entries = git.names("stash", "list", "-z", "--no-show-signature", "--date=raw", layout)
    starts = [f"\t{words} {branch}:" for branch in branches for words in ("WIP on", "On")]
    made_here = [each for each in entries if any(start in each for start in starts)]
    if made_here:
        commits = [entry.split()[0] for entry in reversed(made_here)]
        earlier = ["0" * len(commits[0]), *commits]
        lines = (f"{before} {entry}\n" for before, entry in zip(earlier, reversed(made_here), strict=False))
        replace_file(own.folder / "logs" / STASH, "".join(lines))
        OwnRefs(own.folder).set(STASH, commits[-1])


def remove_landing_worktree(git: Git, folder: Path) -> None:
    """Removes the worktree in which an earlier release checked landings. It never holds anybody's work."""
    if not folder.exists():
        return
    for each in (folder, side_folder(folder)):
        delete_folder(each)
    git.attempt("worktree", "remove", "--force", "--force", str(folder))
    _forget_include(git, folder.name)


def _forget_include(git: Git, record_name: str) -> None:
    git.attempt("config", "--local", "--remove-section", f"includeIf.gitdir:./worktrees/{record_name}")
