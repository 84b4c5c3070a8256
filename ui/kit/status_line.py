"""Messages to the user, which take the place of the key hints at the foot of the screen."""

import math
import time
from collections.abc import Callable
from typing import Literal

from attrs import frozen

# A message stays this long, and a second more for each so many characters.
_LEAST_SECONDS = 6
_CHARACTERS_PER_SECOND = 30


@frozen
class Message:
    text: str
    kind: Literal["news", "warning", "error"]
    # It quotes a program, so the ids in it are not to be shown as names.
    verbatim: bool = False


class StatusLine:
    """Holds the latest message until the next key, or until there has been time to read it."""

    def __init__(self, redraw_in: Callable[[float], None]) -> None:
        self._redraw_in = redraw_in
        # This outlasts its time on the screen, so that it can be printed when the board closes.
        self.latest: Message | None = None
        self._expires_at = 0.0

    @property
    def showing(self) -> Message | None:
        return self.latest if time.monotonic() < self._expires_at else None

    def say(self, text: str, *, verbatim: bool = False) -> None:
        self._show(Message(text, "news", verbatim), until_key=False)

    def warn(self, text: str, *, until_key: bool = False) -> None:
        self._show(Message(text, "warning"), until_key=until_key)

    def error(self, text: str, *, verbatim: bool = False) -> None:
        """Says that something which the user asked for has failed. It stays until a key is pressed."""
        self._show(Message(text, "error", verbatim), until_key=True)

    def clear(self) -> None:
        self.latest = None

    def _show(self, message: Message, *, until_key: bool) -> None:
        self.latest, self._expires_at = message, math.inf
        self._redraw_in(0)
        if not until_key:
            seconds = _LEAST_SECONDS + len(message.text) / _CHARACTERS_PER_SECOND
            self._expires_at = time.monotonic() + seconds
            self._redraw_in(seconds + 0.01)
