"""Tells a session's work from its worktree's *furnishings*: what we, a hook or set-up made or changed there.

A list in the worktree's git folder has each one's path and content. A furnishing is no work for as long as
it is as listed. Git is told to ignore the untracked ones, so that the session's own `git add -A` passes them
by. Tracked ones can't be hidden safely, and are put back whenever we stage the session's work.
"""

import hashlib
import json
import os
import stat
import time
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import cattrs
from attrs import Factory, define, evolve, frozen

from ..domain.worktree import Target
from .files import changed_ns, replace_file
from .formats import ignore_pattern
from .git_folders import git_folder
from .line_ends import as_checked_out
from .own_config import add_settings
from .runner import Git
from .tool_folders import TOOL_FOLDERS

_LIST, EXCLUDE_FILE = "board-furnishings.json", "board-exclude"
# The content of a path that set-up deleted, of a dependency folder, and of a repository with work in it.
_ABSENT, _ANY_FOLDER, _HAS_WORK = "absent", "folder", "work"

# In place of the base that it was last set up at, if its dependencies have been taken out since.
CLEANED = "a cleaning"

_Kind = Literal["tracked", "untracked", "ignored"]


@frozen
class _Furnishing:
    kind: _Kind
    content: str
    # The file's change time, which saves reading it again.
    changed_ns: int


@define
class _List:
    by_path: dict[str, _Furnishing] = Factory(dict)
    # The uncommitted work that the worktree began with.
    seeded: list[str] = Factory(list)
    # The commit that it was furnished at, and the branch that it is to land on.
    head: str = "HEAD"
    target: str | None = None
    targets_remote: str = ""
    # The session's base when the set-up last ran, if that has run more than once.
    set_up_at: str | None = None
    set_up_ended_ns: int = 0
    # The user's own core.excludesFile, whose patterns ours must repeat. None while ours is not in use.
    users_excludes: str | None = None

    @property
    def target_ref(self) -> str:
        return Target(self.target or "", self.targets_remote).ref


def begin(tree: Git, seeded: Iterable[str] = (), target: Target | None = None) -> None:
    """Notes which changes in a new worktree are work, whatever is done to them afterwards."""
    listed = _read(tree)
    listed.seeded = sorted(seeded)
    listed.target, listed.targets_remote = (target.branch, target.remote) if target else (None, "")
    _save(tree, listed)


def set_up_at(tree: Git) -> str | None:
    return _read(tree).set_up_at


def note_set_up_at(tree: Git, base: str) -> None:
    _save(tree, evolve(_read(tree), set_up_at=base))


def note_set_up_again(tree: Git, base: str) -> None:
    _save(tree, evolve(_read(tree), set_up_at=base, set_up_ended_ns=time.time_ns()))


def set_up_ended_ns(tree: Git) -> int:
    return _read(tree).set_up_ended_ns


def is_cleaned(worktree: str) -> bool:
    return set_up_at(Git(worktree, {})) == CLEANED


def forget_all(tree: Git) -> None:
    (git_folder(tree.folder) / _LIST).unlink(missing_ok=True)


def record_changes(tree: Git, *, made_before_ns: int | None = None) -> None:
    """Lists all that differs from the commit, but for the work that the worktree began with."""
    listed = _read(tree)
    kinds = {path: each.kind for path, each in listed.by_path.items()} | _dirty(tree)
    for path in kinds.keys() - listed.seeded:
        if _is_repository(tree.folder / path):
            record_changes(tree.at(tree.folder / path), made_before_ns=made_before_ns)
    if made_before_ns:
        # A path that is gone has no time, and may be the session's doing.
        kinds = {p: kind for p, kind in kinds.items() if 0 < changed_ns(tree.folder / p) < made_before_ns}
    _add(tree, listed, _with_tool_folders_whole(tree, kinds))


