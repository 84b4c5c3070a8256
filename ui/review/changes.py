"""What a reviewer does to the work at the cursor: comment on it, or discard it."""

from collections.abc import Callable, Sequence
from functools import partial

from ...domain.errors import Refusal
from ...domain.review.comments import Place
from ...domain.review.discarding import DiscardRequest, ShownHunk
from ...domain.text import one_line, plural
from ...protocol.request import new_id
from ...protocol.review import AddComment, CommentJson, Discard, EditComment, RemoveComment
from ..context.board import Board
from ..context.requests import Requests
from ..context.session_names import quoted
from .cursor import Cursor
from .rows import CodeRow, Remark, Title
from .work import ReviewedWork

# It is given a title, the text to start with, and the functions that take the text on Enter and on Esc.
AskForText = Callable[[str, str, Callable[[str], None], Callable[[str], None]], None]


class Commenter:
    def __init__(self, board: Board, work: ReviewedWork, cursor: Cursor, ask: AskForText) -> None:
        self._board = board
        self._work = work
        self._cursor = cursor
        self._ask = ask
        # A comment that was left, refused or removed is in the box again when the user comes back to it.
        self._drafts: dict[Place, str] = {}

    def comment(self) -> None:
        """Asks for a comment on the chosen lines, or for a new text for the comment at the cursor."""
        cursor, row, review = self._cursor, self._cursor.row, self._work.review
        chosen = cursor.chosen_lines()
        if isinstance(row, Remark) and not chosen:
            if not row.comment["sent"]:
                edit = partial(self._change, row.comment)
                self._ask(f"Comment on {_place_of(row.comment)}", row.comment["text"], edit, lambda _: None)
                return
            chosen = _place_of(row.comment), row.comment["removed"]
        if not (chosen and review):
            self._board.status.say("Move to a line to comment on it, or to a file's name.")
            return
        place, is_removed = chosen
        tree = review["before"] if is_removed else review["after"]

        async def add(text: str) -> None:
            lines = place.line or None, place.end_line or None
            request = AddComment(self._work.session, new_id(), place.path, text, *lines, is_removed, tree)
            self._drafts[place] = text
            added = await self._board.requests.ask(request)
            self._drafts.pop(place, None)
            self._work.set_comments([*self._work.comments, added])

        def keep(text: str) -> None:
            cursor.anchor = None
            if text.strip():
                self._work.in_turn(partial(add, text))

        self._ask(f"Comment on {place}", self._drafts.get(place, ""), keep, partial(self._keep_draft, place))

    def _keep_draft(self, place: Place, text: str) -> None:
        self._drafts[place] = text

    def remove(self, comment: CommentJson) -> None:
        self._change(comment, "")

    def _change(self, comment: CommentJson, text: str) -> None:
        self._work.in_turn(partial(self._edit, comment, text))

    async def _edit(self, comment: CommentJson, text: str) -> None:
        work, number = self._work, comment["number"]
        others = [each for each in work.comments if each["number"] != number]
        self._drafts[_place_of(comment)] = text or comment["text"]
        if text.strip():
            await self._board.requests.ask(EditComment(work.session, number, text))
            del self._drafts[_place_of(comment)]
            work.set_comments([*others, {**comment, "text": text}])
        else:
            await self._board.requests.ask(RemoveComment(work.session, number))
            work.set_comments(others)
            self._board.status.say("The comment is removed. Comment on the same lines to get its text back.")


def _place_of(comment: CommentJson) -> Place:
    return Place(comment["path"], comment["line"], comment["end_line"])


class Discarder:
    """It asks for no confirmation, as a discard can be undone, in the review or later from the list."""

    def __init__(self, board: Board, work: ReviewedWork, cursor: Cursor) -> None:
        self._board = board
        self._work = work
        self._cursor = cursor

    def discard_at_cursor(self) -> None:
        row, review, path = self._cursor.row, self._work.review, self._cursor.file.path
        if isinstance(row, Title):
            self.discard_file()
        elif review and isinstance(row, CodeRow) and row.hunk is not None:
            hunk = ShownHunk(review["before"], review["after"], path, row.hunk)
            self._start(DiscardRequest(new_id(), hunk=hunk), "Discarded a hunk of")
        else:
            self._board.status.say("Move to a hunk to discard it, or to a file's name.")

    def discard_file(self) -> None:
        self._start(DiscardRequest(new_id(), (self._cursor.file.path,)), "Discarded all changes to")

    def undo(self) -> None:
        self._start(DiscardRequest(new_id(), undo=True), "Brought back the changes to")

    def _start(self, request: DiscardRequest, done: str) -> None:
        self._work.in_turn(partial(self._carry_out, request, done))

    async def _carry_out(self, request: DiscardRequest, done: str) -> None:
        work = self._work
        if work.subject.is_part:
            what = "run" if work.subject.run else "task"
            raise Refusal(f"This is the diff of one {what}. Discard from the session's own diff.")
        paths = (await self._board.requests.ask(Discard(work.session, request)))["paths"]
        topic = "discard", work.session
        if request.undo:
            self._board.undo.forget_latest(topic)
        else:
            undoing = Discard(work.session, DiscardRequest(new_id(), undo=True))
            self._board.undo.record(
                partial(_bring_back, self._board.requests, undoing, work.subject.row.name), topic
            )
        await work.load(unseen=work.review is not None and work.review["unseen"])
        self._board.status.say(
            f"{done} {_named(paths)}."
            + ("" if request.undo else f" {self._board.key('undo', 'diff')} brings it back.")
        )


async def _bring_back(requests: Requests, undoing: Discard, session_name: str) -> str:
    paths = (await requests.ask(undoing))["paths"]
    return f"Undid the discard. {quoted(session_name)} has its changes to {_named(paths)} back."


def _named(paths: Sequence[str]) -> str:
    return one_line(str(Place(paths[0]))) if len(paths) == 1 else plural(len(paths), "file")
