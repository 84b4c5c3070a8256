"""Moves the records that release 0.2.0 kept among the user's refs into the store.

The user's ref goes only once the store has all that it reaches, so this can be cut short and run again.
"""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from ...domain.session.record import Session
from ..hooks import without_hooks
from ..runner import Git
from .repository import PREFIX, Records


def earlier_refs(git: Git) -> dict[str, dict[str, str]]:
    """Returns each session's refs with what they point at, by its id. Some may be another store's."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for ref, tip in map(
        str.split, git("for-each-ref", "--format=%(refname) %(objectname)", PREFIX).splitlines()
    ):
        found[ref.split("/")[3]][ref] = tip
    return found


def move_in(git: Git, folder: Path, session: Session, refs: Mapping[str, str]) -> None:
    worktree = session.work.worktree
    seed = worktree.seed if worktree else None
    recordings = [run.recording for run in session.history.runs if run.recording]
    bases = {files.base for each in recordings for files in (each.before, each.after) if files}
    if not (refs or bases or seed):
        return
    records = Records.open(git, folder, session)
    # A run that changed nothing had no ref, and neither had the work that a queued session is to start from.
    for name in (*bases, *((seed.head, seed.tree) if seed else ())):
        if git.look_up("cat-file", "-e", name) is not None:
            records.keep_in_history(name)
    for ref, tip in refs.items():
        if ref == records.ref("landed"):
            records.keep_in_history(tip)
        else:
            records.keep(ref, tip)
        without_hooks(git)("update-ref", "-d", ref, tip)
