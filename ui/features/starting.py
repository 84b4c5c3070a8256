"""Builds the task box, and opens the Start dialog from it."""

from collections.abc import Callable

from ...domain.rows.row import Row
from ..completion.scope import Scope
from ..completion.view import MakeCompleter
from ..context.memory import Memory
from ..context.requests import Requests
from ..context.session_list import SessionList
from ..context.spare_pi import SparePi
from ..home.list_pane import ListPane
from ..kit.editor import Editor
from ..kit.navigation import Navigator
from ..kit.status_line import StatusLine
from ..start.defaults import TaskDefaults
from ..start.dispatching import TaskStarter
from ..start.history import TaskHistory
from ..start.set_up_offer import SetUpOffer
from ..start.task_input import TaskInput


class Starting:
    def __init__(
        self,
        navigator: Navigator,
        status: StatusLine,
        requests: Requests,
        sessions: SessionList,
        memory: Memory,
        defaults: TaskDefaults,
        spare: SparePi,
        list_pane: ListPane,
        *,
        opening_key: str,
        start_key: str,
        peek: Callable[[], object],
        attach: Callable[[Row], None],
        edit_outside: Callable[[Editor], None],
        make_completer: MakeCompleter,
    ) -> None:
        self._navigator = navigator
        self._requests = requests
        self._sessions = sessions
        self._defaults = defaults
        self._start_key = start_key
        self._set_up = SetUpOffer(requests, navigator, defaults)
        self._task_input = TaskInput(
            navigator,
            sessions,
            list_pane,
            status,
            TaskHistory(memory),
            TaskStarter(requests, defaults, spare),
            opening_key=opening_key,
            open_start_dialog=self._open_start_dialog,
            offer_set_up=self._set_up.ask_first,
            peek=peek,
            attach=attach,
            edit_outside=edit_outside,
            make_completer=make_completer,
            scope=self._task_scope,
        )
        # The main screen shows this under the list.
        self.box = self._task_input.box

    def recall(self) -> None:
        """Brings back the last board's choices and draft. It is called once the memory has been loaded."""
        self._defaults.recall()
        self._requests.spawn(self._set_up.look)
        self._task_input.recall_draft()

    def open_task_input(self) -> None:
        self._task_input.open()
        self._look_at_repository()

    def _open_start_dialog(self, text: str) -> None:
        from ..start.dialog import StartDialog

        view = StartDialog(
            self._navigator,
            self._defaults,
            text,
            submit_key=self._start_key,
            recent_projects=self._sessions.recent_projects,
            start=self._task_input.start,
            on_input=self._task_input.after_input,
            on_new_directory=self._look_at_directory,
        )
        self._navigator.open(view)
        self._look_at_repository()

    def _look_at_directory(self) -> None:
        self._requests.spawn(self._defaults.load_offers)
        self._look_at_repository()

    def _look_at_repository(self) -> None:
        self._requests.spawn(self._set_up.look)
        self._requests.spawn(self._defaults.load_checkout)

    def _task_scope(self) -> Scope:
        directory = self._defaults.choices.directory
        return Scope(directory, directory, self._defaults.agents)
