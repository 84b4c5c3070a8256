"""The board's main screen, where the keys go to the list of sessions."""

from collections.abc import Callable
from typing import Any

import urwid

from ...domain.rows.row import Row
from ..context.actions import ListAction
from ..context.board import Board
from ..context.session_list import GROUPINGS
from ..kit.navigation import View
from ..kit.pager import lines_to_move
from ..landing.merging import Merger
from ..sessions.adopting import offer_import
from ..start.defaults import TaskDefaults
from ..start.set_up_question import SetUpQuestion
from ..start.task_input import TaskInput
from .absence import Absence
from .header import Header
from .preview import ListWithPreview, Preview
from .row_list import RowList


class Home(View):
    """Moves, folds, groups and marks the rows itself. Every other key runs one of the list's actions."""

    def __init__(self, board: Board, badge: str | None = None) -> None:
        """The header shows `badge` beside the title."""
        super().__init__(board.navigator)
        self._board, self._sessions, self._memory = board, board.sessions, board.memory
        self._header = Header(board, badge)
        self._row_list = RowList(
            board.sessions,
            on_mouse=lambda clicked: board.navigator.top.after_mouse_in_list(clicked=clicked),
            has_keys=lambda: board.navigator.top is self,
        )
        self._previewed = ListWithPreview(board, self._row_list, Preview(board))
        board.home = self
        self.widget = self.above(board.part(TaskInput).box)

    def above(self, *parts: Any, with_preview: bool = True) -> Any:
        rows = self._previewed if with_preview else self._row_list
        own_part = urwid.Pile([("pack", part) for part in parts])
        return urwid.Pile([("pack", self._header), rows, ("pack", own_part)])

    @property
    def context(self) -> str:  # type: ignore[override]
        return "list" if self._sessions.marked is None else "select"

    async def restore(self, importable_store: str | None) -> None:
        """Brings back the last board's draft and choices. Offers, once, to import a Node board's store."""
        board = self._board
        await board.memory.load()
        board.requests.spawn(board.part(Absence).recall)
        board.part(TaskDefaults).recall()
        board.requests.spawn(board.part(SetUpQuestion).look)
        board.part(TaskInput).recall_draft()
        self._recall_arrangement()
        board.part(Merger).forget_landed_messages()
        if importable_store and not board.memory.get("import offered"):
            board.memory.remember("import offered", True)
            offer_import(board, importable_store)
        await board.part(TaskDefaults).load_offers()

    def _recall_arrangement(self) -> None:
        """Folds and groups the list as the last board left it."""
        grouping = self._memory.get("grouping")
        self._sessions.grouping = grouping if grouping in GROUPINGS else GROUPINGS[0]
        self._sessions.folded = set(self._memory.get("folded") or ())
        self._sessions.rearrange()

    def act(self, action: str) -> bool:
        steps = lines_to_move(action, self._row_list.height, len(self._sessions.entries))
        on_heading = self._sessions.selected is None
        if steps is not None:
            self._sessions.move(steps)
        elif on_heading and self.context == "list" and action in ("peek", "reply", "attach"):
            self.do_fold()
        elif declared := self._list_action(action):
            declared.start(self._board, self._sessions.targets())
        else:
            return super().act(action)
        return True

    def _list_action(self, name: str) -> ListAction | None:
        binding = self._board.keymap.binding("list", name)
        return binding if isinstance(binding, ListAction) else None

    def act_on(self, row: Row, action: str) -> bool:
        self._sessions.select(row.id)
        selected, declared = self._sessions.selected, self._list_action(action)
        if not (selected and selected.id == row.id and declared):
            return False
        declared.start(self._board, [selected])
        return True

    def paste(self, text: str) -> None:
        self.act("new")
        self.navigator.top.paste(text)

    def type(self, key: str) -> None:
        if len(key) == 1 and not key.isspace():
            self.begin_task(key)

    def begin_task(self, text: str) -> None:
        """Opens the task's box and types into it, as a new word after any draft."""
        self.act("new")
        box = self.navigator.top
        if box.editor and not box.editor.is_empty:
            box.editor.begin_word()
        for character in text:
            box.type(character)

    def aim(self) -> object:
        cursor = self._sessions.cursor
        return cursor and (cursor.id or cursor.group)

    def hold_aim(self) -> Callable[[str], None]:
        """Returns a function that runs an action later, unless the selected session has gone by then."""
        aim = self.aim()

        def act_unless_gone(action: str) -> None:
            declared = self._list_action(action)
            if self.aim() == aim or not (declared and declared.is_useful):
                self.act(action)
            else:
                self._board.status.warn("That session has left the list, so nothing was done.")

        return act_unless_gone

    def bookmark(self) -> Callable[[], None]:
        sessions = self._sessions
        cursor, grouping, folded = sessions.cursor, sessions.grouping, set(sessions.folded)
        marked = None if sessions.marked is None else set(sessions.marked)

        def go_back() -> None:
            while self.navigator.top is not self:
                self.navigator.close(self.navigator.top, returning=False)
            if (grouping, folded) != (sessions.grouping, sessions.folded):
                self._memory.remember("grouping", grouping)
                self._memory.remember("folded", sorted(folded))
            sessions.grouping, sessions.folded, sessions.marked = grouping, folded, marked
            sessions.return_to(cursor)

        return go_back

    def after_mouse_in_list(self, *, clicked: bool) -> None:
        if clicked:
            self.do_toggle()

    def do_back(self) -> None:
        if self._sessions.marked is not None:
            self._sessions.marked = None
        elif self._sessions.filter_text:
            self._sessions.set_filter("")
        elif self._board.environment.option("INSIDE_PI"):
            self.navigator.quit()
        else:
            self._board.status.say(f"{self._board.key('quit')} closes the board. Sessions carry on.")

    def do_help(self) -> None:
        from ..context.help import HelpView

        self.navigator.open(HelpView(self.navigator, self._board.keymap))

    def do_menu(self) -> None:
        from .action_menu import ActionMenu

        rows = self._sessions.targets()
        self.navigator.open(
            ActionMenu(self.navigator, self._board.keymap, self.context, rows, self.hold_aim())
        )

    def do_preview(self) -> None:
        self._previewed.toggle(self._board.status.say)

    def do_preview_down(self) -> None:
        self._previewed.scroll(1)

    def do_preview_up(self) -> None:
        self._previewed.scroll(-1)

    def do_quit(self) -> None:
        self.navigator.quit()

    def do_next_attention(self) -> None:
        if row := self._sessions.next_for_attention():
            self._sessions.select(row.id)
        else:
            self._board.status.say("Nothing needs you.")

    def do_fold(self) -> None:
        if plan := self._sessions.plan_around(self._sessions.selected):
            self._sessions.toggle_plan(plan)
        elif cursor := self._sessions.cursor:
            self._sessions.toggle_fold(cursor.group)
        self._memory.remember("folded", sorted(self._sessions.folded))

    def do_grouping(self) -> None:
        following = GROUPINGS.index(self._sessions.grouping) + 1
        self._sessions.grouping = GROUPINGS[following % len(GROUPINGS)]
        self._sessions.rearrange()
        self._memory.remember("grouping", self._sessions.grouping)

    def do_select(self) -> None:
        self._sessions.marked = set() if self._sessions.marked is None else None

    def do_toggle(self) -> None:
        """Marks or unmarks the selected session, or on a heading each session of the group."""
        sessions = self._sessions
        if sessions.marked is not None and sessions.cursor:
            rows = [sessions.selected] if sessions.selected else sessions.visible(sessions.cursor.group)
            sessions.marked ^= {row.id for row in rows}

    def do_select_all(self) -> None:
        self._sessions.marked = {row.id for row in self._sessions.visible()}

    def do_select_none(self) -> None:
        self._sessions.marked = set()
