"""Answers the requests that read a session's changes.

A patch may be far larger than a frame, or than memory. So git writes it to a file in the store, which the
client reads at its own pace, and which is deleted when that client hangs up.
"""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

from ...domain.errors import Code, Refusal
from ...domain.worktree import Changes
from ...persistence.folders import StoreFolders
from ...protocol.messages.changes import CountChanges, Diff, ExportDiff
from ...protocol.results import ChangesJson
from ...protocol.wire import to_json
from ...workspace.difference import Difference
from ..repository.diffs import as_text, read_changes, read_run
from ..repository.repositories import Repositories
from ..repository.watching.watchers import Watchers
from ..roster.directory import Directory
from .request_table import ConnectedClient, RequestTable

_Reading = Diff | CountChanges | ExportDiff
T = TypeVar("T")


def add_diff_requests(
    table: RequestTable,
    directory: Directory,
    repositories: Repositories,
    watchers: Watchers,
    folders: StoreFolders,
) -> None:
    patches = folders.patches
    # A supervisor that was killed may have left some.
    shutil.rmtree(patches, ignore_errors=True)

    async def read(request: _Reading, client: ConnectedClient, how: Callable[[Difference], T]) -> T | None:
        unseen = not isinstance(request, Diff) and request.unseen
        if unseen and request.run is not None:
            raise Refusal("Ask for one run or for what is unseen, not for both.", Code.INVALID)
        if request.run is not None:
            session = await directory.once_recorded(directory.find(request.session))
            return await read_run(folders, session, request.run, client.sender, how)
        session = await watchers.verify_merged(directory.find(request.session))
        return await read_changes(
            repositories, session, client.sender, how, unseen_in=folders if unseen else None
        )

    async def diff(request: Diff, client: ConnectedClient) -> str:
        return await read(request, client, as_text) or ""

    async def count(request: CountChanges, client: ConnectedClient) -> ChangesJson:
        changes = await read(request, client, lambda difference: difference.count()[0])
        counted: ChangesJson = to_json(changes or Changes(0, 0, 0, ()))
        return counted

    async def export(request: ExportDiff, client: ConnectedClient) -> str:
        try:
            patches.mkdir(0o700, exist_ok=True)
            with ExitStack() as cleanup:
                file = cleanup.enter_context(tempfile.NamedTemporaryFile(dir=patches, suffix=".patch"))
                await read(request, client, lambda difference: difference.write(file, exact=request.exact))
                if not client.is_closed:
                    kept = cleanup.pop_all()
                    client.on_close.add(lambda _: kept.close())
        except OSError as error:
            raise Refusal(
                f"The patch can't be written to {patches} ({error.strerror}). Make room, then try again.",
                Code.STORE_FAILED,
            ) from None
        return file.name

    table.add(Diff, diff)
    table.add(CountChanges, count)
    table.add(ExportDiff, export)
