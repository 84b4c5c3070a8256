"""What the user's Pi has in each directory. Asking takes a start of Pi, so answers are kept."""

from collections import defaultdict
from collections.abc import Callable

import trio

from ..domain.environment import Environment
from ..pi import inquiry
from ..pi.inquiry import PiSetup, TerminalColours


class PiSetups:
    def __init__(self, environment: Environment, terminal_colours: Callable[[], TerminalColours]) -> None:
        self._environment = environment
        self.terminal_colours = terminal_colours
        # Each directory has Pi's last answer, and before it what that answer depended on.
        self._answers: dict[str, tuple[object, PiSetup | None]] = {}
        self._asking: dict[str, trio.Lock] = defaultdict(trio.Lock)

    async def of(self, directory: str) -> PiSetup | None:
        """Returns None if Pi won't say. It is asked again once its settings or the terminal have changed."""
        async with self._asking[directory]:
            colours = self.terminal_colours()
            basis = (colours, inquiry.usual_sources(self._environment, directory))
            if directory not in self._answers or self._answers[directory][0] != basis:
                self._answers[directory] = basis, await inquiry.ask_pi(self._environment, directory, colours)
            return self._answers[directory][1]
