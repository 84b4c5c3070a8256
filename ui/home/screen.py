"""The board's main screen, where the keys go to the list of sessions."""

from collections.abc import Callable, Mapping
from typing import Any

from ...domain.rows.row import Row
from ..context.memory import Memory
from ..context.session_list import GROUPINGS, SessionList
from ..keys import Keymap
from ..kit.navigation import Navigator, View
from ..kit.pager import lines_to_move
from ..kit.status_line import StatusLine
from .relevance import acts_on_sessions


class Home(View):
    """Moves, folds, groups and marks the rows itself. Every other key runs one of `shortcuts`."""

    def __init__(
        self,
        navigator: Navigator,
        sessions: SessionList,
        status: StatusLine,
        keymap: Keymap,
        memory: Memory,
        *,
        widget: Any,
        list_height: Callable[[], int],
        shortcuts: Mapping[str, Callable[[], object]],
        back_quits: bool = False,
    ) -> None:
        """`shortcuts` go by the name of their action. With `back_quits`, Esc closes the board."""
        super().__init__(navigator)
        self._sessions = sessions
        self._status = status
        self._keymap = keymap
        self._memory = memory
        self.widget = widget
        self._list_height = list_height
        self._shortcuts = shortcuts
        self._back_quits = back_quits

    @property
    def context(self) -> str:  # type: ignore[override]
        return "list" if self._sessions.marked is None else "select"

    def recall_arrangement(self) -> None:
        """Folds and groups the list as the last board left it."""
        grouping = self._memory.get("grouping")
        self._sessions.grouping = grouping if grouping in GROUPINGS else GROUPINGS[0]
        self._sessions.folded = set(self._memory.get("folded") or ())
        self._sessions.rearrange()

    def act(self, action: str) -> bool:
        steps = lines_to_move(action, self._list_height(), len(self._sessions.entries))
        on_heading = self._sessions.selected is None
        if steps is not None:
            self._sessions.move(steps)
        elif on_heading and self.context == "list" and action in ("peek", "reply", "attach"):
            self.do_fold()
        elif action in self._shortcuts:
            self._shortcuts[action]()
        else:
            return super().act(action)
        return True

    def act_on(self, row: Row, action: str) -> bool:
        """Selects a session and runs an action on it. Returns False if the session is no longer listed."""
        self._sessions.select(row.id)
        selected = self._sessions.selected
        return selected is not None and selected.id == row.id and self.act(action)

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
            if self.aim() == aim or not acts_on_sessions(action):
                self.act(action)
            else:
                self._status.warn("That session has left the list, so nothing was done.")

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

    def _key(self, action: str) -> str:
        return self._keymap.first_label("list", action)

    def after_mouse_in_list(self, *, clicked: bool) -> None:
        if clicked:
            self.do_toggle()

    def do_back(self) -> None:
        if self._sessions.marked is not None:
            self._sessions.marked = None
        elif self._sessions.filter_text:
            self._sessions.set_filter("")
        elif self._back_quits:
            self.navigator.quit()
        else:
            self._status.say(f"{self._key('quit')} closes the board. Sessions carry on.")

    def do_quit(self) -> None:
        self.navigator.quit()

    def do_next_attention(self) -> None:
        if row := self._sessions.next_for_attention():
            self._sessions.select(row.id)
        else:
            self._status.say("Nothing needs you.")

    def do_fold(self) -> None:
        if cursor := self._sessions.cursor:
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
