"""Bringing existing sessions onto the board: one of Pi's own, or all the rows of the Node board."""

from collections.abc import Callable
from functools import partial

from ...domain.text import plural
from ...protocol.adopting import Adopt, Import, ListAdoptable
from ...protocol.request import new_id
from ..context.requests import Requests
from ..kit.dialogs import Pick, Picker, confirm, matching
from ..kit.lines import short_path
from ..kit.navigation import Navigator
from ..kit.status_line import StatusLine


class AdoptionDialogs:
    def __init__(
        self, requests: Requests, status: StatusLine, navigator: Navigator, select: Callable[[str], None]
    ) -> None:
        """`select` moves the list's selection to the session with an id."""
        self._requests = requests
        self._status = status
        self._navigator = navigator
        self._select = select

    def pick_session(self) -> None:
        """Lists Pi's recent sessions, and adopts the one that the user picks."""
        picks: list[Pick] = []
        picker = Picker(self._navigator, "Adopt a Pi session", partial(matching, picks), self._adopt)

        async def fill() -> None:
            found = await self._requests.ask(ListAdoptable())
            picks.extend(Pick(each["file"], each["title"], short_path(each["cwd"])) for each in found)
            self._status.clear()
            picker.search()

        # It opens before the files are read, or a search typed meanwhile would be taken for commands.
        self._navigator.open(picker)
        self._status.say("Looking for sessions…")
        self._requests.spawn(fill)

    def _adopt(self, session_file: str) -> None:
        async def send() -> None:
            adopted = await self._requests.ask(Adopt(new_id(), session_file))
            self._select(adopted["id"])

        self._requests.spawn(send)

    def offer_import(self, folder: str) -> None:
        """Asks whether to import the rows that the Node pi-agent-board has in a folder."""

        async def send() -> None:
            report = await self._requests.ask(Import(folder))
            skipped = "".join(f" Skipped {reason}." for reason in report["skipped"])
            self._status.say(f"Imported {plural(len(report['imported']), 'row')}.{skipped}")

        text = (
            f"{short_path(folder)} has rows of the Node pi-agent-board. Importing changes none of its files. "
            "This is asked only once; `agent-board import` does it at any time."
        )
        start = partial(self._requests.spawn, send)
        confirm(self._navigator, "Import the Node board's rows?", text, "Import", start)
