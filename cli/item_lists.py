"""Reads the list that `run --each` is given."""

from pathlib import Path

from ..domain.errors import Code, Refusal
from ..domain.items import items_in
from ..domain.limits import TEXT_BYTES
from ..domain.text import one_line
from .streams import read_stdin


def read_items(file: str) -> list[str]:
    """Returns the items in a file, or in standard input if that is -."""
    name = "Standard input" if file == "-" else one_line(file)
    try:
        data = read_stdin(TEXT_BYTES + 1) if file == "-" else _start_of(Path(file))
        if len(data) > TEXT_BYTES:
            raise Refusal(f"{name} is over 4 MiB, which is too long for a list. Split it.", Code.TOO_LARGE)
        return items_in(data.decode("utf-8-sig"))
    except OSError as error:
        raise Refusal(
            f"{name} can't be read: {error.strerror}. Give a list's file, or -.", Code.INVALID
        ) from None
    except UnicodeDecodeError as error:
        raise Refusal(
            f"{name} is not UTF-8 (at byte {error.start}). Save it as that.", Code.INVALID
        ) from None


def _start_of(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(TEXT_BYTES + 1)
