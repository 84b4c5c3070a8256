"""Urwid's main loop, held to a pace of painting that leaves time for keys.

Left alone, urwid paints whenever any task has woken. With many sessions streaming it would paint all the
time, and a key would wait for the paint under way before it got its own.
"""

from typing import Any

import trio
import urwid

# In the long run, news from the supervisor is painted at most once in this many seconds.
_SECONDS_PER_PAINT = 0.06
# After a quiet spell, this many paints can follow each other at once.
_BURST = 4
# A wait of fewer seconds than this is not worth a timer.
_NEGLIGIBLE = 0.001


class Pace:
    """Says how long a paint that no key asked for must wait."""

    def __init__(self) -> None:
        # The time by which the paints so far would be paid for, at the long-run pace.
        self._paid_until = 0.0

    def wait_at(self, now: float) -> float:
        """Returns 0, and counts a paint, if one may happen now."""
        wait = self._paid_until - now - (_BURST - 1) * _SECONDS_PER_PAINT
        if wait > _NEGLIGIBLE:
            return wait
        self._paid_until = max(self._paid_until, now) + _SECONDS_PER_PAINT
        return 0


class PacedLoop(urwid.MainLoop):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._pace = Pace()
        self._is_paint_scheduled = False
        # Whoever takes the input sets this, so that it is painted at once.
        self.has_unpainted_input = False

    def entering_idle(self) -> None:
        wait = 0 if self.has_unpainted_input else self._pace.wait_at(trio.current_time())
        if not wait:
            self.has_unpainted_input = False
            super().entering_idle()
        elif not self._is_paint_scheduled:
            self._is_paint_scheduled = True
            self.set_alarm_in(wait, self._wake)

    def _wake(self, *_: object) -> None:
        """The loop comes to `entering_idle` again after any alarm."""
        self._is_paint_scheduled = False
