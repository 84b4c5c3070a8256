"""What every view can reach: the rows, the supervisor, the stack of views and the status line."""

import termios
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from functools import partial
from typing import Any, Protocol

import trio
import urwid
from attrs import frozen

from ..domain.environment import Environment
from ..domain.errors import Refusal, first_leaf
from ..domain.rows.row import Row
from ..domain.session.commands import Command
from ..domain.team.record import USER
from ..protocol.async_client import Update
from ..protocol.attachment import Attachment
from ..protocol.messages import Act, Ask, Prewarm, Remember
from ..protocol.results import CardJson
from .keys import Keymap
from .session_list import Board
from .widgets.editor import Editor
from .widgets.lines import Line, Lines, first_lines, paragraph

_MESSAGE_SECONDS = 6
_RENEW_SECONDS = 5


def needs_user(card: CardJson) -> bool:
    return bool(card["awaits"]) and card["signer"] == USER


class Attach(Protocol):
    def __call__(
        self, session: str, keys: list[str], *, interrupt: bool
    ) -> AbstractAsyncContextManager[Attachment]: ...


@frozen
class Setup:
    """All that the board is given."""

    updates: trio.MemoryReceiveChannel[Update]
    ask: Ask
    attach: Attach
    keymap: Keymap
    environment: Environment
    label: str | None = None
    # The store of a Node board whose rows could be imported.
    node_board: str | None = None


class View:
    """One screen or dialog. An action named in the key table runs its `do_` method."""

    widget: Any
    context: str
    # Where keys that are bound to nothing, and pastes, go.
    editor: Editor | None = None

    def __init__(self, shell: "Shell") -> None:
        self.shell = shell
        self.board = shell.board
        self.on_close: Callable[[], None] = lambda: None

    def act(self, action: str) -> bool:
        """False leaves the key to the editor."""
        handler = getattr(self, f"do_{action}", None)
        return handler is not None and handler() is not False

    def type(self, key: str, width: int) -> None:
        if self.editor:
            self.editor.keypress((width,), key)

    def paste(self, text: str) -> None:
        if self.editor:
            self.editor.paste(text)

    def updated(self, update: Update) -> None:
        pass

    def selection_moved(self) -> None:
        """By the mouse."""

    def hand_to_list(self, row: Row, action: str) -> bool:
        """Goes back to the list, and does there what its key would."""
        shell = self.shell
        self.on_close = lambda: None
        if self is not shell.views[0]:
            shell.close(self)
        self.board.select(row.id)
        return bool(self.board.selected and self.board.selected.id == row.id and shell.views[0].act(action))

    def typed(self) -> None:
        """A key or a paste has been handled."""

    def closed(self) -> None:
        pass

    def do_back(self) -> None:
        self.shell.close(self)

    def do_interrupt(self) -> None:
        if self.editor and self.editor.edit_text:
            self.editor.clear()
        else:
            self.shell.quit()


