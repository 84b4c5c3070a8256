"""A worktree's *luggage*: all that it has beyond its branch, in a form that can cross to another machine.

    luggage.json   the `Luggage` below. The objects that it names travel among the session's records
    git/           git's own files of a merge or a rebase that is under way, and of the stash
    loose/         the files that git can't carry as they are, such as ignored ones that can't be made again
    packs/N, lfs/  the objects of the Nth submodule's work, and the Git LFS files that the session has made

On arrival it lies beside the worktree's place, until the worktree has been made and filled from it.
"""

import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from pathlib import Path

import cattrs
from attrs import Factory, evolve, frozen

from ...domain.errors import Code, Refusal
from ...domain.review.patches import SUBMODULE
from ...domain.text import one_line
from ...domain.worktree import LUGGAGE_SUFFIX, Seed, Worktree
from ..checkouts import uncommitted, work_so_far
from ..durability import flush_disk
from ..files import delete_folder, names_in, replace_file
from ..git_folders import shared_git_folder
from ..hooks import without_hooks
from ..making import filters
from ..making.mending import is_packed
from ..making.seeding import apply_seed
from ..making.submodule_cloning import put_work_in
from ..making.worktrees import create_branch, is_users_branch
from ..own_git.exchange import exchange
from ..own_git.folder import OwnGit
from ..own_git.object_sharing import LARGE_FILES
from ..own_git.private_work import private_work
from ..own_git.session_branch import require_handed_over
from ..packages import edited_packages
from ..records.repository import Records
from ..runner import Git
from ..submodules import checked_out_submodules, submodules
from ..unseen_files import unseen_files
from .parcels import copy_files, listed_files, objects_named_in, read_pack, within, write_pack

_GITS_OWN = (
    "MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "ORIG_HEAD",
    "rebase-merge", "rebase-apply", "sequencer", "logs/refs/stash",
)  # fmt: skip
# Files that a filter changes on their way into git, as by stripping them. These two give back what they took.
_FILTERED = (":(exclude,attr:!filter)", ":(exclude,attr:filter=lfs)", ":(exclude,attr:filter=git-crypt)")


@frozen
class Luggage:
    # The commit of its branch. `files` has the one that is checked out, and `head` that one's branch.
    tip: str
    files: Seed
    head: str | None = None
    # The branches, tags and stash that were made in it.
    refs: dict[str, str] = Factory(dict)
    # What is staged, for `git update-index -z --index-info`.
    staged: str = ""
    discarded: list[str] = Factory(list)
    # The work in each submodule that has any, by its path.
    submodules: dict[str, Seed] = Factory(dict)


def folder_of(worktree: Worktree) -> Path:
    return Path(worktree.path + LUGGAGE_SUFFIX)


def read(folder: Path) -> Luggage:
    return cattrs.structure(json.loads((folder / "luggage.json").read_bytes()), Luggage)


def text_of(folder: Path) -> str:
    """Returns a text with the id of every object that the luggage in a folder needs."""
    files = ("luggage.json", *listed_files(folder, "git"))
    return "\n".join((folder / name).read_text(errors="replace").replace("\\", " ") for name in files)


def pack(records: Records, worktree: Worktree, folder: Path, known_in: Callable[[str], set[str]]) -> None:
    """Fills a folder with a worktree's luggage. `known_in` gives a clone's commits that both sides have."""
    if is_packed(worktree):
        copy_files(folder_of(worktree), folder)
        return
    tree, own = without_hooks(records.git.at(worktree.path)), OwnGit.beside(worktree.path)
    exchange(own, tree.variables)
    require_handed_over(own)
    if names_in(own.folder / "worktrees"):
        raise Refusal(
            f"It has made further worktrees of {worktree.path}. Have it remove them.", Code.WRONG_STATE
        )
    branch, nested = f"refs/heads/{worktree.branch}", _nested_repositories(tree)
    files = work_so_far(tree, (*worktree.copied, *nested))
    records.keep_large_files(worktree.base or files.head, files.tree)
    luggage = Luggage(
        tree("rev-parse", branch),
        Seed(files.head, files.tree),
        tree.look_up("symbolic-ref", "--quiet", "HEAD"),
        {name: tip for name, tip in private_work(own, tree.variables).refs.items() if name != branch},
        _staged(tree, worktree.copied),
        sorted(own.discarded_paths()),
        dict(_work_in_submodules(tree, "", known_in)),
    )
    _write(luggage, folder)
    for number, (path, seed) in enumerate(luggage.submodules.items()):
        write_pack(
            tree.at(tree.folder / path),
            folder / "packs" / str(number),
            (seed.head, seed.tree),
            known_in(path),
        )
    copy_files(
        own.folder, folder / "git", [each for top in _GITS_OWN for each in listed_files(own.folder, top)]
    )
    copy_files(own.folder / LARGE_FILES, folder / "lfs")
    copy_files(tree.folder, folder / "loose", loose_files(tree, worktree))


