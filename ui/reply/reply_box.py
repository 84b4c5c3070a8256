"""The box in which a session is answered or replied to. Each session keeps a draft of its own."""

from functools import partial

from attrs import evolve

from ...domain import limits
from ...domain.errors import Refusal
from ...domain.rows.row import Row
from ...domain.session import commands
from ...domain.session.answers import picked
from ...protocol.request import new_id
from ...protocol.sessions import Act
from ...protocol.starting import Prewarm
from ..context.attached_images import attached_to_reply, count_of, read_attached
from ..context.board import Board
from ..kit.editor import Editor, EditorBox
from ..kit.lines import Line, LinesWidget, rule

# These kinds of dialog take any text. The others take only one of their options.
_FREE_TEXT_DIALOGS = ("ask", "input", "editor")


class ReplyBox:
    def __init__(self, board: Board, row: Row) -> None:
        self._board = board
        self.row = row
        # This is the id of the dialog that was open when the typing began. Text is never taken as the
        # answer to a later one, which the user may not have read.
        self._dialog_seen: str | None = None
        self.editor = Editor(on_change=self._after_edit)
        self.title = LinesWidget(self._title)
        self.box = EditorBox(self.editor)
        self.switch_to(row)

    def switch_to(self, row: Row) -> None:
        """Addresses the box to a session, and brings back that session's draft."""
        self.row = row
        self.editor.value = self._board.memory.get(_draft_key(row)) or ""
        self._dialog_seen = row.dialog.id if row.dialog else None

    def refresh(self, row: Row) -> None:
        """Takes a newer row of the same session."""
        self.row = row
        if self.editor.is_empty:
            self._dialog_seen = row.dialog.id if row.dialog else None

    @property
    def answers_dialog(self) -> bool:
        """True if the text would go to an open dialog as it is, and not to Pi as a prompt."""
        return self.row.dialog is not None and self._is_answer(self.editor.edit_text)

    def prepare_pi(self) -> None:
        """Has the session's Pi start, if it has exited and a reply is being typed."""
        if not self.editor.is_empty and self.row.process == "exited" and not self.row.is_started_plan:
            self._board.spare.want(Prewarm(session=self.row.id))

    def abandon(self) -> None:
        # If the box is empty, the spare may belong to a reply that is on its way.
        if not self.editor.is_empty:
            self._board.spare.release()

    def send(self, *, follow_up: bool) -> None:
        """Sends the text and empties the box. A `follow_up` is held until the run has finished."""
        text = self.editor.value
        if not text.strip():
            return
        command: commands.Send | commands.Answer = commands.Send(new_id(), text, follow_up)
        if not follow_up and self._is_answer(text):
            command = commands.Answer(new_id(), text, self.row.dialog.id if self.row.dialog else None)
        self.editor.value = ""
        self._board.spare.mark_used()
        self._board.requests.spawn(partial(self._deliver, self.row, text, command))

    async def _deliver(self, row: Row, text: str, command: commands.Send | commands.Answer) -> None:
        try:
            limits.checked_text(text, "reply")
            for each in _with_images(command, await read_attached(attached_to_reply(text, [row]))):
                after = await self._board.requests.ask(Act(row.id, each))
        except Refusal:
            self._give_back(row, text)
            raise
        if after["dialog"] and isinstance(command, commands.Send):
            self._board.status.warn("Kept as a reply. The question is still open.")

    def _give_back(self, row: Row, text: str) -> None:
        """Puts a refused text in front of whatever has been typed for that session since."""
        typed_since = self._board.memory.get(_draft_key(row))
        self._board.memory.remember(_draft_key(row), f"{text}\n{typed_since}" if typed_since else text)
        if self.row.id == row.id:
            self.switch_to(self.row)

    def _is_answer(self, text: str) -> bool:
        dialog, options = self.row.dialog, self.row.options or ()
        if dialog is None:
            return bool(options)
        if dialog.id != self._dialog_seen:
            return False
        return dialog.kind in _FREE_TEXT_DIALOGS or bool(picked(text, options))

    def _after_edit(self) -> None:
        self._board.memory.remember(_draft_key(self.row), self.editor.value or None)
        self.refresh(self.row)

    def _title(self, width: int) -> list[Line]:
        """Says what Enter would do, in the rule above the box and in the box's placeholder."""
        row = self.row
        # An empty box is described as if the first option had been typed.
        if self._is_answer(self.editor.edit_text or "1"):
            title, hint = "Answer", "a number, then Enter" if row.options else "your answer"
        elif row.dialog:
            title, hint = "Reply", "kept until its question is answered"
        elif row.is_started_plan:
            title, hint = "Add a task", "it follows all the others"
        elif row.mid_run:
            title, hint = "Reply", "steers it at its next step"
        else:
            title, hint = "Reply", "continues the conversation"
        self.editor.placeholder = ("faint", hint)
        images = count_of(attached_to_reply(self.editor.edit_text, [row]))
        return [rule([("title", title), *images], width, "accent")]


def _with_images(command: commands.Send | commands.Answer, images: tuple[str, ...]) -> list[commands.Command]:
    """Returns what to send. Pi's dialogs take only text, so the images of an answer follow it."""
    if not images:
        return [command]
    if isinstance(command, commands.Send):
        return [evolve(command, images=images)]
    if command.dialog is None:
        return [commands.Send(command.key, command.value, images=images)]
    return [command, commands.Send(new_id(), "This goes with my answer.", images=images)]


def _draft_key(row: Row) -> str:
    return f"draft {row.id}"
