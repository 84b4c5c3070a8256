"""Notices when a session in a worktree changes the user's checkout, where no fence keeps it out.

The user works there at the same time, and nothing says who wrote a file. So two things count: any change
while a shell command runs that names the checkout, and uncommitted work that is thrown away during a run.
"""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from ...domain.session import events
from ...domain.session.parts.history import Snapshot
from ...domain.session.record import Session
from ...domain.text import one_line
from ..own_git.folder import OwnGit
from . import snapshots
from .repository import Records

_BY_COMMAND, _DURING_RUN = "changed checkout", "discarded in checkout"
# Once a note is this long, it has the earliest changes, which are those that hold the user's own work.
_LONGEST_NOTE = 2000


def watched_by(session: Session) -> str | None:
    """Returns the user's checkout, if the session is a Pi in a worktree that could write there."""
    work = session.work
    if work.worktree is None or session.launch.shell or session.is_kept_out:
        return None
    source = work.worktree.source
    return source if Path(source).is_dir() and not OwnGit.beside(source).exists else work.project


def is_named_in(command: str, checkout: str, variables: Mapping[str, str]) -> bool:
    """True if the command or a variable in it has the checkout's name, as any path that leads there must."""
    texts = [command, *(variables.get(name, "") for name in re.findall(r"\$\{?(\w+)", command))]
    name = re.compile(rf"(?<![\w.-]){re.escape(_unquoted(Path(checkout).name))}(?![\w.-])")
    return any(name.search(_unquoted(text)) for text in texts)


def record(records: Records, session: Session, earlier: Snapshot | None) -> Snapshot:
    checkout = watched_by(session) or session.work.project
    return snapshots.take(records, checkout, earlier, "The user's checkout")


def note_on_command(records: Records, session: Session, before: Snapshot) -> events.Noted | None:
    """Returns the row's note if the checkout differs from how it was just before a command."""
    after = record(records, session, before)
    paths = _differing(records, before.commit, after.commit)
    changes = [_listed(paths)] if paths else []
    changes += (
        [f"its HEAD moved from {before.head[:8]} to {after.head[:8]}"] if after.head != before.head else []
    )
    earlier = session.notes.get(_BY_COMMAND, "")
    if not changes or len(earlier) > _LONGEST_NOTE:
        return None
    text = f"A shell command changed your checkout: {'; '.join(changes)}. {_remedy(records, before)}"
    return events.Noted(_BY_COMMAND, f"{earlier} {text}".lstrip())


def note_on_discarded(records: Records, session: Session, before: Snapshot) -> events.Noted | None:
    """Returns the row's note if files with uncommitted changes at a run's start are back at HEAD."""
    if _BY_COMMAND in session.notes:
        return None
    after = record(records, session, before)
    discarded = _differing(records, before.head, before.commit) - _differing(
        records, before.head, after.commit
    )
    # After a commit or a switch of branch, the files say nothing of what became of the work.
    if not discarded or after.head != before.head:
        return None
    return events.Noted(
        _DURING_RUN,
        f"While it ran, you or it discarded uncommitted changes in your checkout: {_listed(discarded)}. "
        + _remedy(records, before),
    )


def _differing(records: Records, before: str, after: str) -> set[str]:
    return set(records.git.names("diff-tree", "-r", "-z", "--name-only", "--no-renames", before, after))


def _listed(paths: Collection[str]) -> str:
    return one_line(", ".join(sorted(paths)), 300)


def _remedy(records: Records, before: Snapshot) -> str:
    return f"`{records.command_to_show(f'{before.commit[:12]}:PATH')}` prints a file as it was."


def _unquoted(text: str) -> str:
    return re.sub(r"""['"\\]""", "", text)
