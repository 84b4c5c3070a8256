"""The request for a session's conversation or a shell job's output, a page of bytes at a time."""

import base64
from typing import TypedDict

from .request import Request

LONGEST_PAGE = 1 << 20


class OutputPageJson(TypedDict):
    # Pi's session file or the job's output file. Offsets into an earlier one mean nothing in this.
    file: str
    size: int
    # The offset of the first byte of `data`, which is in base64.
    start: int
    data: str


class ReadOutput(Request[OutputPageJson], confined="reads", in_passing=True):
    """Answers with up to `length` bytes, 1 MiB at most, from `start`. Without that they are the last."""

    session: str
    start: int | None = None
    length: int = LONGEST_PAGE


def bytes_in(page: OutputPageJson) -> bytes:
    return base64.b64decode(page["data"])
