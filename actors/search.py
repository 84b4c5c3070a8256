"""The index of all transcripts, used by one thread at a time."""

from collections.abc import Mapping
from pathlib import Path

import trio

from ..persistence import search_index
from ..pi import session_file


class SearchService:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._one_thread = trio.CapacityLimiter(1)

    async def find(self, files: Mapping[str, str], text: str) -> dict[str, str]:
        """Takes session files by their session's id, and returns an excerpt for each that has the words."""
        return await trio.to_thread.run_sync(
            search_index.search, self._root, files, session_file.searchable, text, limiter=self._one_thread
        )

    async def forget(self, session_id: str) -> None:
        await trio.to_thread.run_sync(search_index.forget, self._root, session_id, limiter=self._one_thread)
