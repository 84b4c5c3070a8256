"""What the review by another agent needs from git: who reviews, which diff, and where its findings are."""

import hashlib
import os
from collections.abc import Sequence

from attrs import evolve, frozen

from ...domain.review.comments import COMMENT_CHARACTERS, Comment
from ...domain.session import review_gate
from ...domain.session.parts.review import Finding
from ...domain.session.record import Session
from ..project.git_config import saved_reviewer
from ..records.repository import Records
from ..runner import Git
from .commenting import comment_near, keep_trees_of, sides_of
from .reading import current_work
from .trees import Trees, list_changes

DEFAULT_REVIEWER = "review"


@frozen
class Diff:
    trees: Trees
    # It is the same for as long as each changed file is, before and after. None if nothing has changed.
    digest: str | None


def reviewer_of(git: Git, session: Session) -> str | None:
    """Returns the name of the agent that is to review a session's work, if one is."""
    wish = review_gate.wish_of(session)
    saved = wish is not False and saved_reviewer(git)
    if isinstance(saved, str):
        return saved
    return DEFAULT_REVIEWER if wish or saved else None


def diff_of(records: Records, session: Session) -> Diff:
    trees = current_work(records.git, session)
    changes = list_changes(records.git, trees)
    facts = "\0".join(f"{each.path}\0{each.old_blob} {each.mode} {each.blob}" for each in changes)
    return Diff(trees, hashlib.sha256(os.fsencode(facts)).hexdigest()[:32] if changes else None)


def as_comments(
    records: Records, session: Session, trees: Trees, findings: Sequence[Finding], reviewer: str
) -> tuple[Comment, ...]:
    comments = tuple(
        evolve(
            comment_near(records, session, sides_of(trees), finding.path, (finding.line, finding.line)),
            key=f"{reviewer}-{index}",
            text=finding.text[:COMMENT_CHARACTERS],
            reviewer=reviewer,
        )
        for index, finding in enumerate(findings)
    )
    if comments:
        keep_trees_of(records, session, comments)
    return comments
