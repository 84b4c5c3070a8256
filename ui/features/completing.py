"""Connects the list of completions to where its offers come from."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ...domain.environment import TerminalColours
from ..completion.scope import Scope
from ..context.requests import Requests
from ..keys import Keymap
from ..kit.editor import Editor

if TYPE_CHECKING:
    from ..completion.completer import Completer


class Completing:
    def __init__(self, requests: Requests, keymap: Keymap, colours: Callable[[], TerminalColours]) -> None:
        self._requests = requests
        self._keymap = keymap
        self._colours = colours

    def make_completer(self, editor: Editor, context: str, scope: Callable[[], Scope | None]) -> "Completer":
        from ..completion.completer import Completer
        from ..completion.offers import Offers

        return Completer(editor, context, scope, Offers(self._requests, self._colours), self._keymap)
