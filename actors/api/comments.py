"""Adds, lists, changes and sends a session's comments. The session's own actor stores them."""

from collections.abc import Sequence
from contextlib import suppress

from attrs import evolve

from ...domain.errors import Code, Refusal
from ...domain.review.comments import (
    Comment,
    PlacedComment,
    checked_comment,
    in_reading_order,
    reply_of,
)
from ...domain.session.publishing import ShownToUser
from ...domain.session.record import Session
from ...domain.session.reviewing import CommentAdded, CommentChanged, CommentsSent, require_room_for_comment
from ...protocol.review import AddComment, CommentJson, EditComment, ListComments, RemoveComment, SendComments
from ...workspace.records.repository import Records
from ...workspace.review import marks
from ...workspace.review.commenting import comment_at, keep_trees_of, sides_of
from ...workspace.review.placing import place_comments
from ...workspace.review.reading import among_files, current_work
from ...workspace.review.trees import Trees, checked_id
from ...workspace.runner import Git, GitFailed
from ..kernel.git_threads import run_git, run_in_records
from ..parts import Parts
from ..roster.caller import Caller
from .review_access import changing, has_files, reading, require_files
from .table import answers


@answers(AddComment)
async def add_comment(parts: Parts, request: AddComment, caller: Caller) -> CommentJson:
    async with changing(parts, request.session, caller) as (session, records):
        if not any(each.key == request.key for each in session.review.comments):
            require_room_for_comment(session)
            require_files(session)
            comment = await run_in_records(_new_comment, records, session, request)
            await parts.router.ask(session.id, CommentAdded(comment))
        stored = parts.directory.find(session.id).review.comments
    return comment_json(_where_made(next(each for each in stored if each.key == request.key)))


@answers(EditComment)
async def edit_comment(parts: Parts, request: EditComment, caller: Caller) -> None:
    await _change(parts, request.session, request.number, request.text, caller)


@answers(RemoveComment)
async def remove_comment(parts: Parts, request: RemoveComment, caller: Caller) -> None:
    await _change(parts, request.session, request.number, None, caller)


async def _change(parts: Parts, name: str, number: int, text: str | None, caller: Caller) -> None:
    checked = None if text is None else checked_comment(text)
    async with changing(parts, name, caller) as (session, _):
        await parts.router.ask(session.id, CommentChanged(number, checked))


@answers(ListComments)
async def list_comments(parts: Parts, request: ListComments, caller: Caller) -> list[CommentJson]:
    async with reading(parts, request.session, caller) as (session, records):
        comments = session.review.comments if request.sent else session.review.unsent
        _, placed = await run_git(_place, records.git, session, comments)
    await note_shown(parts, session, placed, caller)
    return list(map(comment_json, placed))


async def note_shown(parts: Parts, session: Session, placed: Sequence[PlacedComment], caller: Caller) -> None:
    """Lets the comments from a pull request be sent that a person is about to be shown."""
    if not caller.inside and (
        keys := frozenset(each.comment.key for each in placed if each.comment.is_unseen)
    ):
        await parts.router.ask(session.id, ShownToUser(keys))


@answers(SendComments)
async def send_comments(parts: Parts, request: SendComments, caller: Caller) -> int:
    """Returns how many comments the reply has."""
    shown = request.shown and checked_id(request.shown)
    if any(each.author for each in parts.directory.find(request.session).review.unsent):
        # Some may have been resolved since, or be about lines that a later commit has changed.
        await parts.upstreams.hear_now(parts.directory.find(request.session), caller.sender)
    async with changing(parts, request.session, caller) as (session, records):
        review, work = session.review, session.work
        if request.key in session.conversation.accepted:
            return len(review.comments) - len(review.unsent)
        if not review.unsent:
            raise Refusal(f"{session.id} has no unsent comments. Add one first.", Code.WRONG_STATE)
        trees, placed = await run_git(_place, records.git, session, review.unsent)
        reply = reply_of(placed, work.checkout if work.cwd != work.checkout else None)
        await parts.plans.undo_stop_of(session)
        await parts.router.ask(session.id, CommentsSent(request.key, reply), caller.sender)
        await parts.plans.catch_up_with(session)
        if trees:
            # The comments are on their way, and must not be reported as refused.
            with suppress(GitFailed):
                await run_in_records(marks.look, records, Trees(trees.before, shown or trees.after))
        return len(placed)


def comment_json(placed: PlacedComment) -> CommentJson:
    comment, place = placed.comment, placed.place
    return {
        "number": comment.number,
        "path": place.path,
        "line": place.line,
        "end_line": place.end_line,
        "text": comment.text,
        "quote": comment.quote,
        "outdated": placed.is_outdated,
        "removed": placed.on_removed,
        "sent": comment.is_sent,
        "reviewer": comment.reviewer,
        "author": comment.author,
    }


def _where_made(comment: Comment) -> PlacedComment:
    return PlacedComment(comment, comment.place, on_removed=comment.on_removed)


def _place(
    git: Git, session: Session, comments: tuple[Comment, ...]
) -> tuple[Trees | None, list[PlacedComment]]:
    """Returns the session's work as it is now, if it has files, and the comments at their lines in it."""
    if not (comments and has_files(session)):
        return None, in_reading_order(list(map(_where_made, comments)))
    work = current_work(git, session)
    return work, place_comments(among_files(git, session), comments, work)


def _new_comment(records: Records, session: Session, request: AddComment) -> Comment:
    text = checked_comment(request.text)
    if request.tree:
        sides = [(checked_id(request.tree), request.removed)]
    else:
        sides = sides_of(current_work(records.git, session))[request.removed :]
    first, last = request.line, request.end_line
    lines = None if first is None else (first, first if last is None else last)
    comment = evolve(comment_at(records, session, sides, request.path, lines), key=request.key, text=text)
    keep_trees_of(records, session, [comment])
    return comment
