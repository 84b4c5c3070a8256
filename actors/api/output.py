"""Gives clients the files that hold conversations and the output of shell jobs."""

import base64
import os
from contextlib import suppress
from pathlib import Path

import trio

from ...domain.errors import Refusal
from ...protocol.output import LONGEST_PAGE, OutputPageJson, ReadOutput
from ..parts import Parts
from ..roster.caller import Caller
from .table import answers


@answers(ReadOutput)
async def read_output(parts: Parts, request: ReadOutput, _: Caller) -> OutputPageJson:
    file = parts.directory.find(request.session).conversation.file
    return await trio.to_thread.run_sync(page_of, file, request)


def page_of(file: str, request: ReadOutput) -> OutputPageJson:
    length = min(max(request.length, 0), LONGEST_PAGE)
    size, start, data = 0, 0, b""
    try:
        # It does not exist until the session has started.
        with suppress(FileNotFoundError), Path(file).open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            start = min(max(size - length if request.start is None else request.start, 0), size)
            data = os.pread(stream.fileno(), min(length, size - start), start)
    except OSError as error:
        raise Refusal(f"{file} can't be read: {error.strerror}.") from None
    return {"file": file, "size": size, "start": start, "data": base64.b64encode(data).decode()}
