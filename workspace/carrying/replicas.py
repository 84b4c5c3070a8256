"""Makes a machine's replica of one of the user's checkouts, and keeps it up to date.

The hub asks what the replica was last given, and sends a parcel with what has changed since:

    given.json     the `Given` below
    packs/N        the commits that the Nth of its clones lacks
    lfs/N/         likewise, the content of its Git LFS files
    files/         all of given_files.py, if any of that has changed

Taking a parcel in can be cut short and done again, as `given.json` is written last.
"""

import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import cattrs
from attrs import Factory, frozen

from ...domain.errors import Code, Refusal
from ...domain.machines import GIVEN
from ..config_text import config_text, listed_settings
from ..durability import flush_disk
from ..files import link_or_copy, read_text, replace_file
from ..git_folders import shared_git_folder
from ..hooks import without_hooks
from ..making import filters
from ..own_git.object_sharing import LARGE_FILES
from ..own_git.users_side import SYMBOLIC, users_refs
from ..runner import Git
from ..submodules import checked_out_submodules
from .given_files import GivenFiles, put_given_files_in_place, replace_given_files
from .parcels import copy_files, listed_files, read_pack, within, write_pack

_CROSSING_REFS = ("refs/heads/", "refs/remotes/", "refs/tags/")
_BOARDS_REFS = ("refs/heads/board/", "refs/heads/agent-board/")
# Git's settings that say what a checkout's files and commits are like. Others may hold a login, or name a
# program or a key that the machine lacks.
_CROSSING_SETTINGS = re.compile(
    r"agent-board\.|user\.(name|email)$|core\.(autocrlf|eol|safecrlf|whitespace|hookspath)$|hook\.(?!agent-board\.)"
    r"|filter\.|merge\.(conflictstyle|renames|.+\.(name|driver|recursive))$"
    r"|diff\.(algorithm|renames|.+\.(binary|xfuncname))$|branch\..+\.(remote|merge)$|remote\..+\.(url|fetch)$"
)
# A remote's address may have a name and a token, or a token alone.
_LOGIN = re.compile(r"^(?!ssh)([\w+:]+://)[^/]*@")

# Without git-crypt's keys its files stay encrypted, and git must take none that is not: it would land so.
_WITHOUT_KEYS = {
    "filter.git-crypt.smudge": "cat",
    "filter.git-crypt.clean": 'f=$(mktemp) && trap \'rm "$f"\' EXIT && cat >"$f" && '
    '{ [ ! -s "$f" ] || [ "$(head -c 9 "$f" | tail -c 8)" = GITCRYPT ] || '
    "{ echo \"it can't be encrypted, as this machine's files don't list .git/git-crypt\" >&2; exit 1; }; } "
    '&& cat "$f"',
}


@frozen
class Clone:
    """The repository, or one of its submodules, as the user has it."""

    object_format: str
    # The commit that is checked out, and its branch's ref if it has one.
    head: str
    branch: str | None
    refs: dict[str, str]
    settings: list[tuple[str, str]]
    # The commits at which a shallow clone's history ends.
    shallow: str
    large_files: list[str]

    @property
    def tips(self) -> set[str]:
        return {self.head, *self.refs.values()}


@frozen
class Given:
    """What a replica was last given."""

    # By their paths in the checkout. The repository's own comes first, and is "".
    clones: dict[str, Clone] = Factory(dict)
    files_digest: str = ""

    def known_in(self, path: str = "") -> set[str]:
        """Returns commits that the user's clone and the replica's both have."""
        return self.clones[path].tips if path in self.clones else set()


def last_given(replica: Path) -> Given:
    with suppress(OSError, ValueError):
        return cattrs.structure(json.loads((replica / GIVEN / "given.json").read_bytes()), Given)
    return Given()


def fill_parcel(
    source: Git, parcel: Path, before: Given, files: GivenFiles, own: Collection[str], shared: Collection[str]
) -> Given:
    """Puts in the parcel what the replica lacks of a checkout.

    Sessions' `own` branches go with those sessions instead, except for the `shared` ones.
    """

    def crosses(name: str, path: str) -> bool:
        branch = None if path else name.removeprefix("refs/heads/")
        is_own = name.startswith(_BOARDS_REFS) or branch in own
        return name.startswith(_CROSSING_REFS) and (branch in shared or not is_own)

    clones = {}
    for number, (path, git) in enumerate(_clones_in(source)):
        earlier = before.clones.get(path)
        clone = clones[path] = _described(git, partial(crosses, path=path), files, earlier)
        write_pack(git, parcel / "packs" / str(number), clone.tips, before.known_in(path))
        store = shared_git_folder(git.folder) / LARGE_FILES
        for name in set(clone.large_files).difference(earlier.large_files if earlier else ()):
            link_or_copy(store / name, parcel / "lfs" / str(number) / name)
    given = Given(clones, files.digest)
    if given.files_digest != before.files_digest:
        files.write(parcel / "files")
    (parcel / "given.json").write_text(json.dumps(cattrs.unstructure(given)))
    return given


