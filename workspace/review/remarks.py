"""Puts what reviewers have written on a pull request on the lines of the session's work."""

from collections.abc import Sequence

from attrs import evolve

from ...domain.github.answers import Remark
from ...domain.review.comments import Comment
from ...domain.session.record import Session
from ...domain.worktree import Target
from ..records.repository import Records
from .commenting import comment_near, keep_trees_of


def as_comments(
    records: Records, session: Session, head: str, upstream: Target, remarks: Sequence[Remark]
) -> tuple[Comment, ...]:
    """Their lines are those of the commit `head`, or of where that branched off from `upstream`."""
    git = records.git
    start = git.look_up("merge-base", upstream.ref, head) or head
    after, before = git("rev-parse", f"{head}^{{tree}}", f"{start}^{{tree}}").split()
    comments = []
    for remark in remarks:
        sides = [(after, False), (before, True)][remark.on_removed :]
        comment = comment_near(records, session, sides, remark.path, remark.lines)
        comments.append(
            evolve(comment, key=remark.key, text=remark.text, author=remark.author, is_unseen=True)
        )
    keep_trees_of(records, session, comments)
    return tuple(comments)
