"""The dialog that shows what will be pushed, and opens or updates its pull request."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from ...domain.errors import Refusal
from ...domain.rows.row import Row
from ...protocol.landing import Push
from ...protocol.pull_requests import Propose, ReadRequestTexts
from ..context.board import Board
from ..context.commands import named
from ..kit.dialogs import CANCEL, Option
from .commit_messages import CommitMessages
from .dialog import MessageBox, WorkDialog
from .proposal import MergeProposal


class RequestDialog(WorkDialog):
    def __init__(
        self, board: Board, rows: Sequence[Row], on_accept: Callable[[], None], *, prefers_push: bool = False
    ) -> None:
        """With `prefers_push`, the first option opens no pull request."""
        plan = MergeProposal(board, rows, is_for_remote=True)
        self._on_accept = on_accept
        is_for_existing = all(
            row.worktree and row.worktree.existing and not _has_request(row) for row in plan.rows
        )
        self._prefers_push = prefers_push or is_for_existing
        super().__init__(
            board, plan, f"{'Push' if self._prefers_push else 'Pull request for'} {named(plan.rows)}?"
        )

    def options(self) -> Sequence[Option]:
        rows = self._plan.rows
        known = [row.pull_request.number for row in rows if row.pull_request and _has_request(row)]
        start = "Push unchecked, and" if self._plan.skips_checks else "Check, push, and"
        what = (
            f"update #{known[0]}"
            if known and len(rows) == 1
            else "open a pull request" + " for each" * (len(rows) > 1)
        )
        ways = [
            (f"{start} {what}", partial(self._send, self._propose)),
            ("Only push, with no check", partial(self._send, self._push)),
        ]
        if self._prefers_push:
            ways.reverse()
        options = [
            Option(key, *way) for key, way in zip("yr" if self._prefers_push else "yo", ways, strict=True)
        ]
        if len(known) < len(rows):
            options.append(
                Option("d", f"{start} open a draft", partial(self._send, partial(self._propose, draft=True)))
            )
        if len(rows) == 1:
            edit = partial(self._board.requests.spawn, self._edit_texts)
            mark = " (edited)" if self._board.memory.get(_key(rows[0])) else ""
            options.append(Option("t", f"Edit the pull request's title and body{mark}", edit, closes=False))
        return [*options, *self._message_options(), *self._check_options(), CANCEL]

    async def _edit_texts(self) -> None:
        row, memory = self._plan.rows[0], self._board.memory
        if _has_request(row):
            texts = await self._board.requests.ask(ReadRequestTexts(row.id))
            present = f"{texts['title']}\n\n{texts['body']}".strip()
        else:
            present = CommitMessages(memory).of(row)

        def keep(text: str) -> None:
            memory.remember(_key(row), None if text.strip() in ("", present) else text)

        if self.navigator.top is self:
            self.navigator.open(
                MessageBox(self._board, "Title and body", memory.get(_key(row)) or present, keep)
            )

    def _send(self, request: Callable[[Row], Awaitable[str]]) -> None:
        """Each row shows how far it has come, and keeps a failure."""

        async def send(row: Row) -> None:
            try:
                said = await request(row)
            except Refusal as refusal:
                raise Refusal(f"{named([row])}: {refusal}", refusal.code) from None
            CommitMessages(self._board.memory).keep(row, "")
            self._board.status.say(f"{named([row])}: {said}")

        self._on_accept()
        self._board.sessions.marked = None
        for row in self._plan.rows:
            self._board.requests.spawn(partial(send, row))

    async def _push(self, row: Row) -> str:
        done = await self._board.requests.ask(
            Push(row.id, message=CommitMessages(self._board.memory).edited(row))
        )
        return f"Pushed {done['branch']} to {done['remote']}."

    async def _propose(self, row: Row, draft: bool | None = None) -> str:
        memory, title, body = self._board.memory, None, None
        if texts := memory.get(_key(row)):
            title, _, body = (part.strip() for part in texts.strip().partition("\n"))
        message = CommitMessages(memory).edited(row)
        draft = None if _has_request(row) else draft
        done = await self._board.requests.ask(
            Propose(row.id, title, body, draft, self._plan.skips_checks, message)
        )
        if (request := done["pull_request"]) is None:
            return f"Pushed. {done['by_hand']}"
        memory.remember(_key(row), None)
        return f"{'Opened' if done['opened'] else 'Updated'} #{request['number']}."


def _has_request(row: Row) -> bool:
    return row.pull_request is not None and row.pull_request.state != "merged"


def _key(row: Row) -> str:
    """Returns the key under which an edited title and body are kept until GitHub has them."""
    return f"pull request {row.id}"
