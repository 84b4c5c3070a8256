"""Lending the terminal to another program: an attached Pi, or the user's editor."""

import termios
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress

import trio

from ...domain.errors import Refusal

# A key counts as still held if it comes this soon after the terminal is back, or after its last repeat.
_FIRST_REPEAT_SECONDS = 0.25
_NEXT_REPEAT_SECONDS = 0.1


class TerminalLender:
    def __init__(self, pause_board: Callable[[], Callable[[], object]]) -> None:
        """`pause_board` stops the board's painting and reading, and returns a function that resumes them."""
        self._pause_board = pause_board
        self.is_lent = False
        self._loan = trio.CancelScope()
        self._returned = trio.Event()
        self._held_keys: Collection[str | None] = ()
        self._held_until = 0.0

    @contextmanager
    def lend(self) -> Iterator[None]:
        """Leaves the terminal to the body of the `with`, which `recall` may cancel."""
        if self.is_lent:
            raise Refusal("Another program has the terminal. Try again once that has ended.")
        resume_board = self._pause_board()
        self.is_lent = True
        self._loan, self._returned = trio.CancelScope(), trio.Event()
        try:
            with self._loan:
                yield
        finally:
            self.is_lent = False
            self._returned.set()
            # This fails if the terminal was closed in the meantime.
            with suppress(OSError, termios.error):
                resume_board()

    async def recall(self) -> None:
        """Ends any loan, and waits until the borrower has restored the terminal's modes."""
        if self.is_lent:
            self._loan.cancel()
            await self._returned.wait()

    def ignore_while_held(self, keys: Collection[str | None]) -> None:
        """Keeps the key that ended a loan from repeating on into the board."""
        self._held_keys, self._held_until = keys, time.monotonic() + _FIRST_REPEAT_SECONDS

    def is_still_held(self, key: str) -> bool:
        held = key in self._held_keys and time.monotonic() < self._held_until
        if held:
            self._held_until = time.monotonic() + _NEXT_REPEAT_SECONDS
        return held
