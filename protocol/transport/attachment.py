"""The client's end of an attach: a raw relay between this terminal and a hosted Pi.

It speaks JSON Lines, on a connection of its own to the clients' socket. We send `input` and `resize`; the
supervisor sends `output`, or `run` if Pi is to run right here, and at last `closed`. That has a `reason` for
the user, and the fields of a refusal if the attach failed. Nothing is queued here: we read only as fast as
the terminal takes output, and the supervisor detaches a terminal that falls far behind.
"""

import base64
import os
import re
import signal
import sys
import termios
import tty
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import asdict

import trio

from ...domain.errors import Code, Refusal
from ..request import Json
from .address import this_environment
from .async_client import open_stream
from .frames import refusal_from
from .routes import Route
from .terminals import LEAVE_SCREEN, RESTORE, LineConnection, is_on_alternate_screen, size

_SAVE_TITLE, _RESTORE_TITLE = b"\x1b[22;0t", b"\x1b[23;0t"
# In Pi's regular mode its editor would stay on the screen, looking alive.
_CLEAR = b"\x1b[H\x1b[2J"
_MOUSE_ON = re.compile(rb"\x1b\[\?100[0236]h")
_UNFINISHED_SEQUENCE = re.compile(rb"\x1b(\[[?\d]*)?\Z")
_PASTE_BEGIN, _PASTE_END = b"\x1b[200~", b"\x1b[201~"
_BEYOND_ASCII = r"(1[3-9]\d|[2-9]\d\d|\d{4,})"
_LOST = "Detached: the supervisor went away. Attach again to carry on."


class DetachKeys:
    """Finds the keys that always detach, in any of the ways that a terminal sends them."""

    def __init__(self, keys: Sequence[str]) -> None:
        forms = [form for key in keys for form in _encodings(key)]
        self._pattern = re.compile(b"|".join([re.escape(_PASTE_BEGIN), re.escape(_PASTE_END), *forms]))
        self._pasting = False
        self._tail = b""

    def find(self, typed: bytes) -> int | None:
        """Returns how many of these bytes come before a detach key, or None if there is none outside a
        paste.
        """
        window, seen = self._tail + typed, len(self._tail)
        self._tail = window[-32:]
        for found in self._pattern.finditer(window):
            if found.end() <= seen:
                continue
            if found[0] in (_PASTE_BEGIN, _PASTE_END):
                self._pasting = found[0] == _PASTE_BEGIN
            elif not self._pasting:
                return max(found.start() - seen, 0)
        return None


def is_chord(key: str) -> bool:
    """Says whether a key needs Ctrl or Alt. Such a key types nothing, so it can always be taken from Pi."""
    return bool(re.fullmatch(r"((ctrl|alt|shift)\+)*(ctrl|alt)\+((ctrl|alt|shift)\+)*[ -~]", key))


def _encodings(key: str) -> list[bytes]:
    """Returns patterns for a chord as the Kitty protocol, modifyOtherKeys and a plain terminal send it."""
    if not is_chord(key):
        return []
    code, modifiers = ord(key[-1]), key[:-2].split("+")
    bits = 1 + sum({"shift": 1, "alt": 2, "ctrl": 4}[name] for name in set(modifiers))
    # Caps Lock and Num Lock add to the modifiers.
    held = "|".join(str(bits + locks) for locks in (0, 64, 128, 192))
    # On a layout such as Cyrillic, the key is known by what it is on the US layout, which comes third.
    which = rf"{code}(:\d*)*|{_BEYOND_ASCII}:\d*:{code}"
    forms = [rf"\x1b\[({which});({held})(:[12])?u".encode(), rf"\x1b\[27;{bits};{code}~".encode()]
    if "shift" not in modifiers:
        plain = bytes([code & 0x1F if "ctrl" in modifiers else code])
        forms.append(re.escape((b"\x1b" if "alt" in modifiers else b"") + plain))
    return forms