def record_paths(tree: Git, paths: Collection[str]) -> None:
    """Lists files that we wrote ourselves, without looking at the rest of the worktree."""
    if not paths:
        return
    dirty = _dirty(tree, *{f":(literal){Path(*Path(path).parts[:2])}" for path in paths})
    # Of a nested repository, git shows only the folder.
    shown = {str(each) for path in paths for each in (path, *Path(path).parents)} & dirty.keys()
    # The session may make git stop ignoring them. Packages are too many, and ignore themselves.
    others = (path for path in paths if not {"npm", "git", *TOOL_FOLDERS} & set(Path(path).parts[:-1]))
    kinds: dict[str, _Kind] = dict.fromkeys(others, "ignored")
    _add(tree, _read(tree), _with_tool_folders_whole(tree, kinds | {path: dirty[path] for path in shown}))


def untouched(tree: Git) -> set[str]:
    """Returns the furnishings that are as they were made. Git is told to show the others from now on."""
    return {*_untouched(tree, _read(tree)), *as_checked_out(tree)}


def versions_to_stage(tree: Git, copied: Collection[str]) -> dict[str, str]:
    """Returns all that `git add --all` would stage and is no work, each with the commit to put it back to.

    The `copied` files are the user's, and are taken out even if the session has committed them.
    """
    listed = _read(tree)
    versions = dict.fromkeys((*as_checked_out(tree), *copied), "HEAD")
    if copied and listed.target:
        within = ("--", *(f":(literal){path}" for path in copied))
        if committed := tree.names("ls-tree", "-r", "-z", "--name-only", "HEAD", *within):
            target = tree.users_commit(listed.target_ref)
            versions |= dict.fromkeys(
                committed, (target and tree.look_up("merge-base", "HEAD", target)) or listed.head
            )
    return _versions_of_listed(tree, listed) | versions


def _versions_of_listed(tree: Git, listed: _List) -> dict[str, str]:
    found = _untouched(tree, listed)
    if not found:
        return {}
    # One that is in the index by now was added on purpose, or came with a merge.
    shown = found.keys() & tree.names("ls-files", "-z", "--others", "--exclude-standard")
    tracked = [path for path, each in found.items() if each.kind == "tracked"]
    return dict.fromkeys(shown, "HEAD") | (_versions_of_tracked(tree, listed, tracked) if tracked else {})


def make_way(tree: Git, commit: str) -> None:
    """Undoes the changes to tracked files that would stop git from merging `commit`."""
    listed = _read(tree)
    tracked = {path for path, each in _untouched(tree, listed).items() if each.kind == "tracked"}
    if tracked:
        tracked &= set(tree.names("diff", "--name-only", "-z", "--no-renames", "HEAD", commit))
        tree("checkout-index", "--force", "--index", "-z", "--stdin", stdin="\0".join(tracked))


def _versions_of_tracked(tree: Git, listed: _List, paths: list[str]) -> dict[str, str]:
    log = ("log", "--format=", "--name-only", "-z", "--no-renames", "--full-history", "--no-merges")
    since = (*log, "--no-show-signature", "--ignore-missing", "HEAD", "MERGE_HEAD", "--not", listed.head)
    # With more than this, they might not fit on a command line.
    within = ("--", *(f":(literal){path}" for path in paths if len(paths) < 1000))
    by_anyone = Counter(tree.names(*since, *within))
    target = filter(None, [tree.users_commit(listed.target_ref)])
    by_session = Counter(tree.names(*since, *target, "--remotes", *within))
    uncommitted = set(tree.names("diff", "--name-only", "-z", "--no-renames", "HEAD", *within))
    return {
        # The session's `git commit -a` may have taken it along.
        path: listed.head if by_session[path] and path not in uncommitted else "HEAD"
        for path in paths
        # Putting it back must never undo someone else's commit of the same change.
        if by_anyone[path] == by_session[path]
    }


def _dirty(tree: Git, *pathspecs: str) -> dict[str, _Kind]:
    options = ("--no-renames", "--untracked-files=all", "--ignore-submodules=none")
    entries = tree.names("status", "--porcelain", "-z", *options, "--", *pathspecs)
    # Each entry is two letters of status, a space and the path.
    return {entry[3:].rstrip("/"): "untracked" if entry[0] == "?" else "tracked" for entry in entries}


