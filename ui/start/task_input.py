"""The line under the list in which a new task is typed. A text such as `s:failed` filters instead."""

from functools import partial

import urwid

from ...domain.errors import Code, Refusal
from ...domain.rows.filters import looks_like_filter
from ...domain.rows.row import Row
from ...protocol.starting import SaveSetUp
from ..attach.attaching import hand_over
from ..completion.scope import Scope
from ..completion.view import CompletingView
from ..context.actions import on_board
from ..context.attached_images import count_of
from ..context.board import Board
from ..context.commands import named
from ..context.session_list import filter_or_warn
from ..kit.dialogs import confirm
from ..kit.editor import Editor, EditorBox
from ..kit.lines import Line, LinesWidget, rule
from .defaults import TaskDefaults
from .dispatching import TaskStarter
from .history import TaskHistory
from .set_up_question import SetUpQuestion


class TaskInput(CompletingView):
    """There is only one, and the main screen shows it even while it is closed, with the draft in it."""

    context = "input"
    editor: Editor

    def __init__(self, board: Board) -> None:
        self._board = board
        super().__init__(board.navigator)
        self._history = TaskHistory(board.memory)
        self._starter = TaskStarter(board)
        self._filtering = False
        self.editor = Editor(on_change=self._after_edit)
        self.box = urwid.Pile(
            [LinesWidget(self._title), EditorBox(self.editor, lambda: board.navigator.top is self)]
        )
        completions = self.completion_list(board, self._scope)
        self.widget = board.home.above(completions, self.box)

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
            self.editor.placeholder = (
                "faint",
                f"Press {self._board.key('new')} to type a task, or just begin",
            )
            return [rule([], width)]
        self.editor.placeholder = (
            "faint",
            "Describe a task. @ for agents and files, / for skills, ! for a command",
        )
        images = count_of(self._board.part(TaskDefaults).choices.attached_to(self.editor.edit_text))
        return [rule([("title", "Filter" if self._filtering else "New task"), *images], width, "accent")]

    def _after_edit(self) -> None:
        text = self.editor.value
        was_filtering, self._filtering = self._filtering, looks_like_filter(text)
        if self._filtering or was_filtering:
            filter_or_warn(self._board.sessions, self._board.status, text if self._filtering else "")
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
        # The box stays open after a start. No task begins with these keys, so they do as at the list.
        action = self._board.keymap.action("list", key) if self.editor.is_empty else None
        if key == " " and self.editor.is_empty:
            self._board.home.act("peek")
        elif action in ("menu", "help") and not key.isalnum():
            self.close()
            self._board.home.act(action)
        else:
            super().type(key)

    def do_back(self) -> None:
        if self._filtering:
            self.editor.value = ""
        self.close()

    def _scope(self) -> Scope | None:
        defaults = self._board.part(TaskDefaults)
        directory = defaults.choices.directory
        return Scope(directory, directory, defaults.agents) if self._is_prompt else None

    def _open_dialog(self, text: str) -> None:
        from .dialog import StartDialog

        self.navigator.open(StartDialog(self._board, text, start=self.start, on_input=self.after_input))
        self._board.machines.refresh()
        self._board.part(SetUpQuestion).look_at_repository()

    def do_editor(self) -> None:
        self._board.edit_outside(self.editor)

    def do_up(self) -> bool:
        return self._step(-1)

    def do_down(self) -> bool:
        return self._step(1)

    def _step(self, direction: int) -> bool:
        """Moves through earlier tasks or filtered rows. Returns False if the caret should move instead."""
        if self.editor.has_line(direction, self.navigator.width):
            return False
        if self._filtering:
            self._board.sessions.move(direction)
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
            self._open_dialog(text)

    def _keep_filter(self, text: str) -> None:
        """Closes with the filter still on, so that the keys go to what it found."""
        self._filtering = False
        self.editor.value = ""
        self.close()
        filter_or_warn(self._board.sessions, self._board.status, text)

    def do_start_attached(self) -> None:
        if not self._filtering:
            self.start(attach=True)

    def start(self, *, attach: bool, trust: bool = False) -> None:
        """Starts the typed task. With `trust`, it may use an agent from a project that is not trusted."""
        text = self.editor.value
        # The box is emptied at once, so that a second Enter can't start the task twice.
        self.editor.value = ""
        self._history.keep_draft(text)
        start_now = partial(self._start_now, text, attach=attach, trust=trust)
        self._board.part(SetUpQuestion).ask_first(text, start_now, partial(self._give_back, text))

    def _give_back(self, text: str) -> None:
        typed_since = self.editor.value
        self.editor.value = "\n".join(filter(None, (text, typed_since)))

    def _start_now(self, text: str, set_up: SaveSetUp | None, *, attach: bool, trust: bool) -> None:
        self._after_edit()
        self._history.stop_browsing()
        self._board.sessions.marked = None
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
        if row.id not in self._board.sessions.rows:
            self._board.sessions.update([row])
        # If the user has moved on, the selection stays put: their next key must act on what they selected.
        if self.navigator.top is self:
            self._board.sessions.select(row.id)
        elif self._board.sessions.filter_text:
            self._board.status.say(f"Started {named([row])}.")
        if row.worktree and row.notes:
            self._board.status.warn(" ".join(row.notes))
        if attach:
            hand_over(self._board, row)

    def _after_refusal(self, text: str, attach: bool, refusal: Refusal) -> None:
        self._give_back(text)
        if refusal.code is not Code.UNTRUSTED:
            from .form import for_the_dialog

            self._board.status.error(for_the_dialog(refusal))
            return
        agent, source = refusal.details["agent"], refusal.details["source"]
        confirm(
            self.navigator,
            "Use the project's agent?",
            f"The agent {agent} comes from {source}, which is not trusted.",
            "Trust it for this session",
            partial(self.start, attach=attach, trust=True),
        )


@on_board("new", "i", "type a new task", "new task", rank=300, is_harmless=True)
def open_task_input(board: Board) -> None:
    board.part(TaskInput).open()
    board.machines.refresh()
    board.part(SetUpQuestion).look_at_repository()
