"""The line under the list: a new task, or a filter."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import urwid
from attrs import evolve

from ...domain import limits
from ...domain.errors import Refusal
from ...domain.rows.filters import looks_like_filter
from ...protocol.messages import Dispatch, Prewarm, Search, new_id
from ...protocol.wire import row_from
from ..shell import Shell, View
from ..widgets.dialogs import confirm
from ..widgets.editor import Editor, EditorBox
from ..widgets.lines import Line, Lines, rule
from .composer import Composer
from .start_dialog import Defaults, StartDialog

_HISTORY = 100
_LONGEST_REMEMBERED = 20_000


class TaskInput(Composer):
    context = "input"

    def __init__(self, shell: Shell, defaults: Defaults, screen: Callable[[Any], Any]) -> None:
        super().__init__(shell)
        self._defaults = defaults
        self._filtering = False
        # Chosen early, so that a Pi can be started under it.
        self._next_id = new_id()
        # How far back in the history it is, and what was being typed before going there.
        self._back, self._typed = 0, ""
        self.editor = Editor(on_change=self._changed)
        self.box = urwid.Pile([Lines(self._title), EditorBox(self.editor, lambda: shell.views[-1] is self)])
        self.widget = screen(self.box)

    def _title(self, width: int) -> list[Line]:
        active = self in self.shell.views
        self.editor.placeholder = (
            "faint",
            "Describe a task, @agent first if you like, or ! for a command"
            if active
            else f"Press {self.shell.keymap.first('list', 'new')} to type a task",
        )
        title = "Filter" if self._filtering else "New task"
        return [rule([("title", title)] if active else [], width, "accent" if active else "faint")]

    def _changed(self) -> None:
        text = self.editor.value
        if looks_like_filter(text) or self._filtering:
            self._filtering = looks_like_filter(text)
            _try_filter(self.shell, text if self._filtering else "")
        history = self.shell.memory.get("history") or []
        # Looking through the history does not replace the draft.
        draft = self._typed if 0 < self._back <= len(history) and text == history[-self._back] else text
        self.shell.remember("draft", draft if draft and not self._filtering else None)

    def typed(self) -> None:
        # The start is enough to tell a command or an agent.
        start = self.editor.edit_text[:80]
        if len(start) > 1 and not self._filtering and not re.fullmatch(r"!.*|@\S*\s*", start, re.S):
            task = self._defaults.choices.task(self._next_id, start)
            self.shell.prewarm(Prewarm(evolve(task, prompt="?")))

    def closed(self) -> None:
        # With no text, it may be the spare of a task that is on its way.
        if self.editor.edit_text:
            self.shell.prewarm(Prewarm())

    def type(self, key: str, width: int) -> None:
        if key == " " and not self.editor.edit_text:
            self.shell.views[0].act("peek")
        else:
            super().type(key, width)

    def do_back(self) -> None:
        if self._filtering:
            self.editor.value = ""
        super().do_back()

    def do_up(self) -> bool:
        return self._browse(-1)

    def do_down(self) -> bool:
        return self._browse(1)

    def _browse(self, direction: int) -> bool:
        history = self.shell.memory.get("history") or []
        if self.editor.has_line(direction, self.shell.size[0]):
            return False
        if self._filtering:
            self.board.move(direction)
        elif 0 <= self._back - direction <= len(history):
            self._typed = self._typed if self._back else self.editor.value
            self._back -= direction
            self.editor.value = history[-self._back] if self._back else self._typed
        return True

    def do_submit(self) -> None:
        text = self.editor.value
        if self._filtering:
            # The filter stays on, and the keys go to what it found.
            self._filtering, self.editor.value = False, ""
            self.do_back()
            _try_filter(self.shell, text)
        elif not self.editor.continues_line() and text.strip():
            StartDialog(self.shell, self._defaults, text, self._start, self.typed)

    def do_start_attached(self) -> None:
        if not self._filtering:
            self._start(True)

    def _start(self, attach: bool, trust: bool = False) -> None:
        # Emptied at once, so that a second Enter can't start it twice and the next task can be typed.
        text, self.editor.value, self._back = self.editor.value, "", 0
        session_id, self._next_id = self._next_id, new_id()
        self.shell.forget_spare()
        self.shell.spawn(partial(self._dispatch, session_id, text, attach, trust))

    async def _dispatch(self, session_id: str, text: str, attach: bool, trust: bool = False) -> None:
        shell = self.shell
        try:
            task = self._defaults.choices.task(session_id, limits.checked_text(text, "task"), hosted=attach)
            row = row_from(await shell.ask(Dispatch(evolve(task, trust=trust))))
        except Refusal as refusal:
            self.editor.value = "\n".join(filter(None, (text, self.editor.value)))
            cause, offered, _ = str(refusal).partition(" Read it, then add --trust")
            if not offered:
                raise
            confirm(
                shell,
                "Use the project's agent?",
                cause,
                "Trust it for this session",
                partial(self._start, attach, True),
            )
            return
        self._defaults.keep()
        if self._defaults.problem:
            shell.spawn(self._defaults.load)
        if len(text) <= _LONGEST_REMEMBERED:
            shell.remember(
                "history",
                [*(each for each in shell.memory.get("history") or [] if each != text), text][-_HISTORY:],
            )
        if row.id not in self.board.rows:
            self.board.update([row])
        # Not if the user has moved on: the next key must act on what they selected.
        if shell.views[-1] is self:
            self.board.select(row.id)
        elif self.board.filter_text:
            shell.say(f"Started {row.id}.")
        if row.worktree and row.notes:
            shell.say(" ".join(row.notes), "warn")
        if attach:
            from .handover import take_over

            take_over(shell, row, interrupt=False)


class FilterInput(View):
    context = "filter"
    editor: Editor

    def __init__(self, shell: Shell, screen: Callable[[Any], Any], *, transcripts: bool) -> None:
        super().__init__(shell)
        self._transcripts = transcripts
        self.editor = Editor(
            "words to find" if transcripts else "s:STATE  a:AGENT  p:PROJECT  t:TAG  is:unread  or any text",
            self._changed,
        )
        self.editor.value = self.board.filter_text
        title: Line = [("title", "Search transcripts" if transcripts else "Filter")]
        self.widget = screen(
            urwid.Pile([Lines(lambda width: [rule(title, width, "accent")]), EditorBox(self.editor)])
        )

    def _changed(self) -> None:
        if not self._transcripts:
            _try_filter(self.shell, self.editor.value)

    def do_up(self) -> None:
        self.board.move(-1)

    def do_down(self) -> None:
        self.board.move(1)

    def do_back(self) -> None:
        self.board.set_filter("")
        super().do_back()

    def do_submit(self) -> None:
        self.do_search() if self._transcripts else self.shell.close(self)

    def do_search(self) -> None:
        async def search(text: str) -> None:
            self.shell.say("Searching…")
            found = {row["id"]: row["excerpt"] for row in await self.shell.ask(Search(text))}
            self.shell.hush()
            if self in self.shell.views:
                self.board.set_filter(text, found)
                self.shell.close(self)

        self.shell.spawn(partial(search, self.editor.value))


def _try_filter(shell: Shell, text: str) -> None:
    try:
        shell.board.set_filter(text)
    except Refusal as refusal:
        shell.say(str(refusal), "warn")
