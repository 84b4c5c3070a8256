"""The one object that every view and action of the board is given."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any, Protocol, TypeVar

from ...domain.environment import Environment, TerminalColours
from ...domain.rows.row import Row
from ...domain.session.commands import MarkRead
from ...protocol.transport.attachment import Attachment
from ..kit.editor import Editor
from ..kit.navigation import Navigator
from ..kit.status_line import StatusLine
from ..kit.terminal import TerminalLender
from .card_list import CardList
from .commands import SessionCommands
from .keymap import Keymap
from .machine_list import MachineList
from .memory import Memory
from .outside_editor import edit_outside
from .requests import Requests
from .session_list import SessionList
from .spare_pi import SparePi
from .undo import UndoHistory

Part = TypeVar("Part")


class ConnectToPi(Protocol):
    """Opens a terminal's connection to a session's Pi, which any of `keys` detaches."""

    def __call__(
        self, session: str, keys: list[str], *, interrupt: bool
    ) -> AbstractAsyncContextManager[Attachment]: ...


class Screen(Protocol):
    """What can be asked of the user's terminal, beyond drawing widgets."""

    def redraw_in(self, seconds: float) -> None: ...
    def copy(self, text: str) -> None: ...
    def colours(self) -> TerminalColours: ...
    def add_styles(self, palette: list[Any]) -> None: ...


class MainScreen(Protocol):
    def act(self, action: str) -> bool:
        """Does what the action's key does at the list."""

    def act_on(self, row: Row, action: str) -> bool:
        """Selects a session and runs one of the list's actions. Returns False if it is no longer listed."""

    def above(self, *parts: Any, with_preview: bool = True) -> Any:
        """Returns a whole screen: the header and the list, above a view's own widgets."""


class Board:
    # The main screen sets this as it is built.
    home: MainScreen

    def __init__(
        self,
        navigator: Navigator,
        status: StatusLine,
        requests: Requests,
        keymap: Keymap,
        environment: Environment,
        screen: Screen,
        terminal: TerminalLender,
        connect_to_pi: ConnectToPi,
    ) -> None:
        self.navigator, self.status, self.requests, self.keymap = navigator, status, requests, keymap
        self.environment, self.screen, self.terminal = environment, screen, terminal
        self.connect_to_pi = connect_to_pi
        self.sessions, self.cards, self.undo = SessionList(), CardList(), UndoHistory()
        self.memory, self.spare = Memory(requests), SparePi(requests)
        self.machines = MachineList(requests)
        self.commands = SessionCommands(requests, status, self.undo, self.key("undo"))
        self._parts: dict[object, Any] = {}

    def part(self, kind: Callable[["Board"], Part]) -> Part:
        """Returns this board's one instance of a feature's class, which is built when it is first wanted."""
        if kind not in self._parts:
            self._parts[kind] = kind(self)
        part: Part = self._parts[kind]
        return part

    def key(self, action: str, context: str = "list") -> str:
        """Returns the key that a message should name for an action."""
        return self.keymap.first_label(context, action)

    def mark_read(self, row: Row) -> None:
        if row.unread and not self.requests.offline_reason:
            self.requests.command(row.id, MarkRead())

    def edit_outside(self, editor: Editor) -> None:
        self.requests.spawn(partial(edit_outside, editor, self.terminal, self.environment.variables))
