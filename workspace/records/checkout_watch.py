"""Notices what a session does to the user's checkout, where no fence keeps it out.

The user works there at the same time, and nothing says who wrote a file. So two things count: any change
while a shell command of a session in a worktree runs that names the checkout, and uncommitted work that is
thrown away during any run.
"""

import hashlib
from collections.abc import Collection
from pathlib import Path

from attrs import frozen

from ...domain.session.parts.history import Snapshot
from ...domain.session.parts.notes import Topic
from ...domain.session.progress import Noted
from ...domain.session.record import Session
from ...domain.text import one_line
from ..git_folders import shared_git_folder
from ..own_git.folder import OwnGit
from ..own_git.users_side import users_files, users_settings
from . import loose_copies, snapshots
from .repository import Records

# Once a note is this long, it has the earliest changes, which are those that hold the user's own work.
_LONGEST_NOTE = 2000


@frozen
class Watched:
    """The user's checkout just before a command."""

    files: Snapshot
    # A short value for each branch, tag and stash entry, and for the config and the hooks.
    git: dict[str, str]


def watched_by(session: Session) -> str | None:
    """Returns the user's checkout, if the session is a Pi in a worktree that could write there."""
    work = session.work
    if work.worktree is None or session.launch.shell or session.is_kept_out:
        return None
    source = work.worktree.source
    return source if Path(source).is_dir() and not OwnGit.beside(source).exists else work.project


def exposed_to(session: Session) -> str | None:
    """Returns the user's checkout, if the session works in it or is watched."""
    return watched_by(session) if session.work.is_in_worktree else session.work.checkout


def record(records: Records, session: Session, earlier: Snapshot | None) -> Snapshot:
    checkout = exposed_to(session) or session.work.project
    return snapshots.take(records, checkout, earlier, "The user's checkout", kind=snapshots.CHECKOUT)


def watch(records: Records, session: Session, earlier: Snapshot | None) -> Watched:
    git, repository = records.git, str(shared_git_folder(records.git.folder).resolve())
    refs = git("for-each-ref", "--format=%(refname:short) %(objectname:short=12)", "refs/heads", "refs/tags")
    values = dict(
        line.split(" ") for line in refs.splitlines() if not line.startswith(("board/", "agent-board/"))
    )
    stash = git("stash", "list", "--no-show-signature", "--format=%H").split()
    values |= {f"the stash entry {commit[:12]}": "" for commit in stash}
    digests = users_settings(repository, git.variables).digest + users_files(repository).digest
    values[f"its config or hooks\0{hashlib.sha256(digests.encode()).hexdigest()}"] = ""
    return Watched(record(records, session, earlier), values)


def notes_on_command(records: Records, session: Session, before: Watched) -> list[Noted]:
    """Returns the row's note if the checkout differs from how it was just before a command."""
    after = watch(records, session, before.files)
    paths = _differing(records, before.files.commit, after.files.commit)
    changes = [_listed(paths)] if paths else []
    for name, value in sorted(before.git.items() - after.git.items()):
        changes.append(f"{name}, which was at {value}" if value else name.partition("\0")[0])
    if after.files.head != before.files.head:
        changes.append(f"its HEAD moved from {before.files.head[:8]} to {after.files.head[:8]}")
    listed = one_line("; ".join(changes), 1000)
    text = f"Your checkout changed while a shell command named it: {listed}. {_remedy(records, before.files)}"
    return _added(session, Topic.CHANGED_CHECKOUT, text) if changes else []


def notes_on_run(records: Records, session: Session, before: Snapshot, copies: Path) -> list[Noted]:
    """Returns the row's notes if uncommitted work that was in the checkout at a run's start has gone."""
    saved, unsaved = loose_copies.settle(Path(exposed_to(session) or session.work.project), copies)
    found = [f"{_listed(saved)}, of which {copies} has copies."] if saved else []
    if discarded := _discarded(records, session, before):
        found.insert(0, f"{_listed(discarded)}. {_remedy(records, before)}")
    notes = []
    if found:
        what = f"discarded uncommitted changes in your checkout: {' Also '.join(found)}"
        notes += _added(session, Topic.DISCARDED_IN_CHECKOUT, f"While it ran, you or it {what}")
    if unsaved:
        what = f"deleted these from your checkout, which were not recorded: {_listed(unsaved)}."
        notes += _added(session, Topic.DELETED_IN_CHECKOUT, f"While it ran, you or it {what}")
    return notes


def _added(session: Session, topic: Topic, text: str) -> list[Noted]:
    earlier = session.notes.get(topic, "")
    is_wanted = len(earlier) <= _LONGEST_NOTE and text not in earlier
    return [Noted(topic, f"{earlier} {text}".lstrip())] if is_wanted else []


def _discarded(records: Records, session: Session, before: Snapshot) -> set[str]:
    """Returns the files that had uncommitted changes, and are back at HEAD."""
    edited = _differing(records, before.head, before.commit) if before.commit != before.head else set()
    if not edited:
        return set()
    after = record(records, session, before)
    # After a commit or a switch of branch, the files say nothing of what became of the work.
    if after.head != before.head:
        return set()
    return (edited - _differing(records, before.head, after.commit)) - _its_own_work(records, session, before)


def _its_own_work(records: Records, session: Session, before: Snapshot) -> set[str]:
    """Returns the files that a session in place changed in earlier runs, and nobody else has."""
    first = next((run.recording.before for run in session.history.runs if run.recording), None)
    latest = session.history.latest_files
    if session.work.worktree or not (first and latest):
        return set()
    users = _differing(records, first.head, first.commit) | _differing(records, latest.commit, before.commit)
    return _differing(records, first.commit, latest.commit) - users


def _differing(records: Records, before: str, after: str) -> set[str]:
    return set(records.git.names("diff-tree", "-r", "-z", "--name-only", "--no-renames", before, after))


def _listed(paths: Collection[str]) -> str:
    return one_line(", ".join(sorted(paths)), 300)


def _remedy(records: Records, before: Snapshot) -> str:
    return f"`{records.command_to_show(f'{before.commit[:12]}:PATH')}` prints a file as it was."