class Shell:
    def __init__(self, setup: Setup, nursery: trio.Nursery, loop: urwid.MainLoop) -> None:
        self.setup = setup
        self.ask = setup.ask
        self.keymap = setup.keymap
        self.board = Board()
        self.loop = loop
        self.memory: dict[str, Any] = {}
        # Why the rows may be out of date.
        self.trouble: str | None = None
        self.cards: list[CardJson] = []
        self.views: list[View] = []
        self.leaving = trio.Event()
        self.lent = False
        # A held detach key repeats on into the list.
        self.ignored: tuple[list[str | None], float] = ([], 0.0)
        self._nursery = nursery
        self._dialogs: dict[View, int] = {}
        self._message: tuple[str, str, float] | None = None
        self._prewarmed = Prewarm(), 0.0
        self._unsaved: set[str] = set()

    def open(self, view: View, *, dialog_width: int | None = None) -> None:
        self.views.append(view)
        if dialog_width:
            self._dialogs[view] = dialog_width
        self.restack()

    def close(self, view: View) -> None:
        if view in self.views:
            self.views.remove(view)
            self._dialogs.pop(view, None)
            view.closed()
            view.on_close()
            self.restack()

    @property
    def size(self) -> tuple[int, int]:
        return self.loop.screen_size or (80, 24)

    def restack(self) -> None:
        widget: Any = urwid.SolidFill(" ")
        for view in self.views:
            width = self._dialogs.get(view)
            widget = (
                urwid.Overlay(view.widget, widget, "center", width, ("relative", 40), "pack")
                if width
                else view.widget
            )
        self.loop.widget = urwid.Frame(widget, footer=Lines(self._footer))

    def _footer(self, width: int) -> list[Line]:
        if self._message and self._message[2] > time.monotonic():
            style, text, _ = self._message
            return [[("", " "), *line] for line in first_lines(paragraph(style, text, width - 2), 5)]
        return [[("", " "), *self.keymap.hints(self.views[-1].context, width - 2)]] if self.views else [[]]

    def say(self, text: str, style: str = "") -> None:
        """Takes the footer until the next key, or for a few seconds. An error waits for the key."""
        seconds = 3600 if style == "bad" else _MESSAGE_SECONDS + len(text) / 30
        self._message = style, text, time.monotonic() + seconds
        self.loop.set_alarm_in(seconds + 0.01, lambda *_: None)
        self.loop.request_redraw()

    @property
    def last_warning(self) -> str | None:
        return self._message[1] if self._message and self._message[0] else None

    def hush(self) -> None:
        self._message = None

    def spawn(self, task: Callable[[], Awaitable[object]]) -> None:
        """A refusal goes to the status line."""

        async def run() -> None:
            try:
                await task()
            except* Refusal as refusals:
                self.say(str(first_leaf(refusals)), "bad")
            self.loop.request_redraw()

        self._nursery.start_soon(run)

    def command(self, session_id: str, command: Command, then: str | None = None) -> None:
        async def send() -> None:
            await self.ask(Act(session_id, command))
            if then:
                self.say(then)

        self.spawn(send)

    def prewarm(self, wish: Prewarm) -> None:
        """Has Pi start while the text is typed. Said again now and then, as a spare does not live long."""
        last, when = self._prewarmed
        if not self.trouble and (
            wish != last or (wish != Prewarm() and time.monotonic() > when + _RENEW_SECONDS)
        ):
            self._prewarmed = wish, time.monotonic()
            self.spawn(partial(self.ask, wish))

    def forget_spare(self) -> None:
        """The text that it was started for has been sent."""
        self._prewarmed = Prewarm(), 0.0

    def remember(self, key: str, value: Any) -> None:
        """Kept for the next board, after a pause so that typing is not stored key by key."""
        if self.memory.get(key) != value:
            self.memory[key] = value
            if not self._unsaved:
                self.loop.set_alarm_in(1, lambda *_: self.spawn(self.save_memory))
            self._unsaved.add(key)

    async def save_memory(self) -> None:
        # Not worth starting a supervisor that was stopped on purpose.
        while self._unsaved and not self.trouble:
            key = self._unsaved.pop()
            with suppress(Refusal):
                await self.ask(Remember(key, self.memory[key]))

    @contextmanager
    def lend_terminal(self) -> Iterator[None]:
        take_back = self.loop.pause()
        self.lent = True
        self._loan, self._returned = trio.CancelScope(), trio.Event()
        try:
            with self._loan:
                yield
        finally:
            self.lent = False
            self._returned.set()
            # There is none to take back if it was closed.
            with suppress(OSError, termios.error):
                take_back()

    async def give_up_terminal(self) -> None:
        """Whoever has it on loan restores it first."""
        if self.lent:
            self._loan.cancel()
            await self._returned.wait()

    def quit(self) -> None:
        self.leaving.set()
