"""Opens a session's transcript, in the user's Pi theme, or a shell job's output."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ...domain.environment import TerminalColours
from ...domain.rows.row import Row
from ...protocol.watching import Follow
from ..context.memory import Memory
from ..context.requests import Requests
from ..context.session_list import SessionList
from ..kit.navigation import Navigator, View

if TYPE_CHECKING:
    from ..transcript.pi_theme import ThemeFollower


class Transcripts:
    def __init__(
        self,
        navigator: Navigator,
        requests: Requests,
        sessions: SessionList,
        memory: Memory,
        *,
        colours: Callable[[], TerminalColours],
        add_styles: Callable[[list[Any]], None],
        redraw_in: Callable[[float], None],
        mark_read: Callable[[Row], None],
        act_in_list: Callable[[Row, str], bool],
    ) -> None:
        self._navigator = navigator
        self._requests = requests
        self._sessions = sessions
        self._memory = memory
        self._colours = colours
        self._add_styles = add_styles
        self._redraw_in = redraw_in
        self._mark_read = mark_read
        self._act_in_list = act_in_list

    def open(self, row: Row, on_return: Callable[[], None] | None = None) -> None:
        self._navigator.open(self.make(row), on_return)
        if not row.command:
            self._theme.follow(row.project)

    def make(self, row: Row) -> View:
        """Builds the view of a session's conversation, or of its output if it is a shell job."""
        from ..transcript.job_output import JobOutputView
        from ..transcript.view import TranscriptView

        self._mark_read(row)
        if row.command:
            return JobOutputView(self._navigator, row, self._sessions.rows, self._requests)
        self._theme.use_last_known()
        return TranscriptView(
            self._navigator,
            row,
            self._sessions.rows,
            self._requests,
            follow=self._follow,
            redraw_in=self._redraw_in,
            act_in_list=self._act_in_list,
        )

    @cached_property
    def _theme(self) -> "ThemeFollower":
        from ..transcript.pi_theme import ThemeFollower

        return ThemeFollower(self._colours, self._memory, self._requests, self._add_styles)

    def _follow(self, session_id: str | None) -> None:
        if not self._requests.offline_reason:
            self._requests.send(Follow(session_id))
