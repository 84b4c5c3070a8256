"""Peek: a session's latest output and question, with a box to reply in."""

from collections.abc import Callable
from functools import partial
from typing import Any

import urwid

from ...domain import limits
from ...domain.errors import Refusal
from ...domain.rows.groups import GROUP_OF
from ...domain.rows.row import Row
from ...domain.session import commands
from ...domain.session.questions import picked
from ...domain.text import dollars, plural
from ...protocol.async_client import Update
from ...protocol.messages import Act, Prewarm, new_id
from .. import actions
from ..shell import Shell
from ..widgets import markdown
from ..widgets.editor import Editor, EditorBox
from ..widgets.lines import (
    Line,
    Lines,
    clipped,
    indented,
    joined,
    left_out,
    paragraph,
    rule,
    short_path,
    wrap,
)
from ..widgets.pager import Pager, Shrunk
from ..widgets.theme import STATE_STYLE, icon
from .composer import Composer
from .handover import attach
from .job_output import output_lines

_LATEST = 12_000
_FILES_SHOWN = 6
_CHECK_LINES_SHOWN = 5
_OPTIONS_SHOWN = 200
_LONGEST_OPTION = 1000


class Peek(Composer):
    context = "peek"

    def __init__(self, shell: Shell, screen: Callable[[Any], Any]) -> None:
        super().__init__(shell)
        assert self.board.selected
        self._row = self.board.selected
        # The dialog that was open when the typing began. Text is never taken as the answer to a later one.
        self._answering: str | None = None
        self.editor = Editor(on_change=self._changed)
        self._box = EditorBox(self.editor)
        self._pager = Pager(self._body, follow=True)
        parts: list[Any] = [
            ("pack", Lines(self._title)),
            ("pack", Shrunk(self._pager, self._tallest)),
            ("pack", Lines(self._box_title)),
            ("pack", self._box),
        ]
        self.widget = screen(urwid.Pile(parts))
        self._show(self._row)

    def _tallest(self) -> int:
        """Leaves the header, a few rows of the list and the reply box their room."""
        width, height = self.shell.size
        return max(height - 7 - max(height // 5, 3) - self._box.rows((width,)), 1)

    def _show(self, row: Row) -> None:
        self._row, self._pager.following = row, True
        self.editor.value = self.shell.memory.get(f"draft {row.id}") or ""
        self._answering = row.dialog.id if row.dialog else None
        self._mark_read()

    def _changed(self) -> None:
        self.shell.remember(f"draft {self._row.id}", self.editor.value or None)
        self._notice_dialog()

    def typed(self) -> None:
        if self.editor.edit_text and self._row.process == "exited":
            self.shell.prewarm(Prewarm(session=self._row.id))

    def closed(self) -> None:
        if self.editor.edit_text:
            self.shell.prewarm(Prewarm())

    def _notice_dialog(self) -> None:
        if not self.editor.edit_text:
            self._answering = self._row.dialog.id if self._row.dialog else None

    def _mark_read(self) -> None:
        if self._row.unread and not self.shell.trouble:
            self.shell.command(self._row.id, commands.MarkRead())

    def updated(self, update: Update) -> None:
        before, row = self._row, self.board.rows.get(self._row.id)
        if row is None:
            self.do_back()
            return
        self._row = row
        self._pager.following |= row.question != before.question
        self._notice_dialog()
        if not before.unread:
            self._mark_read()

    def _title(self, width: int) -> list[Line]:
        row, usage = self._row, self._row.usage
        state: Line = [(STATE_STYLE[row.state], GROUP_OF[row.state].lower())]
        facts = (
            row.id,
            row.model,
            f"{plural(usage.turns, 'turn')}, "
            f"{_tokens(usage.input + usage.cache_read + usage.cache_write)} in, {_tokens(usage.output)} out",
            dollars(self.board.total_cost(row)),
            row.worktree.branch if row.worktree else short_path(row.cwd),
        )
        title: Line = [(STATE_STYLE[row.state], icon(row)), ("bold", f" {row.name}")]
        if self._pager.top:
            state = [
                ("dim", f"↑ {self._pager.top} more ({self.shell.keymap.first('peek', 'page_up')}) · "),
                *state,
            ]
        return [
            rule(title, width, "accent", state),
            [("", " "), *joined(("dim", fact) for fact in facts if fact)],
        ]

    def _body(self, width: int) -> list[Line]:
        row, width = self._row, width - 2
        text = _latest_text(row)
        sections = [
            output_lines(text, width) if row.command else markdown.render(text, min(width, 110)),
            _files(row, width),
            [
                line
                for note in row.notes
                for line in indented(paragraph("dim", note, width - 2), ("warn", "! "), ("", "  "))
            ],
            [[("warn", "Unsent: "), ("", each)] for each in row.unsent],
            self._status(width),
        ]
        lines = indented(
            [*(line for section in sections if section for line in ([], *section)), []], ("", " ")
        )
        if self._pager.following:
            self._pager.top = max(len(lines) - self._tallest(), 0)
            # A question that does not fit is read from its start.
            if row.question and len(sections[-1]) + 1 > self._tallest():
                self._pager.top, self._pager.following = len(lines) - len(sections[-1]) - 1, False
        return lines

    def _status(self, width: int) -> list[Line]:
        row = self._row
        if row.question:
            options = row.options or ()
            chosen = picked(self.editor.edit_text, options) if self.editor.edit_text else None
            lines = list(paragraph("ask", row.question, width))
            for number, option in enumerate(options[:_OPTIONS_SHOWN], 1):
                mark = f"{'❯' if option == chosen else ' '} {number}  "
                lines += indented(
                    wrap(
                        [("bold" if option == chosen else "", clipped(option, _LONGEST_OPTION))],
                        width - len(mark) - 1,
                    ),
                    ("accent", mark),
                    ("", " " * len(mark)),
                )
            if len(options) > _OPTIONS_SHOWN:
                lines.append(left_out(len(options) - _OPTIONS_SHOWN, "more option"))
            return lines
        if row.error:
            return paragraph("bad", row.error, width)
        shown = [
            each
            for each in dict.fromkeys((row.summary, row.activity))
            if each and each not in _latest_text(row).replace("`", "").replace("**", "")
        ]
        return [line for each in shown for line in wrap([(STATE_STYLE[row.state], each)], width)]

    def _box_title(self, width: int) -> list[Line]:
        row, command = self._row, self._command(self.editor.edit_text or "1", follow_up=False)
        if isinstance(command, commands.Answer):
            title, hint = "Answer", "a number, then Enter" if row.options else "your answer"
        elif row.dialog:
            title, hint = "Reply", "kept until its question is answered"
        else:
            title, hint = (
                "Reply",
                "steers it at its next step" if row.mid_run else "continues the conversation",
            )
        self.editor.placeholder = ("faint", hint)
        return [rule([("title", title)], width, "accent")]

    def _command(self, text: str, *, follow_up: bool) -> commands.Command:
        row, dialog = self._row, self._row.dialog
        if dialog and dialog.id == self._answering and not follow_up:
            if dialog.kind in ("ask", "input", "editor") or picked(text, row.options or ()):
                return commands.Answer(new_id(), text, dialog.id)
        elif row.options and dialog is None and not follow_up:
            return commands.Answer(new_id(), text)
        return commands.Send(new_id(), text, follow_up)

    def _send(self, *, follow_up: bool) -> None:
        row, text = self._row, self.editor.value
        if text.strip():
            command, self.editor.value = self._command(text, follow_up=follow_up), ""
            self.shell.forget_spare()
            self.shell.spawn(partial(self._deliver, row, text, command))

    async def _deliver(self, row: Row, text: str, command: commands.Command) -> None:
        try:
            limits.checked_text(text, "reply")
            after = await self.shell.ask(Act(row.id, command))
        except Refusal:
            kept = "\n".join(filter(None, (text, self.shell.memory.get(f"draft {row.id}"))))
            self.shell.remember(f"draft {row.id}", kept)
            if self._row.id == row.id:
                self._show(self._row)
            raise
        if after["dialog"] and isinstance(command, commands.Send):
            self.shell.say("Kept as a reply. The question is still open.", "warn")

    def do_submit(self) -> None:
        if not self.editor.continues_line():
            self._send(follow_up=False)

    def do_follow_up(self) -> None:
        self._send(follow_up=True)

    def do_up(self) -> bool:
        return self._step(-1)

    def do_down(self) -> bool:
        return self._step(1)

    def _step(self, direction: int) -> bool:
        if self.editor.has_line(direction, self.shell.size[0]):
            return False
        ids = [row.id for row in self.board.visible()]
        index = ids.index(self._row.id) + direction if self._row.id in ids else 0
        if 0 <= index < len(ids):
            self._go_to(self.board.rows[ids[index]])
        return True

    def _go_to(self, row: Row) -> None:
        self.board.select(row.id)
        self._show(row)

    def selection_moved(self) -> None:
        if self.board.selected and self.board.selected.id != self._row.id:
            self._show(self.board.selected)

    def do_next_attention(self) -> None:
        if row := self.board.next_for_attention():
            self._go_to(row)
        else:
            self.shell.say("Nothing needs you.")

    def do_page_up(self) -> None:
        self._pager.move("page_up")

    def do_page_down(self) -> None:
        self._pager.move("page_down")

    def do_stop(self) -> None:
        actions.apply(self.shell, [self._row], commands.Stop(), "Stopped {}.")

    def do_attach(self) -> bool:
        if empty := not self.editor.edit_text:
            attach(self.shell, self._row)
        return empty

    def type(self, key: str, width: int) -> None:
        if key == " " and not self.editor.edit_text:
            self.do_back()
        else:
            super().type(key, width)


def _latest_text(row: Row) -> str:
    """Returns the end of the session's latest text, saying how much came before it."""
    text = row.last_text or ""
    if len(text) <= _LATEST:
        return text
    return f"… {len(text) - _LATEST:,} earlier characters …\n\n{text[-_LATEST:]}"


def _tokens(count: int) -> str:
    return f"{count / 1e6:.1f}M" if count >= 1e6 else f"{count / 1e3:.1f}k" if count >= 1e3 else str(count)


def _files(row: Row, width: int) -> list[Line]:
    changes, check = row.changes, row.check
    lines: list[Line] = [
        [("good", f"{f'+{file.added}':>5}"), ("bad", f" {f'-{file.removed}':<5}"), ("", file.path)]
        for file in (changes.paths[:_FILES_SHOWN] if changes else ())
    ]
    if changes and changes.files > _FILES_SHOWN:
        lines.append([("dim", f"{'':11}and {changes.files - _FILES_SHOWN} more")])
    if check and check.status == "failed":
        output = paragraph("dim", check.output.rstrip(), width)
        lines.append([("bad", "The check failed:")])
        if len(output) > _CHECK_LINES_SHOWN:
            lines.append(left_out(len(output) - _CHECK_LINES_SHOWN, "earlier line"))
        lines += output[-_CHECK_LINES_SHOWN:]
    return lines
