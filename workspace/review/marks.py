"""Remembers in the repository which version of each file a person has looked at, and has marked as read.

One ref for each session points at a tree of trees, which `git log --all` passes over and `git gc` keeps:

    base      the session's base when the marks were last written
    looked    that base, with each file as it was when it was last looked at
    read      that base, with each file as it was when it was marked as read
    <id>      a tree that a comment was made in

In each function, `git` is at the repository's main checkout.
"""

from collections.abc import Collection

from attrs import asdict, evolve, fields_dict, frozen

from ..hooks import without_hooks
from ..runner import DURABLE, Git
from .trees import Trees, list_changes, with_changes


@frozen
class Marks:
    base: str
    looked: str
    read: str


def load(git: Git, session_id: str, base: str) -> Marks:
    """Returns the marks on top of today's base. A file that has changed in the base loses its own."""
    entries = _entries(git, session_id)
    if "base" not in entries:
        return Marks(base, base, base)
    earlier = entries["base"]
    outdated = {each.path for each in list_changes(git, Trees(earlier, base))}
    if not outdated:
        return Marks(base, entries["looked"], entries["read"])

    def carried_over(tree: str) -> str:
        changes = list_changes(git, Trees(earlier, tree))
        return with_changes(git, base, [each for each in changes if each.path not in outdated])

    return Marks(base, carried_over(entries["looked"]), carried_over(entries["read"]))


def mark(git: Git, session_id: str, shown: Trees, paths: Collection[str], *, is_read: bool) -> None:
    """Marks files as read in the version that `shown` ends with, or takes their marks away."""
    marks, version = load(git, session_id, shown.before), shown.after if is_read else shown.before

    def updated(tree: str) -> str:
        changes = list_changes(git, Trees(tree, version))
        return with_changes(git, tree, [each for each in changes if each.path in paths])

    _save_marks(git, session_id, Marks(marks.base, updated(marks.looked), updated(marks.read)))


def look(git: Git, session_id: str, shown: Trees) -> None:
    """Records that all the work has been looked at. That marks no file as read."""
    _save_marks(git, session_id, evolve(load(git, session_id, shown.before), looked=shown.after))


def keep_commented(git: Git, session_id: str, trees: Collection[str]) -> None:
    """Keeps these trees, and no others that comments were made in, from `git gc`."""
    entries = _entries(git, session_id)
    wanted = {name: tree for name, tree in entries.items() if name in fields_dict(Marks)}
    wanted |= {tree: tree for tree in trees if tree in entries or git.look_up("cat-file", "-t", tree)}
    if wanted.keys() != entries.keys():
        _save(git, session_id, wanted)


def forget(git: Git, session_id: str) -> None:
    without_hooks(git).attempt("update-ref", "-d", _ref_of(session_id))


def _save_marks(git: Git, session_id: str, marks: Marks) -> None:
    _save(git, session_id, _entries(git, session_id) | asdict(marks))


def _entries(git: Git, session_id: str) -> dict[str, str]:
    _, listing, _ = git.attempt("ls-tree", "--full-tree", _ref_of(session_id))
    return {name: tree for _, _, tree, name in map(str.split, listing.splitlines())}


def _save(git: Git, session_id: str, entries: dict[str, str]) -> None:
    git = without_hooks(git).using(*DURABLE)
    trees = git("rev-parse", *(f"{each}^{{tree}}" for each in entries.values())).split()
    listing = "".join(f"040000 tree {tree}\t{name}\n" for name, tree in zip(entries, trees, strict=True))
    git("update-ref", _ref_of(session_id), git("mktree", stdin=listing))


def _ref_of(session_id: str) -> str:
    return f"refs/agent-board/review/{session_id}"
