"""Gathers all that the review view shows. In each function, `git` is that of the session's records."""

from attrs import frozen

from ...domain.review.comments import PlacedComment
from ...domain.review.patches import ChangedFile
from ...domain.session.record import Session
from ..difference import Difference
from ..records.repository import Records
from ..runner import Git
from . import marks
from .placing import place_comments
from .trees import Trees, compare, generated_by_attribute, list_changes, work_of


@frozen
class Reading:
    base: str
    shown: Trees
    # It has only what is new since the person last looked.
    is_unseen: bool
    files: list[ChangedFile]
    # These two have paths.
    generated: set[str]
    read: set[str]
    comments: list[PlacedComment]


def among_files(git: Git, session: Session) -> Git:
    """Returns git in the session's checkout, if that is there, as its attributes bear on diffs."""
    checkout = git.at(session.work.checkout or git.folder)
    return checkout if checkout.folder.exists() else git


def current_work(git: Git, session: Session) -> Trees:
    assert session.work.checkout
    return work_of(git.at(session.work.checkout), session)


def unseen_work(records: Records, session: Session) -> Difference:
    """Compares the files as they were when somebody last looked at each with how they are now."""
    work = current_work(records.git, session)
    return Difference(
        among_files(records.git, session), (marks.load(records, work.before).looked, work.after)
    )


def read_work(records: Records, session: Session, *, unseen: bool | None) -> Reading:
    """Reads all the work, or what is new in it. None for `unseen` means what is new, on a second look."""
    git = records.git
    work = current_work(git, session)
    marked = marks.load(records, work.before)
    if unseen is None:
        unseen = marked.looked != work.before and _has_answered(git, session, work, marked.looked)
    shown = Trees(marked.looked, work.after) if unseen else work
    files = compare(among_files(git, session), shown)
    read = set()
    if not unseen and marked.read != work.before:
        unread = _paths(git, Trees(marked.read, work.after))
        read = {each.path for each in files if unread.isdisjoint((each.path, each.old_path))}
    return _reading(git, session, work.before, shown, files, read, is_unseen=unseen)


def read_between(git: Git, session: Session, shown: Trees) -> Reading:
    """Reads the diff between any two states of the work, such as the start and the end of a run."""
    files = compare(among_files(git, session), shown)
    return _reading(git, session, shown.before, shown, files, set(), is_unseen=False)


def _has_answered(git: Git, session: Session, work: Trees, looked: str) -> bool:
    """True if there is anything new after comments were sent, or in a file that had been looked at."""
    new = _paths(git, Trees(looked, work.after))
    if any(comment.is_sent for comment in session.review.comments):
        return bool(new)
    return not new.isdisjoint(_paths(git, Trees(work.before, looked)))


def _paths(git: Git, trees: Trees) -> set[str]:
    return {each.path for each in list_changes(git, trees)}


def _reading(
    git: Git,
    session: Session,
    base: str,
    shown: Trees,
    files: list[ChangedFile],
    read: set[str],
    *,
    is_unseen: bool,
) -> Reading:
    tree = among_files(git, session)
    declared = generated_by_attribute(tree, [each.path for each in files])
    generated = {each.path for each in files if declared.get(each.path, each.looks_generated)}
    comments = place_comments(tree, session.review.comments, shown)
    return Reading(base, shown, is_unseen, files, generated, read, comments)
