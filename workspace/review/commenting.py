"""Makes a comment on the lines of a session's work. `records` are the session's own."""

from collections.abc import Sequence
from contextlib import suppress

from ...domain.errors import Code, Refusal
from ...domain.review.comments import Comment, Place, path_within, quote_of
from ...domain.session.record import Session
from ...domain.text import one_line
from ..records.repository import Records
from . import marks
from .reading import among_files
from .trees import Trees, text_of

# A tree in which a comment's file may be, and whether its lines are those from before the work.
Side = tuple[str, bool]


def sides_of(work: Trees) -> list[Side]:
    """Returns where to look for a file. The lines of one that the session deleted are those that it had."""
    return [(work.after, False), (work.before, True)]


def comment_at(
    records: Records, session: Session, sides: Sequence[Side], path: str, lines: tuple[int, int] | None
) -> Comment:
    """Returns a comment that has all but its number, key and text, or refuses a place that does not exist."""
    assert session.work.checkout
    path = path_within(session.work.checkout, path)
    for tree, on_removed in sides:
        content = text_of(among_files(records.git, session), tree, path)
        if content is None:
            continue
        if lines and "\0" in content:
            raise Refusal(f"{Place(path)} is binary, so it has no lines.", Code.INVALID)
        place = Place(path, *lines) if lines else Place(path)
        return Comment(0, "", "", tree, place, quote_of(content, place) if lines else "", on_removed)
    raise Refusal(
        f"{session.id} has no file {Place(path)}. Give the path as `diff` shows it.", Code.NOT_FOUND
    )


def comment_near(
    records: Records, session: Session, sides: Sequence[Side], path: str, lines: tuple[int, int] | None
) -> Comment:
    """Is like `comment_at`, but loses no comment for a line or file that is not there.

    That may be its point.
    """
    for each in (lines, None):
        with suppress(Refusal):
            return comment_at(records, session, sides, path, each)
    return Comment(0, "", "", sides[0][0], Place(one_line(path) or "."), "")


def keep_trees_of(records: Records, session: Session, new: Sequence[Comment]) -> None:
    marks.keep_commented(records, {each.tree for each in (*new, *session.review.comments)})
