"""Keeps a worktree's own git folder and the user's repository in step.

One thing goes to the repository: the session's branch, with the objects that it needs. The other way go the
user's refs, settings, hooks and other files, by one rule: each copy follows the user's, unless it has been
changed in the worktree. A remote's branches are nobody's work, so there the latest fetch wins.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from ..files import replace_file
from . import by_hand
from .config_copy import follow_settings
from .folder import OwnGit, Ties
from .followed import read_followed, save_followed
from .own_refs import OwnRefs
from .session_branch import exchange_branch
from .users_side import (
    REMOTES,
    SYMBOLIC,
    CopiedFile,
    read_file,
    users_files,
    users_refs,
    users_settings,
)

_MADE_BARE = b"\tbare = true\n"


def exchange(own: OwnGit, variables: Mapping[str, str], *, reads_refs: bool = True) -> Ties:
    """Brings both sides up to date. It runs no git if nothing has changed. Raises Refusal or OSError.

    For a command that `reads_refs` of the user's not at all, those are left as they are.
    """
    with own.locked():
        before = ties = own.ties()
        if _make_what_is_missing(own, ties):
            ties = evolve(ties, followed_refs=None, followed_files=None)
        settings = users_settings(ties.repository, variables)
        if settings.digest != ties.followed_settings or _is_missing_or_empty(f"{own.folder}/config"):
            follow_settings(own, ties, settings.by_name["config"], variables)
            ties = evolve(ties, followed_settings=settings.digest)
        if (files := users_files(ties.repository)).digest != ties.followed_files:
            _follow_files(own, ties, files.by_name)
            ties = evolve(ties, followed_files=files.digest)
        theirs = ties.given
        if reads_refs or ties.followed_refs is None:
            refs = users_refs(ties.repository, variables)
            theirs = refs.by_name.get(ties.branch or "")
            if refs.digest != ties.followed_refs:
                is_complete = _follow_refs(own, ties.branch, refs.by_name)
                ties = evolve(ties, followed_refs=refs.digest if is_complete else "")
        if ties.branch:
            ties = exchange_branch(own, ties, theirs, variables)
        if ties != before:
            own.save(ties)
        return ties


def exchange_around(folder: str | Path, variables: Mapping[str, str]) -> None:
    """Does the exchange for the board's worktree that a folder is in, if it is in one."""
    if own := OwnGit.around(Path(folder)):
        exchange(own, variables)


def _make_what_is_missing(own: OwnGit, ties: Ties) -> bool:
    """Makes the parts that the folder lacks, be it new or damaged. Returns True if its copies have gone."""
    folder = own.folder
    if (own.worktree / ".git").is_file() and not own.is_named_by_worktree:
        own.point_worktree_here()
    wanted: dict[str, Callable[[], str]] = {
        "HEAD": lambda: f"{SYMBOLIC}{ties.branch or 'refs/heads/none'}\n",
        # Git LFS finds the repository's large files by this path too, but only if it is absolute.
        "objects/info/alternates": lambda: f"{ties.repository}/objects\n{own.kept_objects}\n",
    }
    for name, text in wanted.items():
        if _is_missing_or_empty(f"{folder}/{name}"):
            replace_file(folder / name, text())
    # So a `git init` leaves it that is run with GIT_DIR still set, as by the tests in a commit hook.
    with suppress(FileNotFoundError):
        if _MADE_BARE in (config := (folder / "config").read_bytes()):
            replace_file(folder / "config", config.replace(_MADE_BARE, b"\tbare = false\n"), 0o600)
    has_refs, has_hooks = (folder / "packed-refs").exists(), (folder / "hooks").exists()
    if has_refs and has_hooks and (folder / "refs").exists() and own.kept_objects.exists():
        return False
    for name in ("refs/heads", "refs/tags", "hooks", "info"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    own.kept_objects.mkdir(exist_ok=True)
    before = read_followed(own)
    kept = evolve(before, refs=before.refs if has_refs else {}, files=before.files if has_hooks else {})
    save_followed(own, kept)
    return True


def _is_missing_or_empty(file: str) -> bool:
    try:
        return not os.stat(file).st_size  # noqa: PTH116  (making a Path takes longer than the call)
    except FileNotFoundError:
        return True


def _follow_refs(own: OwnGit, branch: str | None, users: Mapping[str, str]) -> bool:
    """Copies in what the user has changed. Returns False if one ref has to wait until it is switched from."""
    refs, before = OwnRefs(own.folder), read_followed(own)
    wanted = {name: value for name, value in users.items() if name != branch}
    # Moving the branch that is checked out would make the files look like a revert of the user's commits.
    in_use = (refs.loose("HEAD") or "").removeprefix(SYMBOLIC)
    is_held_back = in_use in before.refs and in_use != branch and wanted.get(in_use) != before.refs[in_use]
    if is_held_back:
        wanted[in_use] = before.refs[in_use]
    with refs.locked():
        packed = refs.packed()
        now = packed | refs.all_loose()
        changes = {
            name: wanted.get(name)
            for name in _differing(before.refs, wanted)
            if name != branch and (name.startswith(REMOTES) or now.get(name) == before.refs.get(name))
        }
        refs.change(packed, changes)
    save_followed(own, evolve(before, refs=wanted))
    return not is_held_back


def _follow_files(own: OwnGit, ties: Ties, users: dict[str, CopiedFile]) -> None:
    files, before = (
        users | {by_hand.HOOK: by_hand.hook(own, ties, users.get(by_hand.HOOK))},
        read_followed(own),
    )
    digests = {name: file.digest for name, file in files.items()}
    for name in _differing(before.files, digests):
        found = read_file(own.folder / name)
        if (found.digest if found else None) != before.files.get(name):
            continue
        if name in files:
            files[name].write(own.folder / name)
        else:
            (own.folder / name).unlink(missing_ok=True)
    save_followed(own, evolve(before, files=digests))


def _differing(before: Mapping[str, str], after: Mapping[str, str]) -> Iterable[str]:
    return {name for name, _ in before.items() ^ after.items()}
