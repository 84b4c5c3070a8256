"""Bringing existing sessions onto the board: one of Pi's own, or all the rows of the Node board."""

from functools import partial

from ...domain.text import plural
from ...protocol.adopting import Adopt, Import, ListAdoptable
from ...protocol.request import new_id
from ..context.actions import on_board
from ..context.board import Board
from ..kit.dialogs import Pick, Picker, confirm, matching
from ..kit.lines import short_path


@on_board("adopt", "A", "adopt one of Pi's recent sessions", is_harmless=True)
def pick_session(board: Board) -> None:
    """Lists Pi's recent sessions, and adopts the one that the user picks."""
    picks: list[Pick] = []
    picker = Picker(board.navigator, "Adopt a Pi session", partial(matching, picks), partial(_adopt, board))

    async def fill() -> None:
        found = await board.requests.ask(ListAdoptable())
        picks.extend(Pick(each["file"], each["title"], short_path(each["cwd"])) for each in found)
        board.status.clear()
        picker.search()

    # It opens before the files are read, or a search typed meanwhile would be taken for commands.
    board.navigator.open(picker)
    board.status.say("Looking for sessions…")
    board.requests.spawn(fill)


def _adopt(board: Board, session_file: str) -> None:
    async def send() -> None:
        adopted = await board.requests.ask(Adopt(new_id(), session_file))
        board.sessions.select(adopted["id"])

    board.requests.spawn(send)


def offer_import(board: Board, folder: str) -> None:
    """Asks whether to import the rows that the Node pi-agent-board has in a folder."""

    async def send() -> None:
        report = await board.requests.ask(Import(folder))
        skipped = "".join(f" Skipped {reason}." for reason in report["skipped"])
        board.status.say(f"Imported {plural(len(report['imported']), 'row')}.{skipped}")

    text = (
        f"{short_path(folder)} has rows of the Node pi-agent-board. Importing changes none of its files. "
        "This is asked only once; `agent-board import` does it at any time."
    )
    start = partial(board.requests.spawn, send)
    confirm(board.navigator, "Import the Node board's rows?", text, "Import", start)
