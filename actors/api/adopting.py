"""Answers the requests that put sessions from elsewhere on the board."""

from pathlib import Path

import trio

from ...pi import adoptable
from ...protocol.adopting import Adopt, AdoptableJson, Import, ImportJson, ListAdoptable
from ...protocol.rows import RowJson
from ..parts import Parts
from ..roster.caller import Caller
from .table import answers


@answers(Adopt)
async def adopt(parts: Parts, request: Adopt, caller: Caller) -> RowJson:
    return parts.feed.json_of(await parts.adopter.adopt(request, caller.sender))


@answers(ListAdoptable)
async def list_adoptable(parts: Parts, _: ListAdoptable, caller: Caller) -> list[AdoptableJson]:
    on_board = {row.session_file for row in parts.feed.rows.values() if row.session_file}
    found = await trio.to_thread.run_sync(adoptable.recent, caller.sender, on_board)
    return [
        {"file": each.file, "title": each.title, "cwd": each.cwd, "modified": each.modified} for each in found
    ]


@answers(Import)
async def import_views(parts: Parts, request: Import, caller: Caller) -> ImportJson:
    folder = Path(caller.sender.cwd, request.folder)
    return await parts.adopter.import_views(folder, caller.sender, unconfined=request.unconfined)
