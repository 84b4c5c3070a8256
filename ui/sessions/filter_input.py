"""The line under the list in which a filter, or a search of the transcripts, is typed."""

from functools import partial

from ...protocol.watching import Search
from ..context.actions import on_board
from ..context.board import Board
from ..context.session_list import filter_or_warn
from ..kit.editor import Editor, EditorBox
from ..kit.lines import Line, LinesWidget, rule
from ..kit.navigation import View

_FILTER_HINT = "s:STATE  t:TAG  is:ready  file:PATH  older:7d  -TERM  or any text"


class FilterInput(View):
    context = "filter"
    editor: Editor

    def __init__(self, board: Board, *, searches_transcripts: bool) -> None:
        self._board = board
        super().__init__(board.navigator)
        self._searches_transcripts = searches_transcripts
        self.editor = Editor("words to find" if searches_transcripts else _FILTER_HINT, self._after_edit)
        self.editor.value = board.sessions.filter_text
        self.widget = board.home.above(LinesWidget(self._title), EditorBox(self.editor))

    def _title(self, width: int) -> list[Line]:
        title = "Search transcripts" if self._searches_transcripts else "Filter"
        return [rule([("title", title)], width, "accent")]

    def _after_edit(self) -> None:
        if not self._searches_transcripts:
            filter_or_warn(self._board.sessions, self._board.status, self.editor.value)

    def do_up(self) -> None:
        self._board.sessions.move(-1)

    def do_down(self) -> None:
        self._board.sessions.move(1)

    def do_back(self) -> None:
        self._board.sessions.set_filter("")
        self.close()

    def do_submit(self) -> None:
        if self._searches_transcripts:
            self.do_search()
        else:
            self.close()

    def do_search(self) -> None:
        self._board.requests.spawn(partial(self._search, self.editor.value))

    async def _search(self, text: str) -> None:
        self._board.status.say("Searching…")
        hits = await self._board.requests.ask(Search(text))
        self._board.status.clear()
        still_wanted = self in self.navigator.views
        if still_wanted:
            self._board.sessions.show_search_hits(text, {hit["id"]: hit["excerpt"] for hit in hits})
            self.close()


@on_board(
    "filter",
    "/",
    "filter: text, s:STATE a:AGENT p:PROJECT t:TAG on:MACHINE file:PATH older:7d, is:ready unread landed "
    "pushed or conflict; - turns a term round",
    "filter",
    rank=310,
    is_harmless=True,
)
def open_filter(board: Board) -> None:
    board.navigator.open(FilterInput(board, searches_transcripts=False))


@on_board("search", "ctrl+f", "search all transcripts", rank=320, is_harmless=True)
def open_search(board: Board) -> None:
    board.navigator.open(FilterInput(board, searches_transcripts=True))
