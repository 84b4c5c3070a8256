"""Carries sessions' records between machines: their recorded runs, discards, read marks and seeds.

Every object that a session's stored record or its luggage names goes along, so a new field needs
nothing here.
"""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ...domain.session.record import Session
from ..records.repository import Records
from ..records.snapshots import CHECKOUT
from .parcels import objects_named_in


def gather(records: Records, text: str, known: Collection[str]) -> dict[str, str]:
    """Returns the session's refs, which reach every object that the text names and is not `known`."""
    with records.writing():
        objects = {
            name: kind for name, kind in objects_named_in(records.bare, text).items() if name not in known
        }
        if objects:
            modes = {"tree": "040000", "blob": "100644"}
            entries = "".join(
                f"{modes[kind]} {kind} {name}\t{name}\n" for name, kind in objects.items() if kind in modes
            )
            parents = [word for name, kind in objects.items() if kind == "commit" for word in ("-p", name)]
            tree = records.bare("mktree", stdin=entries)
            carried = records.bare("commit-tree", "--no-gpg-sign", "-m", "Carried", *parents, tree)
            records.keep(records.ref("carried"), carried)
        for tag in (name for name, kind in objects.items() if kind == "tag"):
            records.keep(f"{records.ref('tag')}/{tag}", tag)
    return _crossing_refs(records)


def _crossing_refs(records: Records) -> dict[str, str]:
    return {ref: tip for ref, tip in records.refs().items() if ref != records.ref(CHECKOUT)}


def take_in(all_records: Sequence[tuple[Records, Mapping[str, str]]], pack: Path) -> None:
    """Gives each session's records its refs, whose objects are in the pack."""
    first = all_records[0][0]
    with first.writing():
        if pack.exists():
            # Loose, so that a purge can free each session's own.
            first.bare("unpack-objects", "-q", stdin=pack)
        for records, refs in all_records:
            for ref in _crossing_refs(records).keys() - refs.keys() if refs else ():
                records.bare("update-ref", "-d", ref)
            for ref, tip in refs.items():
                records.keep(ref, tip)


def give_back(records: Records, session: Session) -> None:
    """Has the repository itself hold the commits that its worktrees, landings and comparisons start from."""
    work, worktree = session.work, session.work.worktree
    landed = (work.merge.landed.before, work.merge.landed.after) if work.merge.landed else ()
    for commit in filter(None, {work.base, worktree.base if worktree else None, *landed}):
        if records.git.commit(commit):
            records.give_back(commit)
    for seed in (*worktree.seeds, *(each.seed for each in worktree.landed_seeds)) if worktree else ():
        if records.git.look_up("cat-file", "-e", seed.tree) is not None:
            records.keep_seed(seed)
            if worktree and (worktree.carried or worktree.landed_seeds):
                records.give_back_seed(seed)
