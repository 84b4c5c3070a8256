"""The dialog that lists the board's folders by size, with what a cleaning would free of each."""

from ...domain.text import byte_size, one_line
from ...protocol.disk import Clean, DiskJson, PlaceJson
from ..context.board import Board
from ..kit.dialogs import DIALOG_WIDTH, framed
from ..kit.lines import Line, LinesWidget, first_lines, paragraph, short_path, spread
from ..kit.navigation import View
from .freeing import ask_to_purge, clean

_PLACES_SHOWN, _DETAIL_LINES = 10, 4


class DiskView(View):
    context = "disk"
    dialog_width = DIALOG_WIDTH

    def __init__(self, board: Board) -> None:
        super().__init__(board.navigator)
        self._board = board
        self._disk: DiskJson | None = None
        self._index = 0
        self.widget = framed("Disk use", LinesWidget(self._draw))

    def open(self) -> None:
        self.navigator.open(self)
        self._board.requests.spawn(self._measure)

    async def _measure(self) -> None:
        self._disk = await self._board.requests.ask(Clean(dry_run=True))
        self._step(0)

    @property
    def _places(self) -> list[PlaceJson]:
        return self._disk["places"] if self._disk else []

    def _draw(self, width: int) -> list[Line]:
        disk, places = self._disk, self._places
        if disk is None or not places:
            return paragraph("dim", "Measuring…" if disk is None else "The board has no worktrees.", width)
        key = self._board.key("clean", self.context)
        offer = (
            f"{key} frees {byte_size(disk['freed'])}, and loses nothing"
            if disk["freed"]
            else "nothing to clean"
        )
        pointed, top = places[self._index], max(self._index - _PLACES_SHOWN + 1, 0)
        lines = [
            self._line(each, width, is_pointed=each is pointed) for each in places[top : top + _PLACES_SHOWN]
        ]
        if (below := len(places) - top - _PLACES_SHOWN) > 0:
            lines.append([("faint", f"  ↓ {below} more")])
        about = "\n".join(filter(None, (pointed["reason"], *disk["unreached"], short_path(pointed["path"]))))
        total: Line = [("bold", f"{byte_size(disk['bytes'])} in all"), ("dim", f" · {offer}")]
        return [total, [], *lines, [], *first_lines(paragraph("dim", about, width), _DETAIL_LINES)]

    def _line(self, place: PlaceJson, width: int, *, is_pointed: bool) -> Line:
        remarks = (
            "kept files" if place["kind"] == "kept" else None,
            "deleted" if place["session"] and place["session"] not in self._board.sessions.rows else None,
            place["machine"] and f"on {place['machine']}",
            f"{byte_size(place['freed'])} can go" if place["freed"] else None,
        )
        left: Line = [
            ("accent", "❯ " if is_pointed else "  "),
            ("bold" if is_pointed else "", f"{byte_size(place['bytes']):>8}  {one_line(place['name'])}"),
        ]
        return spread(left, [("dim", f" {' · '.join(filter(None, remarks))}")], width)

    def do_up(self) -> None:
        self._step(-1)

    def do_down(self) -> None:
        self._step(1)

    def _step(self, direction: int) -> None:
        self._index = max(min(self._index + direction, len(self._places) - 1), 0)

    def do_clean(self) -> None:
        async def clean_and_measure() -> None:
            await clean(self._board)
            await self._measure()

        self._board.requests.spawn(clean_and_measure)

    def do_purge(self) -> None:
        place = self._places[self._index] if self._places else None
        if place and place["session"]:
            ask_to_purge(self._board, {place["session"]: place["name"]}, self._measure)
        elif place:
            self._board.status.warn("That is no session's folder.")
