"""The board's loop: keys and the supervisor's updates come in, and paints go out."""

import signal
import sys
import termios
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Literal

import trio
import urwid
from attrs import frozen

from ..domain.environment import Environment
from ..domain.rows.groups import NewLimitDetector, is_news
from ..domain.session.state import State
from ..domain.text import one_line, printable
from ..protocol.request import Ask
from ..protocol.transport.async_client import Cards, Connected, Disconnected, RowChanges, SpentToday, Update
from .context.board import Board, ConnectToPi
from .context.keymap import Keymap
from .context.requests import Requests
from .home.absence import Absence
from .home.footer import footer
from .home.guide_line import Guide, Sight, guide_lines
from .home.keyboard import Keyboard
from .home.screen import Home
from .kit import theme
from .kit.lines import Line, LinesWidget
from .kit.navigation import Navigator
from .kit.paced_loop import PacedLoop
from .kit.status_line import Message, StatusLine
from .kit.terminal import TerminalLender
from .landing.merging import Merger
from .landing.queue_tally import QueueTally

# Updates that come within this time are applied together.
_GATHER_SECONDS = 0.012
# The ages in the list are in minutes, so an idle board needs a paint only this often.
_IDLE_PAINT_SECONDS = 30
# The terminal is asked for its colours at the start, and has usually answered after these pauses.
_COLOUR_PAUSES = (0.05, 0.3)
_SAVE_ON_QUIT_SECONDS = 2


@frozen(kw_only=True)
class BoardSetup:
    """What the command line gives the board."""

    # This channel is bounded. While it is full the client stops reading, and the supervisor keeps only
    # the latest row of each session for it.
    updates: trio.MemoryReceiveChannel[Update]
    ask: Ask
    connect_to_pi: ConnectToPi
    keymap: Keymap
    environment: Environment
    # The header shows this beside the title.
    badge: str | None = None
    # Every view shows its advice above the footer.
    guide: Guide | None = None
    # This is the folder of a Node pi-agent-board whose rows could be imported.
    importable_store: str | None = None
    # What a verb has the board do as soon as its first rows are in.
    opening: Callable[[Board], None] | None = None


async def run_board(setup: BoardSetup) -> Message | None:
    """Runs the board until it is closed, and returns any message that was left on its status line."""
    urwid.set_encoding("utf-8")
    screen = urwid.display.raw.Screen(bracketed_paste_mode=True, extended_keys=True)
    screen.set_terminal_properties(colors=_colour_count(setup.environment.variables))
    # The terminal would otherwise keep Ctrl+S, Ctrl+Q and Ctrl+C for itself.
    # With `keep`, it has them back whenever the screen is stopped, as it is for a shell or an editor.
    screen.tty_signal_keys(intr="undefined", start="undefined", stop="undefined", keep=True)
    async with trio.open_nursery() as nursery:
        app = _App(setup, nursery, screen)
        await app.run()
        nursery.cancel_scope.cancel()
    # A terminal that was closed can't be written to.
    with suppress(OSError):
        for draft in app.memory.unsaved_drafts():
            print(f"This draft may not have been stored:\n{printable(draft)}", file=sys.stderr)
    return app.status.latest


def _colour_count(variables: Mapping[str, str]) -> Literal[1, 256, 16777216] | None:
    """Returns how many colours to use, or None to leave that to urwid."""
    if variables.get("NO_COLOR"):
        return 1
    if variables.get("COLORTERM") in ("truecolor", "24bit"):
        return 16777216
    has_256 = "256" in variables.get("TERM", "") or variables.get("COLORTERM") or variables.get("TMUX")
    return 256 if has_256 else None


def _faded(widget: Any) -> Any:
    """Draws a widget in one quiet colour, so that a dialog stands out from it."""
    styles = (None, *(name for name, *_ in theme.palette(None)))
    return urwid.AttrMap(widget, dict.fromkeys(styles, "faint"))


