"""Finds, and keeps safe, what a worktree's own git folder has besides the session's branch."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from attrs import frozen

from ..files import names_in
from .folder import OwnGit
from .followed import read_followed
from .own_refs import OwnRefs
from .plain_git import plain_git
from .users_side import REMOTES, STASH, SYMBOLIC, users_settings


@frozen
class PrivateWork:
    # The tips of what would go with the folder: refs that were made or moved in it, and further worktrees.
    tips: list[str]
    stash: list[str]
    # The tips of what it has fetched from, or pushed to, a remote that the user has too.
    on_remotes: list[str]
    # The refs that were made or moved in it, by name.
    refs: dict[str, str]


def private_work(own: OwnGit, variables: Mapping[str, str]) -> PrivateWork:
    refs, followed = OwnRefs(own.folder), read_followed(own).refs
    values = (refs.packed() | refs.all_loose()).items()
    changed = {name: value for name, value in values if value != followed.get(name) and SYMBOLIC not in value}
    further = own.folder / "worktrees"
    heads = (OwnRefs(further / name).loose("HEAD") for name in names_in(further))
    tips = [value for name, value in changed.items() if not name.startswith((REMOTES, STASH))]
    remotes: tuple[str, ...] = ()
    with suppress(OSError):
        keys = (key for key, _ in users_settings(own.ties().repository, variables).by_name["config"])
        remotes = tuple(
            f"{REMOTES}{key[7:-4]}/" for key in keys if key.startswith("remote.") and key.endswith(".url")
        )
    return PrivateWork(
        [*tips, *(head for head in heads if head and SYMBOLIC not in head)],
        refs.stash() or list(filter(None, [changed.get(STASH)])),
        [value for name, value in changed.items() if name.startswith(remotes)],
        {name: value for name, value in changed.items() if not name.startswith(REMOTES)},
    )


def keep_objects(own: OwnGit, variables: Mapping[str, str]) -> None:
    """Copies into `kept_objects` all that its refs and its index need beyond the session's branch.

    The user's `git gc` knows of neither, and the worktree's drops each object that the user has too.
    """
    if not (given := own.ties().given):
        return
    git, work = partial(plain_git, variables, f"--git-dir={own.folder}"), private_work(own, variables)
    revisions = ["HEAD", *work.tips, *work.stash, f"^{given}", f"^{given}^{{tree}}"]
    options = (
        "--objects",
        "--no-object-names",
        "--indexed-objects",
        "--missing=allow-any",
        "--ignore-missing",
    )
    needed = set(git("rev-list", *options, "--stdin", stdin="\n".join(revisions)).split())
    listing = own.kept_objects / "listed"
    if new := "".join(f"{name}\n" for name in needed.difference(_lines_of(listing))):
        (own.kept_objects / "pack").mkdir(exist_ok=True)
        git("pack-objects", "--quiet", f"{own.kept_objects}/pack/pack", stdin=new)
        with listing.open("a") as opened:
            opened.write(new)


def _lines_of(file: Path) -> list[str]:
    return file.read_text().split() if file.exists() else []
