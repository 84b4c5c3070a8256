"""The base of the views whose box has completions."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from ..context.board import Board
from ..kit.editor import Editor
from ..kit.lines import Line, LinesWidget
from ..kit.navigation import View
from .scope import Scope

if TYPE_CHECKING:
    from .completer import Completer

# The list has at most this many lines below its heading, and at most a quarter of the screen's.
_TALLEST = 6


class CompletingView(View):
    """Gives its list of completions the first look at each key. A subclass calls `completion_list` once."""

    editor: Editor
    _completer: "Completer | None" = None

    def completion_list(self, board: Board, scope: Callable[[], Scope | None]) -> LinesWidget:
        """Turns completion on, and returns the widget that shows the list. It has no lines while closed."""
        self._make_completer = partial(_new_completer, board, self.editor, self.context, scope)
        return LinesWidget(self._draw_completions)

    def _completer_if_needed(self) -> "Completer | None":
        if self._completer is None and any(sign in self.editor.edit_text for sign in "@/"):
            self._completer = self._make_completer()
        return self._completer

    def _draw_completions(self, width: int) -> list[Line]:
        if self._completer is None or self.navigator.top is not self:
            return []
        return self._completer.lines(width, max(min(_TALLEST, self.navigator.height // 4), 1))

    def reworded_hints(self) -> dict[str, str]:
        completer = self._completer_if_needed()
        return completer.reworded_hints() if completer else {}

    def act(self, action: str) -> bool:
        if completer := self._completer_if_needed():
            if completer.needs_key_of(action):
                return False
            if completer.act(action):
                return True
        return super().act(action)

    def type(self, key: str) -> None:
        completer = self._completer_if_needed()
        if completer and completer.take_key(key):
            return
        text_before = self.editor.edit_text
        super().type(key)
        if completer := self._completer_if_needed():
            if self.editor.edit_text == text_before:
                completer.close()
            else:
                completer.open()


def _new_completer(
    board: Board, editor: Editor, context: str, scope: Callable[[], Scope | None]
) -> "Completer":
    from .completer import Completer
    from .offers import Offers

    return Completer(editor, context, scope, Offers(board), board.keymap)
