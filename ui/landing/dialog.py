"""The merge dialog, which shows what will land where, and the box in which its commit message is edited."""

from collections.abc import Callable, Sequence
from functools import partial

from ...domain.rows.row import Row
from ...domain.session.commands import Merge
from ...domain.text import one_line, plural
from ...protocol.pull_requests import DeliverByRequest
from ...protocol.transport.async_client import Update
from ..context.board import Board
from ..context.commands import named
from ..kit.dialogs import CANCEL, Menu, Option, Prompt, framed
from ..kit.editor import Editor, EditorBox
from ..kit.lines import Line, LinesWidget
from ..kit.navigation import View
from ..rows.landing_lines import can_be_resolved
from .commit_messages import CommitMessages
from .proposal import MergeProposal
from .summary import merge_summary

# This leaves room for a line of a commit message, and fits a terminal of 80 columns.
_WIDTH = 80
# The dialog's border, the line above its options and the board's footer take this many lines.
_FIXED_LINES = 4
# The border, the padding and the margins take this many of the dialog's columns.
_MARGINS = 4
# The message box's border and hint, and the board's header and footer, take this many lines.
_AROUND_MESSAGE = 10


class WorkDialog(Menu):
    """Shows work that is about to leave its worktree, with the options for its message and its checks.

    It opens before git has answered, and a key means the same whatever the answer turns out to be.
    """

    dialog_width = _WIDTH

    def __init__(self, board: Board, plan: MergeProposal, title: str) -> None:
        self._board = board
        self._plan = plan
        self._changes_read = [row.changes for row in plan.rows]
        super().__init__(board.navigator, title, "", ())
        plan.start_reading()

    def lines_above(self, width: int) -> list[Line]:
        height = self.navigator.height - _FIXED_LINES - len(self.options())
        return merge_summary(self._plan, CommitMessages(self._board.memory), width, height)

    def _message_options(self) -> list[Option]:
        is_one = len(self._plan.rows) == 1
        return [Option("e", "Edit the message", self._edit_message, closes=False)] * is_one

    def _check_options(self) -> list[Option]:
        plan, options = self._plan, []
        if checks := plan.repository_checks:
            label = "Change the repository's check" if checks["repository"] else "Give the repository a check"
            if checks["suggested"]:
                label = f"Check this repository's work with `{checks['suggested']}`"
            command = checks["repository"] or checks["suggested"] or ""
            options.append(Option("c", f"{label}…", partial(self._ask_for_check, command), closes=False))
        if checks and checks["suggested"]:
            decline = partial(self._board.requests.spawn, partial(plan.save_check, ""))
            options.append(Option("x", "Don't offer that again", decline, closes=False))
        if plan.skips_checks or plan.commands or any(row.check for row in plan.rows):
            label = "Run the checks after all" if plan.skips_checks else "Skip the checks this time"
            options.append(Option("f", label, self._toggle_checks, closes=False))
        return options

    def _toggle_checks(self) -> None:
        self._plan.skips_checks = not self._plan.skips_checks

    def _ask_for_check(self, command: str) -> None:
        title = "The repository's check, or nothing for none"
        prompt = Prompt(self.navigator, self._board.requests.spawn, title, self._plan.save_check, command)
        prompt.replaces_dialog = True
        self.navigator.open(prompt)

    def _edit_message(self) -> None:
        row, messages = self._plan.rows[0], CommitMessages(self._board.memory)
        self.navigator.open(
            MessageBox(self._board, "Commit message", messages.of(row), partial(messages.keep, row))
        )

    def after_update(self, update: Update) -> None:
        changes = [row.changes for row in self._plan.rows]
        if changes != self._changes_read:
            self._changes_read = changes
            self._plan.start_reading()

    def after_close(self) -> None:
        self._plan.stop_reading()


class MergeDialog(WorkDialog):
    def __init__(
        self,
        board: Board,
        plan: MergeProposal,
        *,
        queue: Callable[[Sequence[Row], Merge], None],
        by_request: Callable[[Sequence[Row]], None],
    ) -> None:
        self._queue = queue
        self._by_request = by_request
        self._offer_key = f"offered pull requests {plan.rows[0].project}"
        self._was_offered = bool(board.memory.get(self._offer_key))
        super().__init__(board, plan, f"Merge {named(plan.rows)}?")

    def options(self) -> Sequence[Option]:
        plan, rows = self._plan, self._plan.rows
        is_one = len(rows) == 1
        where = (
            one_line(plan.targets[0], 40)
            if len(plan.targets) == 1
            else plural(len(plan.targets), "branch", "branches")
        )
        unchecked = ", unchecked" if plan.skips_checks else ""
        squash = "Squash into one commit" if is_one else "Squash each into one commit"
        options = [
            Option("y", f"Merge into {where}{unchecked}", self._merge),
            Option("s", squash + unchecked, partial(self._merge, squash=True)),
        ]
        if any(map(can_be_resolved, rows)):
            label = "Merge, or else have the session resolve the conflict or failed check"
            options.append(Option("r", label, partial(self._merge, resolve=True)))
        return [*options, *self._request_options(), *self._message_options(), *self._check_options(), CANCEL]

    def _request_options(self) -> list[Option]:
        checks = self._plan.repository_checks
        if not (checks and checks["upstream"]):
            return []
        if checks["deliver"] == "pr":
            return [Option("p", f"Open a pull request into {checks['upstream']} instead…", self._propose)]
        if checks["deliver"] or self._was_offered:
            return []
        self._board.memory.remember(self._offer_key, True)
        label = f"From now on, start from {checks['upstream']} and open pull requests…"
        return [Option("p", label, partial(self._board.requests.spawn, self._deliver_by_request))]

    async def _deliver_by_request(self) -> None:
        await self._board.requests.ask(DeliverByRequest(self._plan.rows[0].id))
        self._propose()

    def _propose(self) -> None:
        self._by_request(self._plan.rows)

    def _merge(self, *, squash: bool = False, resolve: bool = False) -> None:
        self._queue(self._plan.rows, Merge(squash=squash, force=self._plan.skips_checks, resolve=resolve))


class MessageBox(View):
    """Edits a subject and a body. Every change is kept at once, so there is nothing to confirm or to lose."""

    context = "message"
    dialog_width = _WIDTH
    replaces_dialog = True
    editor: Editor

    def __init__(self, board: Board, title: str, text: str, keep: Callable[[str], None]) -> None:
        self._board = board
        super().__init__(board.navigator)
        self.editor = Editor("empty for the suggested text", lambda: keep(self.editor.value))
        self.editor.value = text
        # The caret starts at the end of the subject, which is what people change most.
        self.editor.edit_pos = len(str(self.editor.edit_text).partition("\n")[0])
        hint: Line = [("faint", "The first line is the subject. \\ before Enter makes a new line.")]
        box = EditorBox(self.editor, tallest=lambda: max(board.navigator.height - _AROUND_MESSAGE, 1))
        self.widget = framed(title, box, LinesWidget(lambda _: [[], hint]))

    def type(self, key: str) -> None:
        # The caret goes up and down through the lines as they are wrapped in the dialog.
        self.editor.keypress((min(_WIDTH, self.navigator.width) - _MARGINS,), key)

    def do_submit(self) -> None:
        if not self.editor.break_line_at_backslash():
            self.close()

    def do_editor(self) -> None:
        self._board.edit_outside(self.editor)
