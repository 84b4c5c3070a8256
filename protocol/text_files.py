"""Reads a file of the user's, such as a list or a plan, whose text a client is to send."""

from collections.abc import Callable

from ..domain.errors import Code, Refusal
from ..domain.limits import TEXT_BYTES
from ..domain.text import one_line


def text_in_file(file: str, what: str) -> str:
    """`what` says in a refusal what the file is to be."""

    def read(size: int) -> bytes:
        with open(file, "rb") as stream:  # noqa: PTH123  (pathlib is slow to import)
            return stream.read(size)

    return text_read_by(read, one_line(file), what)


def text_read_by(read: Callable[[int], bytes], name: str, what: str) -> str:
    try:
        data = read(TEXT_BYTES + 1)
        if len(data) > TEXT_BYTES:
            raise Refusal(f"{name} is over 4 MiB, which is too long for a {what}. Split it.", Code.TOO_LARGE)
        return data.decode("utf-8-sig")
    except OSError as error:
        raise Refusal(
            f"{name} can't be read: {error.strerror}. Give a {what}'s file.", Code.INVALID
        ) from None
    except UnicodeDecodeError as error:
        raise Refusal(
            f"{name} is not UTF-8 (at byte {error.start}). Save it as that.", Code.INVALID
        ) from None