def _clones_in(git: Git, path: str = "") -> Iterator[tuple[str, Git]]:
    yield path, git
    for name, inner in checked_out_submodules(git):
        yield from _clones_in(inner, str(Path(path, name)))


def _described(git: Git, crosses: Callable[[str], bool], files: GivenFiles, earlier: Clone | None) -> Clone:
    folder = shared_git_folder(git.folder)
    if not (head := git.commit("HEAD")):
        raise Refusal(f"{git.folder} has no commit. Commit first.", Code.WRONG_STATE)
    refs = {
        name: value
        for name, value in users_refs(str(folder), git.variables).by_name.items()
        if crosses(name) and SYMBOLIC not in value
    }
    branch = git.look_up("symbolic-ref", "--quiet", "HEAD")
    settings = [
        (key, _LOGIN.sub(r"\1", value) if key.startswith(("remote.", "branch.")) else value)
        for key, value in listed_settings(git("config", "--list", "-z", "--includes"))
        if _CROSSING_SETTINGS.match(key) and not (key == "core.hookspath" and value.startswith(("/", "~")))
    ]
    if not files.has_crypt_keys:
        settings = [(key, _WITHOUT_KEYS.get(key, value)) for key, value in settings]
    return Clone(
        earlier.object_format if earlier else git("rev-parse", "--show-object-format"),
        head,
        branch if branch in refs else None,
        refs,
        settings,
        read_text(folder / "shallow"),
        listed_files(folder / LARGE_FILES),
    )


def take_parcel(replica: Git, parcel: Path) -> None:
    """Brings a replica up to date, or makes it."""
    before, home = last_given(replica.folder), replica.folder / GIVEN
    text = (parcel / "given.json").read_bytes()
    given = cattrs.structure(json.loads(text), Given)
    has_new_files = (parcel / "files").exists()
    for number, (path, clone) in enumerate(given.clones.items()):
        git = without_hooks(replica.at(within(replica.folder, path) if path else replica.folder))
        earlier = before.clones.get(path)
        _take_commits(git, clone, earlier, parcel / "packs" / str(number))
        copy_files(parcel / "lfs" / str(number), git.folder / ".git" / LARGE_FILES)
        if has_new_files and not path:
            replace_given_files(git.folder, parcel / "files")
        if has_new_files or earlier is None or (earlier.head, earlier.branch) != (clone.head, clone.branch):
            git(
                *(
                    ("symbolic-ref", "HEAD", clone.branch)
                    if clone.branch
                    else ("update-ref", "--no-deref", "HEAD", clone.head)
                )
            )
            filters.write_files(
                git.using(GIT_LFS_SKIP_SMUDGE="1"), "reset", "--quiet", "--hard", "--no-recurse-submodules"
            )
            if not path:
                put_given_files_in_place(git.folder)
    # Each parcel adds a pack.
    without_hooks(replica).using("gc.autoDetach=false", "maintenance.autoDetach=false").attempt(
        "gc", "--auto", "--quiet"
    )
    flush_disk(replica.folder)
    replace_file(home / "given.json", text, 0o600)


def _take_commits(git: Git, clone: Clone, earlier: Clone | None, pack: Path) -> None:
    folder = git.folder / ".git"
    if earlier is None:
        git.folder.mkdir(0o700, parents=True, exist_ok=True)
        git("init", "--quiet", "--template=", f"--object-format={clone.object_format}")
        git("config", "include.path", "agent-board/config")
    # Only the hub's requests run git here, one at a time, so any of these is from one that was killed.
    for lock in (
        folder / "index.lock",
        folder / "HEAD.lock",
        *(folder / f"{name}.lock" for name in clone.refs),
    ):
        with suppress(FileNotFoundError, NotADirectoryError):
            lock.unlink()
    replace_file(folder / "agent-board/config", config_text(clone.settings), 0o600)
    if clone.shallow:
        replace_file(
            folder / "shallow",
            "".join({*clone.shallow.splitlines(True), *read_text(folder / "shallow").splitlines(True)}),
        )
    read_pack(git, pack)
    were_given = earlier.refs if earlier else {}
    # A branch that was made here is a session's, even if the user has one of that name by now.
    branches = git("for-each-ref", "--format=%(refname) %(worktreepath)", "refs/heads").splitlines()
    in_use = {
        name
        for name, _, path in (each.partition(" ") for each in branches)
        if path not in ("", str(git.folder))
    }
    changes = {name: value for name, value in clone.refs.items() if were_given.get(name) != value}
    # A ref can't take the place of a folder of refs in the transaction that empties that.
    for orders in (
        [f"delete {name}\n" for name in were_given.keys() - clone.refs.keys() - in_use],
        [f"update {name} {value}\n" for name, value in changes.items() if name not in in_use],
    ):
        if orders:
            git("update-ref", "--stdin", stdin="".join(orders))