def pack_checkout(records: Records, checkout: str, folder: Path) -> Luggage:
    """Does the same for the user's checkout, of which only the commit and the uncommitted files are taken."""
    tree = without_hooks(records.git.at(checkout))
    files = work_so_far(tree, tuple(_nested_repositories(tree)))
    records.keep_large_files(files.head, files.tree)
    _write(luggage := Luggage(files.head, Seed(files.head, files.tree)), folder)
    return luggage


def _write(luggage: Luggage, folder: Path) -> None:
    replace_file(folder / "luggage.json", json.dumps(cattrs.unstructure(luggage)))


def loose_files(tree: Git, worktree: Worktree) -> list[str]:
    filtered = tree.names("ls-files", "-z", "--modified", "--others", "--exclude-standard", "--", *_FILTERED)
    ignored = (*unseen_files(tree, worktree), *edited_packages(tree, worktree))
    tops = {*ignored, *_nested_repositories(tree), *filtered}
    return sorted({each for top in tops for each in listed_files(tree.folder, top.rstrip("/"))})


def _nested_repositories(tree: Git) -> list[str]:
    """Returns the clones in a checkout that are no submodules, of which git would carry no file."""
    untracked = tree.names("ls-files", "-z", "--others", "--exclude-standard")
    entries = (
        each.partition("\t") for each in tree.names("ls-files", "-z", "--stage") if each.startswith(SUBMODULE)
    )
    added = {path for *_, path in entries if (tree.folder / path / ".git").exists()} - submodules(tree).keys()
    return [*added, *(path.rstrip("/") for path in untracked if path.endswith("/"))]


def _staged(tree: Git, except_for: Collection[str]) -> str:
    fields = tree.names("diff-index", "--cached", "--ita-invisible-in-index", "-z", "--no-renames", "HEAD")
    changes = ((facts.split(), path) for facts, path in zip(fields[::2], fields[1::2], strict=True))
    # An unmerged file is listed as removed, which is how its stages must begin. Removals sort first.
    lines = sorted(f"{facts[1]} {facts[3]}\t{path}" for facts, path in changes if path not in except_for)
    return "".join(f"{line}\0" for line in (*lines, *tree.names("ls-files", "-z", "--unmerged")))


def _work_in_submodules(
    tree: Git, above: str, known_in: Callable[[str], set[str]]
) -> Iterator[tuple[str, Seed]]:
    for name, inner in checked_out_submodules(tree):
        path = str(Path(above, name))
        known = [f"^{each}" for each in objects_named_in(inner, " ".join(known_in(path)))]
        unknown = partial(inner, "rev-list", "-1", "--stdin", stdin="".join(f"{each}\n" for each in known))
        if unknown("--all", "--not", "HEAD", "--remotes"):
            raise Refusal(
                f"The submodule {path} has a stash or a branch of its own. "
                "Have the session merge or drop that.",
                Code.WRONG_STATE,
            )
        if uncommitted(inner) or unknown("HEAD", *(() if known else ("--not", "--remotes"))):
            seed = work_so_far(inner, ())
            yield path, Seed(seed.head, seed.tree)
        yield from _work_in_submodules(inner, path, known_in)


