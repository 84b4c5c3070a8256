"""Answers the requests that read a session's changes.

A patch may be far larger than a frame, or than memory. So git writes it to a file with no name, which the
client reads a page at a time, and which goes after the last page or when that client hangs up.
"""

import base64
import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

from ...domain.errors import Code, Refusal
from ...domain.worktree import Changes
from ...protocol.changes import CountChanges, Diff, ExportDiff, PatchPageJson
from ...protocol.rows import ChangesJson
from ...protocol.wire import to_json
from ...workspace.difference import Difference
from ..parts import Parts
from ..repository.diffs import as_text, read_changes, read_run
from ..roster.caller import Caller
from .table import answers

# In bytes. As JSON, a page of any bytes at all fits in a frame.
_PAGE = 1 << 20
T = TypeVar("T")


async def _read(
    parts: Parts, request: Diff | CountChanges | ExportDiff, caller: Caller, how: Callable[[Difference], T]
) -> T | None:
    unseen = not isinstance(request, Diff) and request.unseen
    if unseen and request.run is not None:
        raise Refusal("Ask for one run or for what is unseen, not for both.", Code.INVALID)
    if request.run is not None:
        session = await parts.directory.once_recorded(parts.directory.find(request.session))
        return await read_run(parts.folders, session, request.run, caller.sender, how)
    session = await parts.find_verified(request.session)
    return await read_changes(
        parts.repositories, session, caller.sender, how, unseen_in=parts.folders if unseen else None
    )


@answers(Diff)
async def diff(parts: Parts, request: Diff, caller: Caller) -> str:
    return await _read(parts, request, caller, as_text) or ""


@answers(CountChanges)
async def count_changes(parts: Parts, request: CountChanges, caller: Caller) -> ChangesJson:
    changes = await _read(parts, request, caller, lambda difference: difference.count()[0])
    counted: ChangesJson = to_json(changes or Changes(0, 0, 0, ()))
    return counted


@answers(ExportDiff)
async def export_diff(parts: Parts, request: ExportDiff, caller: Caller) -> PatchPageJson:
    if request.start == 0:
        await _write_patch(parts, request, caller)
    if (patch := caller.patch) is None:
        raise Refusal(
            "No patch is being read on this connection. Ask for it again from the start.", Code.INTERRUPTED
        )
    page = os.pread(patch.fileno(), _PAGE, max(request.start, 0))
    end = request.start + len(page)
    is_last = end >= os.fstat(patch.fileno()).st_size
    if is_last:
        caller.drop_patch()
    return {"data": base64.b64encode(page).decode(), "next": None if is_last else end}


async def _write_patch(parts: Parts, request: ExportDiff, caller: Caller) -> None:
    try:
        with ExitStack() as cleanup:
            file = cleanup.enter_context(tempfile.TemporaryFile(dir=parts.folders.root))
            await _read(
                parts, request, caller, lambda difference: difference.write(file, exact=request.exact)
            )
            file.flush()
            caller.drop_patch()
            if not caller.is_closed:
                caller.patch = file
                cleanup.pop_all()
    except OSError as error:
        raise Refusal(
            f"The patch can't be written in the store ({error.strerror}). Make room, then try again.",
            Code.STORE_FAILED,
        ) from None
