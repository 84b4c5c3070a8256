"""The board's loop: keys and changes in, paint out."""

import signal
import termios
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import trio
import urwid

from ..domain.rows.groups import is_news
from ..domain.rows.row import Row
from ..domain.session.state import State
from ..domain.text import one_line
from ..protocol.async_client import Cards, Changes, Connected, Disconnected, Update
from ..protocol.messages import Recall
from . import actions
from .session_list import GROUPINGS
from .shell import Setup, Shell
from .views.home import Home
from .widgets import theme

_PASTE_BEGIN, _PASTE_END = b"\x1b[200~", b"\x1b[201~"
# Changes are painted together, so that a busy board leaves time for keys.
_BATCH = 0.012
# The ages in the list are in minutes.
_AGE_REFRESH = 30


class App:
    def __init__(
        self, setup: Setup, nursery: trio.Nursery, screen: Any, opening: Callable[[Shell], None] | None
    ) -> None:
        self._events = urwid.TrioEventLoop()
        self._screen = screen
        self._loop = urwid.MainLoop(
            urwid.SolidFill(" "),
            theme.palette(None),
            screen,
            input_filter=self._input,
            event_loop=self._events,
        )
        self._nursery = nursery
        self._opening = opening
        self.shell = Shell(setup, nursery, self._loop)
        self._home = Home(self.shell)
        self.shell.open(self._home)
        self._paste: bytearray | None = None
        self._pasting = False
        self._background: str | None = None
        self._title = ""
        self._pressed = False
        # The rows sent since the last connection, until they are all there.
        self._resent: set[str] | None = None

    async def run(self) -> None:
        # Restoring a terminal that was closed fails.
        with suppress(OSError, termios.error), self._loop.start():
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._paint)
                nursery.start_soon(self._receive)
                nursery.start_soon(self._age)
                nursery.start_soon(self._heed_signals)
                await self.shell.leaving.wait()
                with trio.move_on_after(2):
                    await self.shell.save_memory()
                await self.shell.give_up_terminal()
                nursery.cancel_scope.cancel()

    async def _paint(self) -> None:
        try:
            await self._events.run_async()
        except* (urwid.display.InputClosedError, OSError):
            pass  # The terminal was closed. What was typed is still worth saving.
        finally:
            self.shell.quit()

    async def _heed_signals(self) -> None:
        with trio.open_signal_receiver(signal.SIGTERM, signal.SIGHUP, signal.SIGINT) as signals:
            async for number in signals:
                # While an editor has the terminal, Ctrl+C is meant for it.
                if not (self.shell.lent and number == signal.SIGINT):
                    self.shell.quit()

    async def _age(self) -> None:
        # Soon at first, for the terminal's answer about its colours.
        for pause in (0.05, 0.3):
            await trio.sleep(pause)
            self._match_background()
        while True:
            await trio.sleep(_AGE_REFRESH)
            self._match_background()

    def _match_background(self) -> None:
        background = getattr(self._screen, "terminal_default_colors", (None, None))[1]
        if background != self._background:
            self._background = background
            self._screen.register_palette(theme.palette(background))
            self._screen.clear()

    def _input(self, keys: list[Any], raw: list[int]) -> list[Any]:
        if self._paste is not None or "begin paste" in keys:
            self._paste = self._paste or bytearray()
            self._paste += bytes(raw)
        passed = []
        for key in keys:
            if key == "begin paste":
                self._pasting = True
            elif key == "end paste":
                self._end_paste()
            elif self._pasting and key != "window resize":
                continue
            elif isinstance(key, str) and key != "window resize":
                self._press(key)
            else:
                passed.append(key)
        if not self._pasting:
            self._paste = None
        return passed

    def _end_paste(self) -> None:
        """A paste arrives key by key. Typed so, it would take quadratic time and send itself."""
        pasted, _, rest = (self._paste or bytearray()).partition(_PASTE_BEGIN)[2].partition(_PASTE_END)
        self._paste, self._pasting, self._pressed = rest, False, True
        self.shell.views[-1].paste(pasted.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n"))
        self.shell.views[-1].typed()

    def _press(self, key: str) -> None:
        shell, view = self.shell, self.shell.views[-1]
        self._pressed = True
        if key in shell.ignored[0] and time.monotonic() < shell.ignored[1]:
            shell.ignored = shell.ignored[0], time.monotonic() + 0.1
            return
        shell.hush()
        action = shell.keymap.action(view.context, key)
        if not (action and view.act(action)):
            view.type(key, shell.size[0])
        shell.views[-1].typed()

    async def _receive(self) -> None:
        updates = self.shell.setup.updates
        async for update in updates:
            self._apply(update)
            while updates.statistics().current_buffer_used:
                self._apply(updates.receive_nowait())
            self._loop.request_redraw()
            await trio.sleep(_BATCH if self._resent is None else 0)

    def _apply(self, update: Update) -> None:
        shell = self.shell
        match update:
            case Connected():
                shell.trouble, self._resent = None, set()
                if warnings := (*update.warnings, *shell.keymap.shadowed()):
                    shell.say(" ".join(warnings), "bad")
            case Disconnected():
                shell.trouble = update.reason
            case Cards():
                shell.cards = update.cards
            case Changes():
                self._change(update)
        for view in list(shell.views):
            view.updated(update)

    def _change(self, changes: Changes) -> None:
        board, first = self.shell.board, not self._home.loaded
        for row in changes.rows:
            if is_news(board.rows.get(row.id), row):
                self._notify(row)
        board.update(changes.rows, changes.removed)
        if self._resent is not None:
            self._resent.update(row.id for row in changes.rows)
            if changes.complete:
                board.update((), board.rows.keys() - self._resent)
                self._resent = None
        if first:
            self._home.loaded = True
            if not board.rows and not self._pressed and not self._opening:
                self._home.do_new()
            self.shell.spawn(self._settle_in)
            # Now, not once the remaining rows have been read.
            self._loop.draw_screen()
        needing = board.counts[State.NEEDS_INPUT]
        title = (
            f"({needing}) Agent Board: needs input"
            if needing
            else f"Agent Board: {board.counts[State.WORKING]} running"
        )
        if title != self._title:
            self._title = title
            self._screen.set_title(title)

    def _notify(self, row: Row) -> None:
        if not self.shell.lent:
            what = {State.NEEDS_INPUT: "needs input", State.FAILED: "failed"}.get(row.state, "finished")
            self._screen.bell()
            self._screen.notify(f"{one_line(row.name, 50)} {what}", row.summary)

    async def _settle_in(self) -> None:
        shell, home = self.shell, self._home
        if self._opening:
            self._opening(shell)
        recalled: dict[str, Any] = await shell.ask(Recall())
        shell.memory = recalled | shell.memory
        home.defaults.recall()
        home.input.editor.value = home.input.editor.value or shell.memory.get("draft") or ""
        shell.board.folded = set(shell.memory.get("folded") or ())
        shell.board.grouping = (
            grouping if (grouping := shell.memory.get("grouping")) in GROUPINGS else GROUPINGS[0]
        )
        shell.board.rearrange()
        if shell.setup.node_board and not shell.memory.get("import offered") and not self._opening:
            actions.offer_import(shell, shell.setup.node_board)
        await home.defaults.load()


async def run_board(setup: Setup, opening: Callable[[Shell], None] | None = None) -> str | None:
    """`opening` runs once the first rows are in. Returns any warning left on the status line."""
    urwid.set_encoding("utf-8")
    screen = urwid.display.raw.Screen(bracketed_paste_mode=True, extended_keys=True)
    variables = setup.environment.variables
    rich = "256" in variables.get("TERM", "") or variables.get("COLORTERM") or variables.get("TMUX")
    screen.set_terminal_properties(colors=1 if variables.get("NO_COLOR") else 256 if rich else None)
    # Or the terminal would keep Ctrl+S, Ctrl+Q and Ctrl+C for itself.
    saved = screen.tty_signal_keys(intr="undefined", start="undefined", stop="undefined")
    try:
        async with trio.open_nursery() as nursery:
            app = App(setup, nursery, screen, opening)
            await app.run()
            nursery.cancel_scope.cancel()
    finally:
        with suppress(OSError, termios.error):
            screen.tty_signal_keys(*saved or ())
    return app.shell.last_warning
