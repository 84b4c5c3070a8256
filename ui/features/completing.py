"""Connects the list of completions to where its offers come from."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from ..completion.scope import Scope
from ..keys import Keymap
from ..requests import Requests
from ..widgets.editor import Editor

if TYPE_CHECKING:
    from ..completion.completer import Completer
    from ..pi_setups import PiSetups


class Completing:
    def __init__(
        self,
        requests: Requests,
        keymap: Keymap,
        variables: Mapping[str, str],
        pi_setups: Callable[[], "PiSetups"],
    ) -> None:
        self._requests = requests
        self._keymap = keymap
        self._variables = variables
        self._pi_setups = pi_setups

    def make_completer(self, editor: Editor, context: str, scope: Callable[[], Scope | None]) -> "Completer":
        from ..completion.completer import Completer
        from ..completion.files import files_in
        from ..completion.offers import Offers

        offers = Offers(self._requests.spawn, partial(files_in, variables=self._variables), self._commands_in)
        return Completer(editor, context, scope, offers, self._keymap)

    async def _commands_in(self, directory: str) -> dict[str, str]:
        setup = await self._pi_setups().of(directory)
        return setup.commands if setup else {}
