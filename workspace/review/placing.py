"""Finds the lines that comments are about, in files that may have changed since."""

from collections.abc import Iterable
from functools import cache

from ...domain.review.comments import Comment, PlacedComment, in_reading_order
from ...domain.review.patches import ChangedFile, follow
from ..runner import Git, GitFailed
from .trees import Trees, compare


def place_comments(git: Git, comments: Iterable[Comment], shown: Trees) -> list[PlacedComment]:
    """Returns the comments in reading order, each at its lines in a diff."""

    @cache
    def changes(before: str, after: str) -> dict[str, ChangedFile]:
        try:
            return {each.old_path: each for each in compare(git, Trees(before, after), context=0)}
        except GitFailed:
            # Somebody has removed the comment's tree. It keeps its quote, and the numbers that it had.
            return {}

    def placed(comment: Comment) -> PlacedComment:
        path = comment.place.path
        place, is_changed = follow(comment.place, changes(comment.tree, shown.after).get(path))
        if not comment.on_removed:
            return PlacedComment(comment, place, is_outdated=is_changed)
        old_place, is_gone = follow(comment.place, changes(comment.tree, shown.before).get(path))
        if is_changed and not is_gone:
            return PlacedComment(comment, old_place, on_removed=True)
        return PlacedComment(comment, place)

    return in_reading_order([placed(comment) for comment in comments])
