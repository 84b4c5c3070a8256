"""The request that measures the board's use of the disk, and frees what can go."""

from typing import Literal, TypedDict

from .request import Request


class PlaceJson(TypedDict):
    """A folder of the board's."""

    # A session's worktree, a repository's landing worktree, what a merge has kept, or all recorded runs.
    kind: Literal["worktree", "landing", "kept", "records"]
    path: str
    machine: str | None
    session: str | None
    # That of its session, or else what it is for.
    name: str
    # What it took before, and how much of that was or would be freed.
    bytes: int
    freed: int
    # Why no more is freed, if that is worth saying.
    reason: str | None


class DiskJson(TypedDict):
    bytes: int
    freed: int
    # The largest first.
    places: list[PlaceJson]
    # A sentence for each machine that was left out.
    unreached: list[str]


class Clean(Request[DiskJson]):
    """Frees what can be made again, here and on each machine that is linked. A `dry_run` only measures."""

    dry_run: bool = False
