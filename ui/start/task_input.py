"""The line under the list in which a new task is typed. A text such as `s:failed` filters instead."""

from collections.abc import Callable
from functools import partial

import urwid

from ...domain.errors import Code, Refusal
from ...domain.rows.filters import looks_like_filter
from ...domain.rows.row import Row
from ..completion.scope import Scope
from ..completion.view import CompletingView, MakeCompleter
from ..context.commands import named
from ..context.session_list import SessionList
from ..home.list_pane import ListPane
from ..kit.dialogs import confirm
from ..kit.editor import Editor, EditorBox
from ..kit.lines import Line, LinesWidget, rule
from ..kit.navigation import Navigator
from ..kit.status_line import StatusLine
from ..sessions.filter_input import filter_or_warn
from .dispatching import TaskStarter
from .history import TaskHistory


class TaskInput(CompletingView):
    """There is only one, and the main screen shows it even while it is closed, with the draft in it."""

    context = "input"
    editor: Editor

    def __init__(
        self,
        navigator: Navigator,
        sessions: SessionList,
        list_pane: ListPane,
        status: StatusLine,
        history: TaskHistory,
        starter: TaskStarter,
        *,
        opening_key: str,
        open_start_dialog: Callable[[str], None],
        offer_set_up: Callable[[str, Callable[[str | None], None]], None],
        peek: Callable[[], object],
        attach: Callable[[Row], None],
        edit_outside: Callable[[Editor], None],
        make_completer: MakeCompleter,
        scope: Callable[[], Scope],
    ) -> None:
        """`open_start_dialog` is given the typed text, and the dialog calls `start` if it is confirmed.

        `offer_set_up` may put a question before a task starts, as `SetUpOffer.ask_first` describes.
        """
        super().__init__(navigator)
        self._sessions = sessions
        self._status = status
        self._history = history
        self._starter = starter
        self._opening_key = opening_key
        self._open_start_dialog = open_start_dialog
        self._offer_set_up = offer_set_up
        self._peek = peek
        self._attach = attach
        self._edit_outside = edit_outside
        self._filtering = False
        self.editor = Editor(on_change=self._after_edit)
        self.box = urwid.Pile(
            [LinesWidget(self._title), EditorBox(self.editor, lambda: navigator.top is self)]
        )
        completions = self.completion_list(make_completer, lambda: scope() if self._is_prompt else None)
        self.widget = list_pane.above(completions, self.box)

    @property
    def _is_prompt(self) -> bool:
        """True unless the text is a filter or a shell job."""
        return not self._filtering and self.editor.edit_text[:1] != "!"

    def open(self) -> None:
        self.navigator.open(self)

    def recall_draft(self) -> None:
        """Brings back what the last board was closed with, unless something has been typed already."""
        if self.editor.is_empty:
            self.editor.value = self._history.draft

    def _title(self, width: int) -> list[Line]:
        if self not in self.navigator.views:
            self.editor.placeholder = ("faint", f"Press {self._opening_key} to type a task, or just begin")
            return [rule([], width)]
        self.editor.placeholder = (
            "faint",
            "Describe a task. @ for agents and files, / for skills, ! for a command",
        )
        return [rule([("title", "Filter" if self._filtering else "New task")], width, "accent")]

    def _after_edit(self) -> None:
        text = self.editor.value
        was_filtering, self._filtering = self._filtering, looks_like_filter(text)
        if self._filtering or was_filtering:
            filter_or_warn(self._sessions, self._status, text if self._filtering else "")
        self._history.keep_draft("" if self._filtering else text)

    def after_input(self) -> None:
        if not self._filtering:
            self._starter.prepare_for(self.editor.edit_text)

    def after_mouse_in_list(self, *, clicked: bool) -> None:
        if clicked:
            self.do_back()

    def after_close(self) -> None:
        self._starter.abandon()

    def type(self, key: str) -> None:
        if key == " " and self.editor.is_empty:
            self._peek()
        else:
            super().type(key)

    def do_back(self) -> None:
        if self._filtering:
            self.editor.value = ""
        self.close()

    def do_editor(self) -> None:
        self._edit_outside(self.editor)

    def do_up(self) -> bool:
        return self._step(-1)

    def do_down(self) -> bool:
        return self._step(1)

    def _step(self, direction: int) -> bool:
        """Moves through earlier tasks or filtered rows. Returns False if the caret should move instead."""
        if self.editor.has_line(direction, self.navigator.width):
            return False
        if self._filtering:
            self._sessions.move(direction)
            return True
        text = self._history.step(direction, self.editor.value)
        if text is not None:
            self.editor.value = text
        return True

    def do_submit(self) -> None:
        text = self.editor.value
        if self._filtering:
            self._keep_filter(text)
        elif not self.editor.break_line_at_backslash() and text.strip():
            self._open_start_dialog(text)

    def _keep_filter(self, text: str) -> None:
        """Closes with the filter still on, so that the keys go to what it found."""
        self._filtering = False
        self.editor.value = ""
        self.close()
        filter_or_warn(self._sessions, self._status, text)

    def do_start_attached(self) -> None:
        if not self._filtering:
            self.start(attach=True)

    def start(self, *, attach: bool, trust: bool = False) -> None:
        """Starts the typed task. With `trust`, it may use an agent from a project that is not trusted."""
        self._offer_set_up(self.editor.value, partial(self._start_now, attach=attach, trust=trust))

    def _start_now(self, set_up: str | None, *, attach: bool, trust: bool) -> None:
        text = self.editor.value
        # The box is emptied at once, so that a second Enter can't start the task twice.
        self.editor.value = ""
        self._history.stop_browsing()
        self._sessions.marked = None
        self._starter.start(
            text,
            hosted=attach,
            trust=trust,
            set_up=set_up,
            on_started=partial(self._after_start, text, attach),
            on_refused=partial(self._after_refusal, text, attach),
        )

    def _after_start(self, text: str, attach: bool, row: Row) -> None:
        self._history.add(text)
        if row.id not in self._sessions.rows:
            self._sessions.update([row])
        # If the user has moved on, the selection stays put: their next key must act on what they selected.
        if self.navigator.top is self:
            self._sessions.select(row.id)
        elif self._sessions.filter_text:
            self._status.say(f"Started {named([row])}.")
        if row.worktree and row.notes:
            self._status.warn(" ".join(row.notes))
        if attach:
            self._attach(row)

    def _after_refusal(self, text: str, attach: bool, refusal: Refusal) -> None:
        typed_since = self.editor.value
        self.editor.value = "\n".join(filter(None, (text, typed_since)))
        if refusal.code is not Code.UNTRUSTED:
            from .form import for_the_dialog

            self._status.error(for_the_dialog(refusal))
            return
        agent, source = refusal.details["agent"], refusal.details["source"]
        confirm(
            self.navigator,
            "Use the project's agent?",
            f"The agent {agent} comes from {source}, which is not trusted.",
            "Trust it for this session",
            partial(self.start, attach=attach, trust=True),
        )
