"""Gives the transcript the colours of the user's Pi theme."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ...domain.environment import TerminalColours
from ...protocol.surroundings import DescribePi
from ..memory import Memory
from ..requests import Requests
from ..transcript import pi_theme

_MEMORY_KEY = "pi theme"


class ThemeFollower:
    """Pi takes about a second to say what its theme is. Until then, the last one that it named is used."""

    def __init__(
        self,
        colours: Callable[[], TerminalColours],
        memory: Memory,
        requests: Requests,
        add_styles: Callable[[list[Any]], None],
    ) -> None:
        self._colours = colours
        self._memory = memory
        self._requests = requests
        self._add_styles = add_styles
        self._in_use: object = None

    def use_last_known(self) -> None:
        _, background = self._colours()
        known = self._memory.get(_MEMORY_KEY)
        if not known or known["background"] != background:
            known = {"plain": {}, "boxed": {}, "background": background}
        if known != self._in_use:
            self._in_use = known
            self._add_styles(pi_theme.palette(known["plain"], known["boxed"], background))

    def follow(self, directory: str) -> None:
        """Changes to the theme that Pi has in a directory, as soon as that is known."""
        self._requests.spawn(partial(self._ask, directory))

    async def _ask(self, directory: str) -> None:
        foreground, background = self._colours()
        if setup := await self._requests.ask(DescribePi(directory, foreground, background)):
            known = {"plain": setup["plain"], "boxed": setup["boxed"], "background": background}
            self._memory.remember(_MEMORY_KEY, known)
            self.use_last_known()
