"""Opens the views in which a reply is typed: peek, and the dialog for several sessions."""

from collections.abc import Callable, Sequence
from functools import partial

from ...domain.rows.row import Row
from ..completion.scope import reply_scope
from ..completion.view import MakeCompleter
from ..context.commands import SessionCommands
from ..context.memory import Memory
from ..context.requests import Requests
from ..context.session_list import SessionList
from ..context.spare_pi import SparePi
from ..home.list_pane import ListPane
from ..keys import Keymap
from ..kit.editor import Editor
from ..kit.navigation import Navigator
from ..kit.status_line import StatusLine


class Replying:
    def __init__(
        self,
        navigator: Navigator,
        status: StatusLine,
        requests: Requests,
        sessions: SessionList,
        memory: Memory,
        keymap: Keymap,
        commands: SessionCommands,
        spare: SparePi,
        list_pane: ListPane,
        *,
        mark_read: Callable[[Row], None],
        attach: Callable[[Row], None],
        edit_outside: Callable[[Editor], None],
        make_completer: MakeCompleter,
    ) -> None:
        self._navigator = navigator
        self._status = status
        self._requests = requests
        self._sessions = sessions
        self._memory = memory
        self._keymap = keymap
        self._commands = commands
        self._spare = spare
        self._list_pane = list_pane
        self._mark_read = mark_read
        self._attach = attach
        self._edit_outside = edit_outside
        self._make_completer = make_completer

    def open_peek(self, row: Row) -> None:
        from ..reply.peek import Peek
        from ..reply.reply_box import ReplyBox

        view = Peek(
            self._navigator,
            self._sessions,
            self._list_pane,
            ReplyBox(row, self._requests, self._status, self._memory, self._spare),
            page_up_key=self._keymap.first_label("peek", "page_up"),
            merge_key=self._keymap.first_label("list", "merge"),
            say=self._status.say,
            mark_read=self._mark_read,
            stop=lambda shown: self._commands.stop([shown]),
            attach=self._attach,
            make_completer=self._make_completer,
            edit_outside=self._edit_outside,
        )
        self._navigator.open(view)

    def reply_to_several(self, rows: Sequence[Row]) -> None:
        from ..reply.several import ReplyPrompt

        spawn = self._requests.spawn
        prompt = partial(
            ReplyPrompt, self._navigator, spawn, self._make_completer, reply_scope(rows), self._memory
        )
        self._commands.reply_to_several(rows, prompt)
