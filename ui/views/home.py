"""The board's main screen: the header, the list, and the keys that act on rows."""

from collections.abc import Callable
from typing import Any

import urwid

from ...domain.rows.row import Row
from ...domain.session import commands
from .. import actions
from ..session_list import GROUPINGS
from ..shell import Shell, View
from ..widgets.header import header
from ..widgets.lines import Line, Lines, indented, wrap
from ..widgets.row_list import RowList
from .start_dialog import Defaults
from .task_input import FilterInput, TaskInput


class Home(View):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self.defaults = Defaults(shell)
        self.loaded = False
        self.list = RowList(self.board, self._empty, self._clicked, lambda: shell.views[-1] is self)
        self.input = TaskInput(shell, self.defaults, self.screen)
        self._bin = actions.Bin(shell)
        self.widget = self.screen(self.input.box)

    def screen(self, bottom: Any) -> Any:
        """The header and the list, above a view's own part."""
        top = Lines(lambda width: header(self.shell, self.defaults, width))
        return urwid.Pile(
            [
                ("pack", top),
                self.list,
                ("pack", bottom),
            ]
        )

    @property
    def context(self) -> str:  # type: ignore[override]
        return "list" if self.board.marked is None else "select"

    def _empty(self, width: int) -> list[Line]:
        if not self.loaded:
            return [[("dim", "  Connecting…")]]
        if self.board.rows:
            return [[("dim", "  No session matches. Esc clears the filter.")]]
        text: Line = [
            ("bold", "No sessions yet.\n\n"),
            (
                "",
                "Type a task below and press Enter twice. Pi works on it in the background, "
                "even after you close the board. For example:\n\n",
            ),
            ("code", "    Find out why the tests are slow\n    Add a --verbose flag, with a test"),
        ]
        return [[], *indented(wrap(text, min(width - 4, 72)), ("", "  "))]

    def _clicked(self, pressed: bool) -> None:
        if pressed and self.shell.views[-1] is self.input:
            self.input.do_back()
        elif pressed and self.board.marked is not None:
            self.do_toggle()
        self.shell.views[-1].selection_moved()

    def paste(self, text: str) -> None:
        self.do_new()
        self.input.paste(text)

    def type(self, key: str, width: int) -> None:
        if len(key) == 1 and self.context == "list":
            first = self.shell.keymap.first
            self.shell.say(
                f"Keys go to the list. Press {first('list', 'new')} to type a task, "
                f"or {first('list', 'help')} for help."
            )

    def _on_selected(self, run: Callable[[Shell, Row], object]) -> None:
        if row := self.board.selected:
            run(self.shell, row)

    def _targets(self) -> list[Row]:
        board = self.board
        if board.marked is not None:
            return [row for row in board.visible() if row.id in board.marked]
        return [board.selected] if board.selected else []

    def act(self, action: str) -> bool:
        page, everything = max(self.list.height - 2, 1), len(self.board.entries)
        steps = {
            "up": -1,
            "down": 1,
            "page_up": -page,
            "page_down": page,
            "top": -everything,
            "bottom": everything,
        }
        if action in steps:
            self.board.move(steps[action])
            return True
        return super().act(action)

    def do_back(self) -> None:
        if self.board.marked is not None:
            self.board.marked = None
        elif self.board.filter_text:
            self.board.set_filter("")
        elif self.shell.setup.environment.option("INSIDE_PI"):
            self.shell.quit()
        else:
            self.shell.say(f"{self.shell.keymap.first('list', 'quit')} closes the board. Sessions carry on.")

    def do_quit(self) -> None:
        self.shell.quit()

    def do_new(self) -> None:
        self.board.marked = None
        self.shell.open(self.input)

    def do_filter(self) -> None:
        self.shell.open(FilterInput(self.shell, self.screen, transcripts=False))

    def do_search(self) -> None:
        self.shell.open(FilterInput(self.shell, self.screen, transcripts=True))

    def do_peek(self) -> None:
        from .peek import Peek

        if self.board.selected:
            self.shell.open(Peek(self.shell, self.screen))
        else:
            self.do_fold()

    do_reply = do_peek

    def do_attach(self) -> None:
        from .handover import attach

        if (row := self.board.selected) is None:
            self.do_fold()
        elif row.command:
            self.do_transcript()
        else:
            attach(self.shell, row)

    def do_transcript(self) -> None:
        from .job_output import OutputView
        from .transcript import TranscriptView

        self._on_selected(
            lambda shell, row: shell.open((OutputView if row.command else TranscriptView)(shell, row))
        )

    def do_diff(self) -> None:
        from .diff import open_diff

        self._on_selected(open_diff)

    def do_cards(self) -> None:
        from .cards import CardsView

        self.shell.open(CardsView(self.shell, self.defaults.choices.directory))

    def do_help(self) -> None:
        from .help import Help

        self.shell.open(Help(self.shell))

    def do_next_attention(self) -> None:
        if row := self.board.next_for_attention():
            self.board.select(row.id)
        else:
            self.shell.say("Nothing needs you.")

    def do_fold(self) -> None:
        if self.board.cursor:
            self.board.fold(self.board.cursor.group)
            self.shell.remember("folded", sorted(self.board.folded))

    def do_grouping(self) -> None:
        self.board.grouping = GROUPINGS[(GROUPINGS.index(self.board.grouping) + 1) % len(GROUPINGS)]
        self.board.rearrange()
        self.shell.remember("grouping", self.board.grouping)

    def do_select(self) -> None:
        self.board.marked = set() if self.board.marked is None else None

    def do_toggle(self) -> None:
        board = self.board
        if board.marked is not None and board.cursor:
            board.marked ^= {
                row.id for row in ([board.selected] if board.selected else board.visible(board.cursor.group))
            }

    def do_select_all(self) -> None:
        self.board.marked = {row.id for row in self.board.visible()}

    def do_select_none(self) -> None:
        self.board.marked = set()

    def do_done(self) -> None:
        actions.apply(self.shell, self._targets(), commands.MarkDone(), "Marked {} done.")
        self.board.marked = None

    def do_stop(self) -> None:
        actions.apply(self.shell, self._targets(), commands.Stop(), "Stopped {}.")

    def do_resume(self) -> None:
        actions.apply(self.shell, self._targets(), commands.Resume(), "Resumed {}.")

    def do_delete(self) -> None:
        rows = self._targets()
        if self.board.marked is None and rows and rows[0].mid_run:
            actions.apply(self.shell, rows, commands.Stop(), "Stopped {}. The same key again deletes it.")
        elif rows:
            self._bin.ask_to_delete(rows, "delete")

    def do_delete_group(self) -> None:
        cursor = self.board.cursor
        if rows := [row for row in self.board.visible(cursor.group) if not row.mid_run] if cursor else []:
            self._bin.ask_to_delete(rows, "delete_group")
        else:
            self.shell.say("This group has no inactive rows.")

    def do_undo(self) -> None:
        self._bin.undo()

    def do_pin(self) -> None:
        self._on_selected(lambda shell, row: shell.command(row.id, commands.Pin(not row.pinned)))

    def do_rename(self) -> None:
        self._on_selected(actions.rename)

    def do_merge(self) -> None:
        self._on_selected(actions.merge)

    def do_fork(self) -> None:
        self._on_selected(actions.fork)

    def do_adopt(self) -> None:
        actions.adopt(self.shell)
