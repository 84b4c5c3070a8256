"""What the user is about to merge: the sessions, what is known of their work so far, and the way to do it."""

from collections.abc import Sequence
from contextlib import suppress

import trio

from ...domain.errors import Refusal
from ...domain.rows.badges import is_queued
from ...domain.rows.row import Row
from ...domain.session import why_not
from ...domain.session.why_not import Obstacle
from ...domain.text import one_line
from ...protocol.landing import ChecksJson, LandingPreviewJson, ListChecks, PreviewLanding, SaveCheck
from ..context.board import Board
from ..context.commands import by_machine, named
from ..context.session_names import by_name, with_names


def why_not_merge(row: Row) -> Obstacle | None:
    """The supervisor would let a second request wait for the first, but the board has no use for that."""
    if is_queued(row):
        return Obstacle("is in the landing queue already", "Stopping it takes it out.")
    return why_not.merge(row)


def goes_by_remote(row: Row) -> bool:
    """True if only a push or a pull request can take its work where that is to go."""
    return bool(row.worktree and row.worktree.remote)


def why_not_mergeable(row: Row) -> str | None:
    obstacle = why_not_merge(row)
    return f"“{one_line(row.name, 30)}” {obstacle.cause}." if obstacle else None


class MergeProposal:
    """What the user is about to merge.

    It starts from what the rows say, and fills in what git says as the supervisor answers.
    """

    def __init__(self, board: Board, chosen: Sequence[Row], *, is_for_remote: bool = False) -> None:
        self._board = board
        # It is to be pushed instead.
        self.is_for_remote = is_for_remote
        fit = [row for row in chosen if not why_not_mergeable(row)]
        self._chosen = [row for row in fit if is_for_remote or not goes_by_remote(row)]
        # This has a sentence about each of the others.
        self.left_out = list(filter(None, map(why_not_mergeable, chosen)))
        self.left_out += [f"{named([row])} goes by pull request." for row in fit if row not in self._chosen]
        self.skips_checks = False
        # These three go by the session's id. A problem is why its work could not be read.
        self.previews: dict[str, LandingPreviewJson] = {}
        self.checks: dict[str, ChecksJson] = {}
        self.problems: dict[str, str] = {}
        self._reading = trio.CancelScope()

    @property
    def rows(self) -> list[Row]:
        """The chosen sessions as they are now."""
        return [
            with_names(self._board.sessions.rows.get(row.id, row), self._board.sessions.names)
            for row in self._chosen
        ]

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(row.worktree.target or "no branch" for row in self.rows if row.worktree))

    @property
    def commands(self) -> list[str]:
        """The distinct checks that the work is known to have to pass."""
        found = (command for each in self.checks.values() for command in (each["repository"], each["own"]))
        return list(dict.fromkeys(filter(None, found)))

    @property
    def knows_all_checks(self) -> bool:
        return len(self.checks) == len(self._chosen)

    @property
    def repository_checks(self) -> ChecksJson | None:
        """What the repository has saved or suggests. It is None while unknown, or if there are several."""
        is_one_repository = len({row.project for row in self._chosen}) == 1
        return next(iter(self.checks.values()), None) if is_one_repository else None

    def start_reading(self) -> None:
        """Asks about each session, in the background, in place of any reading that is under way."""
        self.stop_reading()
        self._reading = scope = trio.CancelScope()

        async def read_in_turn(rows: list[Row]) -> None:
            await self._read_checks(rows)
            await self._read_previews(rows)

        async def read() -> None:
            with scope:
                async with trio.open_nursery() as nursery:
                    for rows in by_machine(self._chosen):
                        nursery.start_soon(read_in_turn, rows)

        self._board.requests.spawn(read)

    def stop_reading(self) -> None:
        self._reading.cancel()

    async def save_check(self, command: str) -> None:
        await self._board.requests.ask(SaveCheck(self._chosen[0].id, command))
        for checks in self.checks.values():
            checks["repository"], checks["suggested"] = command.strip(), None

    async def _read_checks(self, rows: list[Row]) -> None:
        for row in rows:
            # Its preview is refused for the same reason, and that is shown.
            with suppress(Refusal):
                self.checks[row.id] = await self._board.requests.ask(ListChecks(row.id))
            self._board.requests.redraw()

    async def _read_previews(self, rows: list[Row]) -> None:
        for row in rows:
            try:
                self.previews[row.id] = await self._board.requests.ask(PreviewLanding(row.id))
                self.problems.pop(row.id, None)
            except Refusal as refusal:
                self.problems[row.id] = by_name(str(refusal), self._board.sessions.names)
            self._board.requests.redraw()