class _App:
    def __init__(self, setup: BoardSetup, nursery: trio.Nursery, screen: Any) -> None:
        self._setup = setup
        self._screen = screen
        self._event_loop = urwid.TrioEventLoop()
        self._navigator = Navigator(self._size_for_views, _faded)
        self._loop: PacedLoop = PacedLoop(
            urwid.Frame(self._navigator.widget, footer=LinesWidget(self._footer)),
            theme.palette(None),
            screen,
            input_filter=self._take_input,
            event_loop=self._event_loop,
        )
        self.status: StatusLine = StatusLine(self.redraw_in)
        self._requests = Requests(setup.ask, nursery, self.status.error, self._loop.request_redraw)
        self._terminal = TerminalLender(self._loop.pause)
        self._keyboard: Keyboard = Keyboard(
            self._navigator,
            setup.keymap,
            self.status,
            self._terminal.is_still_held,
            on_mouse=lambda event: self._loop.process_input([event]),
            spawn=self._requests.spawn,
        )
        self._queues = QueueTally()
        self._limit_news = NewLimitDetector()
        self._board = board = Board(
            self._navigator,
            self.status,
            self._requests,
            setup.keymap,
            setup.environment,
            self,
            self._terminal,
            setup.connect_to_pi,
        )
        self.memory, self._sessions, self._absence = board.memory, board.sessions, board.part(Absence)
        self._home = Home(board, setup.badge)
        self._navigator.open(self._home)
        self._background_colour: str | None = None
        self._window_title = ""
        # A new connection sends every row again. Until it has, this holds the ids of those sent so far.
        self._resent_ids: set[str] | None = None

    async def run(self) -> None:
        # Restoring a terminal that was closed fails.
        with suppress(OSError, termios.error), self._loop.start():
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._run_urwid)
                nursery.start_soon(self._receive_updates)
                nursery.start_soon(self._refresh_while_idle)
                nursery.start_soon(self._quit_on_signal)
                await self._navigator.quitting.wait()
                with trio.move_on_after(_SAVE_ON_QUIT_SECONDS):
                    await self.memory.save()
                await self._terminal.recall()
                nursery.cancel_scope.cancel()

    def _take_input(self, events: list[Any], raw: list[int]) -> list[Any]:
        self._loop.has_unpainted_input = True
        if raw:
            self._absence.note_presence()
        return self._keyboard.take(events, raw)

    def _size_for_views(self) -> tuple[int, int]:
        """Returns the screen's size without the guide's lines, which the views know nothing of."""
        width, height = self._loop.screen_size or (80, 24)
        return width, height - len(self._advice(width))

    def _advice(self, width: int) -> list[Line]:
        guide = self._setup.guide
        if guide is None:
            return []
        return guide_lines(guide(Sight(self._sessions, self._navigator.top, self._setup.keymap)), width)

    def _footer(self, width: int) -> list[Line]:
        view = self._navigator.top
        return self._advice(width) + footer(
            self.status.showing,
            self._setup.keymap,
            view.context,
            self._sessions,
            width,
            view.reworded_hints(),
        )

    def redraw_in(self, seconds: float) -> None:
        if seconds:
            # Urwid paints after any alarm, so the alarm itself has nothing to do.
            self._loop.set_alarm_in(seconds, lambda *_: None)
        else:
            self._loop.request_redraw()

    async def _run_urwid(self) -> None:
        try:
            await self._event_loop.run_async()
        except* (urwid.display.InputClosedError, OSError):
            pass  # The terminal was closed. What was typed is still worth saving.
        finally:
            self._navigator.quit()

    async def _quit_on_signal(self) -> None:
        with trio.open_signal_receiver(signal.SIGTERM, signal.SIGHUP, signal.SIGINT) as signals:
            async for number in signals:
                meant_for_borrower = self._terminal.is_lent and number == signal.SIGINT
                if not meant_for_borrower:
                    self._navigator.quit()

    async def _refresh_while_idle(self) -> None:
        """Wakes now and then, which makes urwid paint, and keeps the palette and the recap up to date."""
        for pause in _COLOUR_PAUSES:
            await trio.sleep(pause)
            self._match_background()
        while True:
            await trio.sleep(_IDLE_PAINT_SECONDS)
            # The keys of someone who is attached, or in their editor, don't come here.
            if self._terminal.is_lent:
                self._absence.note_presence()
            await self._absence.look()
            self._match_background()

    def colours(self) -> tuple[str | None, str | None]:
        return getattr(self._screen, "terminal_default_colors", (None, None))

    def add_styles(self, palette: list[Any]) -> None:
        self._screen.register_palette(palette)
        self._screen.clear()

    def copy(self, text: str) -> None:
        self._screen.copy_to_clipboard(text)

    def _match_background(self) -> None:
        _, background = self.colours()
        if background != self._background_colour:
            self._background_colour = background
            self.add_styles(theme.palette(background))

    async def _receive_updates(self) -> None:
        updates = self._setup.updates
        async for update in updates:
            self._apply(update)
            while updates.statistics().current_buffer_used:
                self._apply(updates.receive_nowait())
            still_loading = self._resent_ids is not None
            await trio.sleep(0 if still_loading else _GATHER_SECONDS)

    def _apply(self, update: Update) -> None:
        match update:
            case Connected():
                self._requests.offline_reason = None
                self.memory.save_soon()
                self._resent_ids = set()
                if warnings := (*update.warnings, *self._setup.keymap.shadowed()):
                    self.status.warn(" ".join(warnings), until_key=True)
            case Disconnected():
                self._requests.offline_reason = update.reason
            case Cards():
                self._board.cards.all = update.cards
            case SpentToday():
                self._sessions.spent_today = update
            case RowChanges():
                self._apply_changes(update)
        for view in list(self._navigator.views):
            view.after_update(update)

    def _apply_changes(self, changes: RowChanges) -> None:
        sessions = self._sessions
        for row in changes.rows:
            before = sessions.rows.get(row.id)
            self._queues.note(before, row)
            # A row that comes with its limit had met that before this board was opened.
            if self._limit_news.is_news(row.id, row) and before and row.limit:
                self._notify(f"{row.limit.model} is limited", row.limit.reason)
            if is_news(before, row):
                what = {State.NEEDS_INPUT: "needs input", State.FAILED: "failed"}.get(row.state, "finished")
                self._notify(f"{one_line(row.name, 50)} {what}", row.summary)
        sessions.update(changes.rows, changes.removed)
        if self._resent_ids is not None:
            self._resent_ids.update(row.id for row in changes.rows)
            if changes.complete:
                removed_while_offline = sessions.rows.keys() - self._resent_ids
                sessions.update((), removed_while_offline)
                self._resent_ids = None
        if changes.complete:
            for report in self._queues.take_reports(sessions.rows):
                self._notify(report.title, report.counts)
                self._board.part(Merger).report(report)
        if not sessions.loaded:
            sessions.loaded = True
            self._after_first_rows()
        self._update_window_title()

    def _after_first_rows(self) -> None:
        setup = self._setup
        if setup.opening:
            setup.opening(self._board)
        elif not self._sessions.rows and not self._keyboard.has_been_used:
            self._home.act("new")
        importable_store = None if setup.opening else setup.importable_store
        self._requests.spawn(partial(self._home.restore, importable_store))
        # The first screenful is painted now, without waiting for the remaining rows to be read.
        self._loop.draw_screen()

    def _update_window_title(self) -> None:
        counts = self._sessions.counts
        if counts[State.NEEDS_INPUT]:
            title = f"({counts[State.NEEDS_INPUT]}) Agent Board: needs input"
        else:
            title = f"Agent Board: {counts[State.WORKING]} running"
        if title != self._window_title:
            self._window_title = title
            self._screen.set_title(title)

    def _notify(self, title: str, text: str) -> None:
        if not self._terminal.is_lent:
            self._screen.bell()
            self._screen.notify(title, text)
