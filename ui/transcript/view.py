"""The live transcript: what a session's file records, and then what is being streamed."""

import time
from functools import partial

import trio
import urwid

from ...domain.rows.groups import status_of
from ...domain.rows.remote_facts import words_for_absence
from ...domain.rows.row import Row
from ...domain.rows.stream import LiveOutput
from ...domain.text import one_line
from ...protocol.transport.async_client import Connected, Streaming, Update
from ...protocol.watching import Follow
from ..context.board import Board
from ..kit.lines import Line, LinesWidget, joined, rule
from ..kit.navigation import View
from ..kit.theme import icon, status_style
from ..rows.details import offline_lines
from .conversation import ConversationPager
from .reader import TranscriptReader
from .search import SearchInput, TranscriptSearch

# While the session runs, its timers are redrawn this often.
_TICK_SECONDS = 0.5


class TranscriptView(View):
    def __init__(self, board: Board, row: Row) -> None:
        self._board = board
        super().__init__(board.navigator)
        self._next_tick = 0.0
        self._has_answered = False
        self._conversation = ConversationPager(row, TranscriptReader(row.id, board.requests))
        self._live = LiveOutput()
        self._refresh = board.requests.refresher(self._catch_up)
        self._going_to_start = trio.CancelScope()
        if not board.requests.offline_reason:
            board.requests.spawn(self._catch_up)
        self._search = TranscriptSearch(self._conversation, board.requests)
        self.widget = urwid.Frame(self._conversation, header=LinesWidget(self._title))
        self._follow(row.id)

    @property
    def context(self) -> str:  # type: ignore[override]
        return "matches" if self._search.needle else "transcript"

    @property
    def _row(self) -> Row:
        return self._conversation.row

    def _title(self, width: int) -> list[Line]:
        row = self._row
        if row.mid_run:
            self._keep_timers_running()
        style = status_style(row)
        state = status_of(row).lower() + ("" if self._conversation.following else " · scrolled")
        remark: Line = [(style, state)]
        if (needle := self._search.needle) and self.navigator.top is self:
            remark = joined([[("bold", f"“{one_line(needle.text, 20)}” "), *self._search.standing()], remark])
        title = rule([(style, icon(row)), ("bold", f" {row.name}")], width, "accent", remark)
        latest = self._board.sessions.rows.get(row.id, row)
        trouble = self._board.requests.offline_reason or words_for_absence(latest)
        if row.machine and not trouble and not self._has_answered:
            return [title, [("dim", f" Reading it from {row.machine}…")]]
        return [title, *offline_lines(trouble, width)]

    def _keep_timers_running(self) -> None:
        """Asks for another paint, unless one is due. Each paint calls this, so hidden timers cost nothing."""
        if time.monotonic() >= self._next_tick:
            self._next_tick = time.monotonic() + _TICK_SECONDS
            self._board.screen.redraw_in(_TICK_SECONDS + 0.01)
            self._refresh()

    def after_update(self, update: Update) -> None:
        if isinstance(update, Connected):
            self._follow(self._row.id)
        if isinstance(update, Streaming) and update.session == self._row.id:
            before, self._live = self._live, update.live
            if before.responding and self._live.responding and self._live.text.startswith(before.text):
                # The file gains nothing in the middle of a response.
                self._show_stream()
            else:
                self._refresh()
        elif (
            isinstance(update, Connected)
            or self._board.sessions.rows.get(self._row.id, self._row) is not self._row
        ):
            self._refresh()

    async def _catch_up(self) -> None:
        """Shows the latest row and stream together with the file, which has what they no longer do."""
        if not await self._conversation.catch_up() and self._search.needle:
            self._search.look_for(self._search.needle.text)
        self._has_answered = True
        self._conversation.set_row(self._board.sessions.rows.get(self._row.id, self._row))
        self._show_stream()

    def _follow(self, session_id: str | None) -> None:
        """Asks for a session's stream, or for none."""
        if not self._board.requests.offline_reason:
            self._board.requests.send(Follow(session_id))

    def _show_stream(self) -> None:
        self._conversation.set_stream(self._live)
        self._search.after_stream()

    def after_input(self) -> None:
        # A Pi of the user's own may have added to the file, which changes no row.
        self._refresh()

    def after_close(self) -> None:
        self._search.look_for("")
        self._follow(None)

    def act(self, action: str) -> bool:
        self._going_to_start.cancel()
        if action in ("reply", "attach", "diff"):
            return self._leave_for(action)
        return super().act(action) or self._conversation.move(action)

    def _leave_for(self, action: str) -> bool:
        self.navigator.close(self, returning=False)
        return self._board.home.act_on(self._row, action)

    def paste(self, text: str) -> None:
        if self._leave_for("reply"):
            self.navigator.top.paste(text)

    def do_top(self) -> None:
        self._going_to_start = scope = trio.CancelScope()

        async def go() -> None:
            with scope:
                await self._conversation.go_to_start()

        self._board.requests.spawn(go)

    def do_bottom(self) -> None:
        self._conversation.go_to_end()

    def do_expand(self) -> None:
        self._conversation.toggle_expanded()

    def do_search(self) -> None:
        self._end_search()
        go_back = partial(self._conversation.return_to, self._conversation.position)
        self.navigator.open(SearchInput(self, self._search, on_cancel=go_back))

    def do_back(self) -> None:
        if self._search.needle:
            self._end_search()
        else:
            self.close()

    def _end_search(self) -> None:
        self._conversation.keep_match_open()
        self._search.look_for("")

    def do_next(self) -> None:
        self._step(1)

    def do_previous(self) -> None:
        self._step(-1)

    def _step(self, direction: int) -> None:
        """Goes to another match while there is a search, and otherwise to another box."""
        if self._search.needle:
            self._search.step(direction)
        else:
            self._conversation.pick_neighbour(direction)

    def do_thinking(self) -> None:
        self._conversation.toggle_thoughts()
