"""Remembers among a session's records which version of each file has been looked at, and marked as read.

One ref for each session points at a tree of trees:

    base      the session's base when the marks were last written
    looked    that base, with each file as it was when it was last looked at
    read      that base, with each file as it was when it was marked as read
    <id>      a tree that a comment was made in
"""

from collections.abc import Collection

from attrs import asdict, evolve, fields_dict, frozen

from ..records.repository import Records
from .trees import Trees, list_changes, with_changes


@frozen
class Marks:
    base: str
    looked: str
    read: str


def load(records: Records, base: str) -> Marks:
    """Returns the marks on top of today's base. A file that has changed in the base loses its own."""
    entries = _entries(records)
    if "base" not in entries:
        return Marks(base, base, base)
    earlier = entries["base"]
    outdated = {each.path for each in list_changes(records.git, Trees(earlier, base))}
    if not outdated:
        return Marks(base, entries["looked"], entries["read"])

    def carried_over(tree: str) -> str:
        changes = list_changes(records.git, Trees(earlier, tree))
        return with_changes(records.git, base, [each for each in changes if each.path not in outdated])

    return Marks(base, carried_over(entries["looked"]), carried_over(entries["read"]))


def mark(records: Records, shown: Trees, paths: Collection[str], *, is_read: bool) -> None:
    """Marks files as read in the version that `shown` ends with, or takes their marks away."""
    marks, version = load(records, shown.before), shown.after if is_read else shown.before

    def updated(tree: str) -> str:
        changes = list_changes(records.git, Trees(tree, version))
        return with_changes(records.git, tree, [each for each in changes if each.path in paths])

    _save_marks(records, Marks(marks.base, updated(marks.looked), updated(marks.read)))


def look(records: Records, shown: Trees) -> None:
    """Records that all the work has been looked at. That marks no file as read."""
    _save_marks(records, evolve(load(records, shown.before), looked=shown.after))


def keep_commented(records: Records, trees: Collection[str]) -> None:
    """Keeps these trees, and no others that comments were made in."""
    entries = _entries(records)
    wanted = {name: tree for name, tree in entries.items() if name in fields_dict(Marks)}
    wanted |= {tree: tree for tree in trees if tree in entries or records.git.look_up("cat-file", "-t", tree)}
    if wanted.keys() != entries.keys():
        _save(records, wanted)


def _save_marks(records: Records, marks: Marks) -> None:
    _save(records, _entries(records) | asdict(marks))


def _entries(records: Records) -> dict[str, str]:
    _, listing, _ = records.bare.attempt("ls-tree", "--full-tree", records.ref("review"))
    return {name: tree for _, _, tree, name in map(str.split, listing.splitlines())}


def _save(records: Records, entries: dict[str, str]) -> None:
    git = records.bare
    trees = git("rev-parse", *(f"{each}^{{tree}}" for each in entries.values())).split()
    listing = "".join(f"040000 tree {tree}\t{name}\n" for name, tree in zip(entries, trees, strict=True))
    records.keep(records.ref("review"), git("mktree", stdin=listing))
