"""From the board into the real Pi, and back."""

import time
from collections.abc import Callable
from functools import partial

import trio
import urwid

from ...domain.errors import Refusal, first_leaf
from ...domain.rows.row import Row
from ...domain.session.state import State
from ...protocol.async_client import Update
from ..keys import urwid_name
from ..shell import Shell, View
from ..widgets.dialogs import Choice, Option
from ..widgets.editor import Editor
from ..widgets.lines import Lines

# A wait shorter than this is not worth a view of its own.
_BLINK = 0.15


def attach(shell: Shell, row: Row, then: Callable[[], None] = lambda: None) -> None:
    """Asks first where a step would be at stake. `then` runs on the way back, whichever way that is."""
    go = partial(take_over, shell, row, then=then)
    if row.hosted or not (row.state is State.WORKING or row.dialog):
        go(interrupt=False)
        return
    text = (
        "It is waiting for an answer, so its step ends only once it has one." if row.dialog else row.summary
    )
    options: tuple[Option, ...] = (
        Option("t", "Take over after this step", partial(go, interrupt=False)),
        Option("i", "Interrupt now", partial(go, interrupt=True)),
        Option("w", "Just watch", partial(_watch, shell, row, then)),
    )
    if row.dialog:
        options = (Option("a", "Answer it here", partial(shell.views[0].hand_to_list, row, "peek")), *options)
    Choice(shell, f"{row.name} is running", text, *options, cancelled=then)


def _watch(shell: Shell, row: Row, then: Callable[[], None]) -> None:
    from .transcript import TranscriptView

    view = TranscriptView(shell, row)
    view.on_close = then
    shell.open(view)


def take_over(shell: Shell, row: Row, *, interrupt: bool, then: Callable[[], None] = lambda: None) -> None:
    # Opened at once: the very next key is meant for Pi, not for the list.
    waiting = _Waiting(shell)
    shell.open(waiting)
    shell.spawn(partial(waiting.visit, row, interrupt=interrupt, then=then))


class _Waiting(View):
    """The live transcript, until the current step is recorded."""

    context = "handover"

    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self._patience = trio.CancelScope()
        self.widget = shell.views[-1].widget
        self._transcript: View | None = None
        # What is typed meanwhile goes to Pi's editor.
        self.editor: Editor = Editor()

    async def visit(self, row: Row, *, interrupt: bool, then: Callable[[], None]) -> None:
        shell = self.shell
        keys = [key.lower() if "+" in key else key for key in shell.keymap.keys("attached", "detach")]
        try:
            with self._patience:
                async with shell.setup.attach(row.id, keys, interrupt=interrupt) as attachment:
                    async with trio.open_nursery() as nursery:
                        nursery.start_soon(self._show_after_a_blink, row)
                        await attachment.ready()
                        nursery.cancel_scope.cancel()
                    reason = ""
                    with shell.lend_terminal():
                        reason = await attachment.run(self.editor.value)
                    shell.ignored = list(map(urwid_name, keys)), time.monotonic() + 0.25
                    if reason:
                        shell.say(reason, "warn")
        except* Refusal as refusals:
            # Said here, as `then` may close the board.
            shell.say(str(first_leaf(refusals)), "bad")
        finally:
            shell.close(self)
            then()

    async def _show_after_a_blink(self, row: Row) -> None:
        await trio.sleep(_BLINK)
        from .transcript import TranscriptView

        text = " Taking over when this step is recorded… " if row.mid_run else " Starting Pi… "
        self._transcript = TranscriptView(self.shell, row)
        self.widget = urwid.Frame(
            self._transcript.widget,
            footer=Lines(lambda _: [[("badge", text), ("", f" {self.editor.edit_text}")]]),
        )
        self.shell.restack()

    def updated(self, update: Update) -> None:
        if self._transcript:
            self._transcript.updated(update)

    def act(self, action: str) -> bool:
        return super().act(action) or bool(self._transcript and self._transcript.act(action))

    def do_back(self) -> None:
        self._patience.cancel()

    def closed(self) -> None:
        if self._transcript:
            self._transcript.closed()