def _with_tool_folders_whole(tree: Git, kinds: dict[str, _Kind]) -> dict[str, _Kind]:
    """Lists an untracked folder such as node_modules as one furnishing, whatever is put in it later."""
    folders = {
        path: str(folder)
        for path, kind in kinds.items()
        if kind == "untracked"
        for folder in Path(path).parents
        if folder.name in TOOL_FOLDERS
    }
    if not folders:
        return kinds
    has_tracked = {str(folder) for path in tree.names("ls-files", "-z") for folder in Path(path).parents}
    whole = {path: folder for path, folder in folders.items() if folder not in has_tracked}
    return {whole.get(path, path): kind for path, kind in kinds.items()}


def _add(tree: Git, listed: _List, kinds: dict[str, _Kind]) -> None:
    if not kinds:
        return
    for path in kinds.keys() - listed.seeded:
        if (content := _content(tree, path)) != _HAS_WORK:
            listed.by_path[path] = _Furnishing(kinds[path], content, changed_ns(tree.folder / path))
    listed.head = tree("rev-parse", "HEAD")
    begins_excluding = "untracked" in kinds.values() and listed.users_excludes is None
    if begins_excluding:
        listed.users_excludes = users_excludes(tree)
    _save(tree, listed)
    _write_excludes(tree, listed, listed.by_path)
    if begins_excluding:
        add_settings(tree, [("core.excludesFile", str(git_folder(tree.folder) / EXCLUDE_FILE))])


def users_excludes(tree: Git) -> str:
    """Returns the file of patterns that git would read if it were not given ours."""
    settings = tree.variables.get("XDG_CONFIG_HOME") or f"{tree.variables.get('HOME', '')}/.config"
    default = Path(settings, "git", "ignore")
    return str(tree.folder / (tree.look_up("config", "--type=path", "core.excludesFile") or default))


def _untouched(tree: Git, listed: _List) -> dict[str, _Furnishing]:
    def is_as_listed(path: str, furnishing: _Furnishing) -> bool:
        file = tree.folder / path
        if file.is_file() and changed_ns(file) == furnishing.changed_ns:
            return True
        return _content(tree, path) == furnishing.content

    found = {path: each for path, each in listed.by_path.items() if is_as_listed(path, each)}
    _write_excludes(tree, listed, found)
    return found


def _write_excludes(tree: Git, listed: _List, furnishings: dict[str, _Furnishing]) -> None:
    if listed.users_excludes is None:
        return
    file, theirs = git_folder(tree.folder) / EXCLUDE_FILE, b""
    with suppress(OSError):
        theirs = Path(listed.users_excludes).read_bytes()
    paths = sorted(path for path, each in furnishings.items() if each.kind == "untracked")
    # No pattern can hold a line break.
    patterns = (ignore_pattern(path) for path in paths if "\n" not in path)
    text = b"\n".join([theirs, *map(os.fsencode, patterns), b""])
    if not file.exists() or file.read_bytes() != text:
        replace_file(file, text)


def _content(tree: Git, path: str) -> str:
    """Returns a short text that differs whenever git would see a difference."""
    file = tree.folder / path
    if file.is_symlink():
        return f"link {file.readlink()}"
    if _is_repository(file):
        inner = tree.at(file)
        furnished = untouched(inner)
        return _HAS_WORK if _dirty(inner).keys() - furnished else f"commit {inner.commit('HEAD')}"
    if file.is_dir():
        return _ANY_FOLDER if file.name in TOOL_FOLDERS else _HAS_WORK
    if not file.is_file():
        return _ABSENT
    with file.open("rb") as opened:
        digest = hashlib.file_digest(opened, "sha256").hexdigest()
    return f"{'program' if file.stat().st_mode & stat.S_IXUSR else 'file'} {digest}"


def _is_repository(folder: Path) -> bool:
    return not folder.is_symlink() and (folder / ".git").exists()


def _read(tree: Git) -> _List:
    try:
        return cattrs.structure(json.loads((git_folder(tree.folder) / _LIST).read_bytes()), _List)
    # A power cut can leave it empty. All then counts as work, which loses nothing.
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return _List()


def _save(tree: Git, listed: _List) -> None:
    replace_file(git_folder(tree.folder) / _LIST, json.dumps(cattrs.unstructure(listed)).encode())
