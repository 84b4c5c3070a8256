"""The list's actions on work that is shared on a remote. `M` opens a pull request; see landing/merging.py."""

from collections.abc import Callable, Sequence
from functools import partial

from ...domain.rows.row import Row
from ...domain.session import why_not
from ...domain.session.why_not import Obstacle
from ...protocol.pull_requests import ReadFailedChecks, SendFailedChecks, Sync, words_for_sync
from ...protocol.request import new_id
from ..context.actions import on_session, on_sessions, some_of
from ..context.board import Board
from ..context.commands import named
from ..kit.dialogs import CANCEL, Menu, Option
from ..kit.lines import Line, paragraph
from .merging import has_changes
from .proposal import goes_by_remote, why_not_merge


@on_sessions(
    "push",
    "P",
    "push its branch, or open a pull request",
    rank=55,
    why_not=why_not_merge,
    is_useful=lambda row: has_changes(row) and not row.pushed,
    is_harmless=True,
)
def offer_to_push(board: Board, rows: Sequence[Row]) -> None:
    from .request_dialog import RequestDialog

    board.navigator.open(RequestDialog(board, rows, lambda: None, prefers_push=True))


@on_sessions(
    "sync",
    "Y",
    "bring in its target and what others have pushed, then check it",
    "sync",
    rank=48,
    why_not=why_not.share,
    is_useful=lambda row: bool(row.incoming or (row.behind and (row.published or goes_by_remote(row)))),
)
def sync(board: Board, rows: Sequence[Row]) -> None:
    chosen = [row for row in rows if not why_not.share(row)]

    async def ask() -> None:
        outcomes = await board.requests.ask(Sync(tuple(row.id for row in chosen)))
        pairs = list(zip(chosen, outcomes, strict=True))
        if refused := [
            f"{named([row])}: {each['refusal']['error']}" for row, each in pairs if each["refusal"]
        ]:
            board.status.error(some_of(refused))
        else:
            board.status.say(some_of([f"{named([row])}: {words_for_sync(each)}" for row, each in pairs]))

    board.sessions.marked = None
    board.status.say(f"Syncing {named(chosen)}…")
    board.requests.spawn(ask)


def _why_no_log(row: Row) -> Obstacle | None:
    if not (row.pull_request and row.pull_request.failed):
        return Obstacle("has no failed CI whose log it has not had", "Reply to it instead.")
    return why_not.reply(row)


@on_session("send_log", "L", "send it the log of its failed CI", "send log", rank=5, why_not=_why_no_log)
def send_log(board: Board, row: Row) -> None:
    async def send(read: tuple[str, ...] = ()) -> None:
        names = await board.requests.ask(SendFailedChecks(row.id, new_id(), read))
        board.status.say(f"Sent the log of {', '.join(names)} to {named([row])}.")

    async def show_first() -> None:
        view, failures = board.navigator.top, await board.requests.ask(ReadFailedChecks(row.id))
        text = "\n\n".join(f"== {each['name']}\n{each['log']}" for each in failures)
        if board.navigator.top is view:
            read = tuple(each["key"] for each in failures)
            board.navigator.open(_LogDialog(board, text, partial(board.requests.spawn, partial(send, read))))

    board.requests.spawn(show_first if row.stranger else send)


class _LogDialog(Menu):
    """Shows a log that a stranger's code has written, a page at a time, before it may go to a model."""

    dialog_width = 120
    # The border, the options and the board's footer take this many lines.
    _FIXED_LINES = 8

    def __init__(self, board: Board, text: str, send: Callable[[], None]) -> None:
        super().__init__(board.navigator, "A stranger's code wrote this log", text, ())
        self._send = send
        self._first = 0
        self._has_more = False

    @property
    def _height(self) -> int:
        return max(self.navigator.height - self._FIXED_LINES, 1)

    def lines_above(self, width: int) -> list[Line]:
        lines = paragraph("", self._text, width)
        self._has_more = self._first + self._height < len(lines)
        return lines[self._first : self._first + self._height]

    def options(self) -> Sequence[Option]:
        more = [Option("m", "More", self._turn_page, closes=False)] * self._has_more
        return [*more, Option("y", "Send it to the session", self._send), CANCEL]

    def _turn_page(self) -> None:
        self._first += self._height
