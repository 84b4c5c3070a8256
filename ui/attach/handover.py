"""The way from the board into the real Pi, and back."""

from contextlib import AbstractAsyncContextManager

import trio
import urwid

from ...domain.errors import Refusal, first_leaf
from ...domain.rows.row import Row
from ...protocol.transport.async_client import Update
from ...protocol.transport.attachment import Attachment
from ..context.board import Board
from ..context.keymap import urwid_name
from ..kit.editor import Editor
from ..kit.lines import Line, LinesWidget
from ..kit.navigation import View
from ..transcript.actions import transcript_of

# A wait shorter than this is not worth changing the screen for.
_BLINK_SECONDS = 0.15


class Handover(View):
    """Takes the keys until Pi is ready for the terminal. If that takes a while, it shows the transcript."""

    context = "handover"
    editor: Editor

    def __init__(self, board: Board, row: Row) -> None:
        self._board = board
        super().__init__(board.navigator)
        self._row = row
        self._transcript: View | None = None
        self._visit = trio.CancelScope()
        # What a cluster has last said of the job that Pi is to run in.
        self._wait = ""
        # What is typed during the wait goes to Pi's editor.
        self.editor = Editor()
        self.widget = board.navigator.top.widget

    async def visit(
        self, connection: AbstractAsyncContextManager[Attachment], detach_keys: list[str]
    ) -> None:
        """Waits for Pi, lends it the terminal until the user detaches, and then closes this view."""
        try:
            with self._visit:
                async with connection as attachment:
                    await self._wait_until_ready(attachment)
                    await self._lend_terminal(attachment, detach_keys)
        except* Refusal as refusals:
            # It is shown before the view closes, because that may close the whole board.
            self._board.status.error(str(first_leaf(refusals)))
        finally:
            self.close()

    async def _wait_until_ready(self, attachment: Attachment) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._show_transcript_after_a_blink)
            await attachment.ready(self._show_wait)
            nursery.cancel_scope.cancel()

    async def _lend_terminal(self, attachment: Attachment, detach_keys: list[str]) -> None:
        notice = ""
        with self._board.terminal.lend():
            notice = await attachment.run(self.editor.value)
        self._board.terminal.ignore_while_held([urwid_name(key) for key in detach_keys])
        if notice:
            self._board.status.warn(notice)

    async def _show_transcript_after_a_blink(self) -> None:
        await trio.sleep(_BLINK_SECONDS)
        self._transcript = transcript_of(self._board, self._row)
        self.widget = urwid.Frame(self._transcript.widget, footer=LinesWidget(self._banner))
        self.navigator.restack()

    def _show_wait(self, reason: str) -> None:
        self._wait = f" {reason} "
        self._board.requests.redraw()

    def _banner(self, _width: int) -> list[Line]:
        starting = f" Starting Pi on {self._row.machine}… " if self._row.machine else " Starting Pi… "
        text = " Taking over when this step is recorded… " if self._row.mid_run else starting
        return [[("badge", self._wait or text), ("", f" {self.editor.edit_text}")]]

    def act(self, action: str) -> bool:
        return super().act(action) or bool(self._transcript and self._transcript.act(action))

    def do_back(self) -> None:
        self._visit.cancel()

    def after_update(self, update: Update) -> None:
        if self._transcript:
            self._transcript.after_update(update)

    def after_close(self) -> None:
        if self._transcript:
            self._transcript.after_close()