class Attachment(LineConnection):
    """One attach to a session: wait for `ready`, then `run`."""

    def __init__(self, stream: trio.abc.Stream, keys: Sequence[str], *, mouse: bool) -> None:
        super().__init__(stream, {"reason": _LOST})
        self._keys = DetachKeys(keys)
        self._mouse = mouse
        # The supervisor's first message, which says how Pi will be shown.
        self._opening: Json = {}
        self._alternate_screen = False

    async def ready(self, on_wait: Callable[[str], None] = lambda _: None) -> None:
        """Returns when Pi is there to take the terminal, which may be after its current step."""
        self._opening = await self.opening(on_wait)
        if self._opening["type"] == "closed":
            notice = _notice_in(self._opening)
            raise Refusal(notice or "The session ended before it could be attached.", Code.INTERRUPTED)

    async def run(self, typed: str = "") -> str:
        """Gives this terminal to Pi, with `typed` in its editor, until a detach.

        Returns a notice for the user, which is empty if they detached by themselves. Raises a `Refusal`
        if the attach ended because the session failed or was stopped.
        """
        with self._restoring():
            if self._opening["type"] == "run":
                return _notice_in(await self._run_here(self._opening))
            tty.setraw(sys.stdin, termios.TCSANOW)
            if typed:
                pasted = _PASTE_BEGIN + typed.encode(errors="replace") + _PASTE_END
                await self.send_bytes("input", pasted)
            closed: Json = {"reason": ""}
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._relay_keys, nursery.cancel_scope)
                nursery.start_soon(self.relay_size)
                closed = await self._relay_output()
                nursery.cancel_scope.cancel()
            return _notice_in(closed)

    @contextmanager
    def _restoring(self) -> Iterator[None]:
        """Puts the terminal back as it was afterwards, however Pi has left it."""
        modes = termios.tcgetattr(sys.stdin)
        _write(_SAVE_TITLE)
        try:
            yield
        finally:
            # The terminal may be the thing that went away.
            with suppress(OSError, termios.error):
                # Leaving a screen that was never entered would move the cursor.
                _write(RESTORE + _RESTORE_TITLE + (LEAVE_SCREEN if self._alternate_screen else _CLEAR))
                termios.tcsetattr(sys.stdin, termios.TCSANOW, modes)

    async def _relay_keys(self, attached: trio.CancelScope) -> None:
        with suppress(OSError):
            while True:
                await trio.lowlevel.wait_readable(sys.stdin)
                typed = os.read(sys.stdin.fileno(), 1 << 16)
                cut = self._keys.find(typed)
                await self.send_bytes("input", typed[:cut])
                if cut is not None or not typed:
                    break
        attached.cancel()

    async def _relay_output(self) -> Json:
        """Copies Pi's output to the terminal, and returns the `closed` message that ends it."""
        held = b""
        while (message := await self.receive())["type"] != "closed":
            output = held + base64.b64decode(message.get("data", ""))
            # A sequence that we look for may be split between reads.
            unfinished = _UNFINISHED_SEQUENCE.search(output, max(len(output) - 8, 0))
            output, held = (output[: unfinished.start()], unfinished[0]) if unfinished else (output, b"")
            self._alternate_screen = is_on_alternate_screen(output, was_before=self._alternate_screen)
            _write(output if self._mouse else _MOUSE_ON.sub(b"", output))
        return message

    async def _run_here(self, order: Json) -> Json:
        """Runs Pi as our own child, where there is no pseudo-terminal, and returns the `closed` message."""
        # Ctrl+C reaches us too whenever Pi is not in raw mode.
        with trio.open_signal_receiver(signal.SIGINT):
            process = await trio.lowlevel.open_process(
                order["command"], cwd=order["cwd"], env=order["variables"]
            )
            await self.send({"type": "started", "pid": process.pid})
            status = await process.wait()
        self._alternate_screen = status != 0
        await self.send({"type": "exited", "status": status})
        return await self.receive()


@asynccontextmanager
async def attachment(
    route: Route, session: str, keys: Sequence[str], *, interrupt: bool
) -> AsyncIterator[Attachment]:
    """Asks to attach to a session. `keys` detach, and `interrupt` cuts its current step short."""
    environment, stream = this_environment(), await open_stream(route, reconnecting=True)
    async with stream:
        attached = Attachment(stream, keys, mouse=environment.option("ATTACH_MOUSE") != "0")
        wishes = {"interrupt": interrupt, "keys": keys, "direct": environment.option("DISABLE_PTY") == "1"}
        await attached.send(
            {"type": "terminal", "session": session, "environment": asdict(environment), **wishes, **size()}
        )
        yield attached


def _notice_in(closed: Json) -> str:
    """Returns the notice in a `closed` message, or raises the refusal that it carries."""
    if "error" in closed:
        raise refusal_from(closed)
    return str(closed.get("reason", ""))


def _write(output: bytes) -> None:
    sys.stdout.buffer.write(output)
    sys.stdout.buffer.flush()
