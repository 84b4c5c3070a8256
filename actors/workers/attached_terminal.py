"""The supervisor's end of the connection from a person's terminal, while it is attached to a session."""

import base64
from collections.abc import Mapping
from dataclasses import replace

import trio

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...pi.messages import Record, mapping, number, parse, sequence, string
from ...protocol.transport.frames import refusal_fields
from .extension_link import ExtensionLink

# A terminal this many reads behind has stopped reading, and Pi must not wait for it.
# Likewise a Pi that is this many reads behind the keyboard. Either ends the attach.
_BACKLOG = 1000
# Variables whose names start with one of these describe a terminal.
_TERMINAL_VARIABLES = (
    "TERM",
    "COLORTERM",
    "COLORFGBG",
    "TMUX",
    "KITTY_",
    "ITERM_",
    "WEZTERM_",
    "GHOSTTY_",
    "VTE_",
    "SSH_TTY",
)


class AttachedTerminal:
    def __init__(self, link: ExtensionLink, hello: Record) -> None:
        self.link = link
        self.size = terminal_size(hello)
        self.variables: dict[str, str] = mapping(mapping(hello.get("environment")).get("variables"))
        # The keys that detach it.
        self.keys = list(map(string, sequence(hello.get("keys"))))
        # Whether the client runs Pi itself, as it does where there is to be no pseudo-terminal.
        self.direct = bool(hello.get("direct"))
        self._received, self.messages = trio.open_memory_channel[Record](_BACKLOG)
        self.dismissed = trio.Event()
        # The last message to the terminal, which says why it was dismissed.
        self.farewell: Record = {}

    async def listen(self) -> None:
        """Puts what the terminal sends into `messages`, until it hangs up."""
        with self._received:
            await self.link.serve(None, self._take_lines)
        self.dismiss("")

    async def _take_lines(self, lines: list[bytes]) -> None:
        try:
            for line in lines:
                self._received.send_nowait(parse(line))
        except trio.WouldBlock:
            self.dismiss("Detached, as Pi stopped reading.")

    def adapt(self, environment: Environment) -> Environment:
        """Returns a session's environment, describing this terminal instead of the one that dispatched it."""
        kept = {
            name: value
            for name, value in environment.variables.items()
            if not name.startswith(_TERMINAL_VARIABLES)
        }
        return replace(environment, variables=kept | about_terminal(self.variables))

    def write(self, output: bytes) -> None:
        """Sends Pi's output to the terminal without waiting."""
        if self.link.backlog > _BACKLOG:
            self.dismiss("Detached, as the terminal stopped reading.")
        else:
            self.link.send({"type": "output", "data": base64.b64encode(output).decode()})

    def dismiss(self, reason: str | Refusal) -> None:
        """Ends the attach: with a notice, which may be empty, or with a refusal if it failed."""
        if not self.dismissed.is_set():
            self.farewell = {"type": "closed", "reason": str(reason)}
            if isinstance(reason, Refusal):
                self.farewell |= refusal_fields(reason)
            self.dismissed.set()


def about_terminal(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name.startswith(_TERMINAL_VARIABLES)}


def terminal_size(message: Record) -> tuple[int, int]:
    """Returns the rows and columns in a message from a terminal, made fit for a pseudo-terminal."""
    rows = int(number(message.get("rows"))) or 24
    columns = int(number(message.get("columns"))) or 80
    return min(rows, 9999), min(columns, 9999)