def deliver(records: Records, worktree: Worktree, folder: Path) -> None:
    """Puts luggage that has arrived beside its worktree's place, and gives the repository the branch."""
    git, luggage, ref = records.git.borrowing(), read(folder), f"refs/heads/{worktree.branch}"
    records.give_back(luggage.tip)
    there = git.commit(ref)
    if os.path.lexists(worktree.path):
        raise Refusal(f"{worktree.path} is in the way. Save what is in it, and delete it.", Code.IN_THE_WAY)
    if there and (
        is_users_branch(git, evolve(worktree, status="planned")) or not git.contains(luggage.tip, there)
    ):
        raise Refusal(
            f"The branch {worktree.branch} in {git.folder} is in the way. Rename it.", Code.IN_THE_WAY
        )
    for number, (path, seed) in enumerate(luggage.submodules.items()):
        clone = without_hooks(git.at(within(Path(worktree.source), path)))
        if not (clone.folder / ".git").exists():
            raise Refusal(
                f"It has work in the submodule {path}, of which {worktree.source} has no clone. "
                "Have it push that, or check the submodule out.",
                Code.WRONG_STATE,
            )
        read_pack(clone, folder / "packs" / str(number))
        # As a merge does, so that the commits outlast the worktree's clone.
        clone("update-ref", ref, seed.head)
    copy_files(folder / "lfs", shared_git_folder(git.folder) / LARGE_FILES)
    for leftover in (folder_of(worktree), OwnGit.beside(worktree.path).home):
        delete_folder(leftover)
    copy_files(folder, folder_of(worktree))
    flush_disk(folder_of(worktree))
    create_branch(git, worktree, luggage.tip)


def unpack_files(records: Records, worktree: Worktree) -> None:
    """Has a worktree that was just checked out be on the same commit as before, with the same files."""
    folder, tree = folder_of(worktree), without_hooks(records.git.borrowing().at(worktree.path))
    luggage = read(folder)
    records.lend_beyond(list(objects_named_in(records.bare, text_of(folder))), luggage.tip)
    records.give_back_large_files()
    if luggage.refs:
        tree(
            "update-ref",
            "--stdin",
            stdin="".join(f"update {name} {tip}\n" for name, tip in luggage.refs.items()),
        )
    if luggage.files.head != luggage.tip or luggage.head not in (None, f"refs/heads/{worktree.branch}"):
        where = (
            (luggage.head.removeprefix("refs/heads/"),) if luggage.head else ("--detach", luggage.files.head)
        )
        filters.write_files(tree, "checkout", "--quiet", "--force", "--no-recurse-submodules", *where, "--")
    apply_seed(tree, luggage.files, target=worktree.target)


def unpack_rest(git: Git, worktree: Worktree, left_behind: Path) -> list[str]:
    """Adds what must not pass for the set-up's doing, with the files that were left here when it went away.

    Returns a note for each thing that could not be put in its place.
    """
    folder, own = folder_of(worktree), OwnGit.beside(worktree.path)
    tree, luggage, notes = without_hooks(git.at(worktree.path)), read(folder), []
    for path, seed in luggage.submodules.items():
        put_work_in(tree.at(tree.folder / path), Path(worktree.source, path), seed)
    if luggage.staged:
        tree("update-index", "-z", "--index-info", stdin=luggage.staged)
    if luggage.discarded:
        own.note_discarded(luggage.discarded)
    copy_files(folder / "git", own.folder)
    copy_files(folder / "loose", tree.folder)
    # What it has made or changed meanwhile stays as it is. A fresh copy from the user's checkout does not.
    left, arrived = set(listed_files(left_behind)), set(listed_files(folder / "loose"))
    free = {
        each for each in left - arrived if each in worktree.copied or not os.path.lexists(tree.folder / each)
    }
    copy_files(left_behind, tree.folder, free)
    if taken := sorted(left - free):
        notes.append(
            f"Its earlier {one_line(', '.join(taken), 200)} is in {keep_earlier(left_behind, taken)}."
        )
    flush_disk(tree.folder)
    return notes


def keep_earlier(left_behind: Path, paths: Iterable[str]) -> Path:
    """Copies files that were left behind, and that newer ones replace, to a new folder which it returns."""
    folder = left_behind.with_name(f"earlier-{os.urandom(4).hex()}")
    copy_files(left_behind, folder, paths)
    flush_disk(folder)
    return folder


def throw_away(worktree: Worktree, left_behind: Path) -> None:
    """Deletes what a worktree has been filled from. A kill leaves all of its luggage, or none."""
    if is_packed(worktree):
        delete_folder(left_behind)
        delete_folder(folder_of(worktree).rename(f"{worktree.path}.{os.urandom(4).hex()}.removing"))
