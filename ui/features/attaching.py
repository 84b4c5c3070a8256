"""Hands the terminal to a session's Pi, asking first where something is at stake."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Protocol

from ...domain.rows.row import Row
from ...protocol.transport.attachment import Attachment
from ..attach.attaching import ask_how_to_attach, loses_background_work
from ..context.requests import Requests
from ..keys import Keymap
from ..kit.navigation import Navigator, View
from ..kit.status_line import StatusLine
from ..kit.terminal import TerminalLender
from ..openings import AttachAndQuit


class ConnectToPi(Protocol):
    """Opens a terminal's connection to a session's Pi, which any of `keys` detaches."""

    def __call__(
        self, session: str, keys: list[str], *, interrupt: bool
    ) -> AbstractAsyncContextManager[Attachment]: ...


class Attaching:
    def __init__(
        self,
        navigator: Navigator,
        status: StatusLine,
        requests: Requests,
        terminal: TerminalLender,
        keymap: Keymap,
        *,
        connect_to_pi: ConnectToPi,
        open_transcript: Callable[[Row, Callable[[], None] | None], None],
        make_transcript: Callable[[Row], View],
        act_in_list: Callable[[Row, str], bool],
    ) -> None:
        self._navigator = navigator
        self._status = status
        self._requests = requests
        self._terminal = terminal
        self._keymap = keymap
        self._connect_to_pi = connect_to_pi
        self._open_transcript = open_transcript
        self._make_transcript = make_transcript
        self._act_in_list = act_in_list

    def enter(self, row: Row) -> None:
        """Attaches to a session. A shell job has no Pi, so its output opens instead."""
        if row.command:
            self._open_transcript(row, None)
        else:
            self.attach(row)

    def attach(self, row: Row, on_return: Callable[[], None] | None = None) -> None:
        """Attaches, asking first if a step is at stake. `on_return` runs when the user comes back."""
        ask_how_to_attach(
            self._navigator,
            row,
            take_over=partial(self.take_over, row, on_return),
            watch=partial(self._open_transcript, row, on_return),
            answer=partial(self._act_in_list, row, "peek"),
            on_cancel=on_return,
        )

    def take_over(self, row: Row, on_return: Callable[[], None] | None = None, *, interrupt: bool) -> None:
        from ..attach.handover import Handover

        detach_keys = self._keymap.detach_keys()
        make_transcript = partial(self._make_transcript, row)
        view = Handover(self._navigator, row, self._status, self._terminal, make_transcript)
        # It opens at once, because the very next key is meant for Pi and not for the list.
        self._navigator.open(view, on_return)
        connection = self._connect_to_pi(row.id, detach_keys, interrupt=interrupt)
        self._requests.spawn(partial(view.visit, connection, detach_keys))

    def attach_and_quit(self, opening: AttachAndQuit) -> None:
        """Attaches as the command line asked, and closes the board when the user comes back."""
        row, interrupt = opening.row, opening.how == "interrupt"
        if opening.how == "ask" or loses_background_work(row, interrupt=interrupt):
            self.attach(row, self._navigator.quit)
        else:
            self.take_over(row, self._navigator.quit, interrupt=interrupt)
