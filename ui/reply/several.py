"""The dialog in which one reply is typed for several sessions."""

from collections import defaultdict
from collections.abc import Sequence

from ...domain.rows.row import Row
from ...domain.session.commands import Send
from ...protocol.request import new_id
from ..completion.scope import reply_scope
from ..completion.view import CompletingView
from ..context.attached_images import attached_to_reply, read_attached
from ..context.board import Board
from ..context.commands import named
from ..kit.dialogs import Prompt, framed
from ..kit.editor import EditorBox

_DRAFT = "draft for several"


class ReplyPrompt(CompletingView, Prompt):
    def __init__(self, board: Board, rows: Sequence[Row]) -> None:
        self._board = board
        title, scope = f"Reply to {named(rows)}", reply_scope(rows)
        super().__init__(
            board.navigator,
            board.requests.spawn,
            title,
            self._send_and_forget,
            board.memory.get(_DRAFT) or "",
        )
        self._rows = rows
        # The dialog stays open after a refusal. Sent again with its key, a text reaches no session twice.
        self._keys: dict[str, str] = defaultdict(new_id)
        completions = self.completion_list(board, lambda: scope)
        self.widget = framed(title, EditorBox(self.editor), completions)

    def after_input(self) -> None:
        self._board.memory.remember(_DRAFT, self.editor.value or None)

    def do_submit(self) -> None:
        if not self.editor.break_line_at_backslash() and self.editor.value.strip():
            super().do_submit()

    async def _send_and_forget(self, text: str) -> None:
        images = await read_attached(attached_to_reply(text, self._rows))
        await self._board.commands.send(
            self._rows, Send(self._keys[text], text, images=images), lambda who: f"Replied to {who}."
        )
        if self._board.memory.get(_DRAFT) == text:
            self._board.memory.remember(_DRAFT, None)
