"""Keeps the verbs well behaved when a standard stream is closed, full, or read by nobody.

A verb that exists to print, such as `list`, ends at the first write that fails. Any other finishes its
work first, so that `stop a b c | head -1` stops all three. A reader that has left is never an error, and
what can't be written to stderr is dropped.
"""

import errno
import functools
import io
import os
import select
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, ParamSpec

from ..domain.errors import Code, Refusal

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

Parameters = ParamSpec("Parameters")


class _Output(io.FileIO):
    """An output that notes its first failure, and discards all that is written from then on."""

    failure: OSError | None = None
    # Nothing is left to do once this output fails.
    essential = False
    was_closed = False

    def write(self, data: "ReadableBuffer", /) -> int:
        if self.failure is None:
            try:
                return self._write_some(data)
            except OSError as error:
                self.failure = error
            if self.essential:
                raise _ending(self.failure)
        return memoryview(data).nbytes

    def _write_some(self, data: "ReadableBuffer") -> int:
        if self.was_closed:
            raise OSError(errno.EBADF, os.strerror(errno.EBADF))
        # A parent such as Node may hand over a pipe that does not block.
        while (written := super().write(data)) is None:
            select.select([], [self], [])
        return written


def _ending(failure: OSError) -> BaseException:
    if failure.errno == errno.EPIPE:
        return SystemExit(0)
    if failure.errno == errno.EBADF:
        return Refusal("Standard output is closed. Send it to a terminal, a file or a pipe.", Code.INVALID)
    return Refusal(f"Standard output can't be written ({failure.strerror}). Make room, or send it elsewhere.")


def _guard(descriptor: int, errors: str) -> io.TextIOWrapper:
    original = sys.stdout if descriptor == 1 else sys.stderr
    output = _Output(descriptor, "w", closefd=False)
    output.was_closed = original is None
    encoding = original.encoding if original else "utf-8"
    return io.TextIOWrapper(io.BufferedWriter(output), encoding, errors, line_buffering=True)


def _guarded_stdout() -> _Output | None:
    output = getattr(sys.stdout.buffer, "raw", None)
    return output if isinstance(output, _Output) else None


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Replaces the standard streams for good. Raises a `Refusal` at the end if wanted output was lost."""
    # Or the next socket or lock file would take a closed stream's number, and be written to as that stream.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stdin = sys.stdin or io.TextIOWrapper(io.FileIO(0, closefd=False), "utf-8")
    sys.stderr = _guard(2, "backslashreplace")
    # The board and an attach must notice for themselves when their terminal goes away.
    if not os.isatty(1):
        sys.stdout = _guard(1, "replace")
    elif isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        yield
    except SystemExit as leaving:
        # A verb's own failure says more than a lost line does.
        if not leaving.code:
            _require_output_written()
        raise


def _require_output_written() -> None:
    sys.stdout.flush()
    output = _guarded_stdout()
    if output and output.failure and output.failure.errno not in (errno.EPIPE, errno.EBADF):
        raise Refusal(
            f"The command was carried out, but standard output can't be written ({output.failure.strerror}). "
            "Make room, or send it elsewhere."
        )


def only_prints(verb: Callable[Parameters, None]) -> Callable[Parameters, None]:
    """Marks a verb whose output is all that it is run for, so that it ends when that is lost."""

    @functools.wraps(verb)
    def run(*arguments: Parameters.args, **options: Parameters.kwargs) -> None:
        if output := _guarded_stdout():
            output.essential = True
        verb(*arguments, **options)
        sys.stdout.flush()

    return run


def read_stdin(limit: int) -> bytes:
    """Returns standard input up to its end, or its first `limit` bytes."""
    remedy = "Pipe the text in, or give it as an argument in place of -."
    if sys.__stdin__ is None:
        raise Refusal(f"Standard input is closed. {remedy}", Code.INVALID)
    data = bytearray()
    try:
        while len(data) < limit:
            try:
                chunk = os.read(0, min(limit - len(data), 1 << 16))
            except BlockingIOError:
                select.select([0], [], [])
                continue
            if not chunk:
                break
            data += chunk
    except OSError as error:
        raise Refusal(f"Standard input can't be read ({error.strerror}). {remedy}", Code.INVALID) from None
    return bytes(data)
