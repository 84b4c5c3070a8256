"""The line under the list in which a filter, or a search of the transcripts, is typed."""

from functools import partial

from ...domain.errors import Refusal
from ...protocol.watching import Search
from ..context.requests import Requests
from ..context.session_list import SessionList
from ..home.list_pane import ListPane
from ..kit.editor import Editor, EditorBox
from ..kit.lines import Line, LinesWidget, rule
from ..kit.navigation import Navigator, View
from ..kit.status_line import StatusLine

_FILTER_HINT = "s:STATE  a:AGENT  p:PROJECT  t:TAG  is:ready  is:unread  or any text"


def filter_or_warn(sessions: SessionList, status: StatusLine, text: str) -> None:
    """Filters the list by a text. If the text is no filter, it says why and leaves the list as it is."""
    try:
        sessions.set_filter(text)
    except Refusal as refusal:
        status.warn(str(refusal))


class FilterInput(View):
    context = "filter"
    editor: Editor

    def __init__(
        self,
        navigator: Navigator,
        sessions: SessionList,
        list_pane: ListPane,
        requests: Requests,
        status: StatusLine,
        *,
        searches_transcripts: bool,
    ) -> None:
        super().__init__(navigator)
        self._sessions = sessions
        self._requests = requests
        self._status = status
        self._searches_transcripts = searches_transcripts
        self.editor = Editor("words to find" if searches_transcripts else _FILTER_HINT, self._after_edit)
        self.editor.value = sessions.filter_text
        self.widget = list_pane.above(LinesWidget(self._title), EditorBox(self.editor))

    def _title(self, width: int) -> list[Line]:
        title = "Search transcripts" if self._searches_transcripts else "Filter"
        return [rule([("title", title)], width, "accent")]

    def _after_edit(self) -> None:
        if not self._searches_transcripts:
            filter_or_warn(self._sessions, self._status, self.editor.value)

    def do_up(self) -> None:
        self._sessions.move(-1)

    def do_down(self) -> None:
        self._sessions.move(1)

    def do_back(self) -> None:
        self._sessions.set_filter("")
        self.close()

    def do_submit(self) -> None:
        if self._searches_transcripts:
            self.do_search()
        else:
            self.close()

    def do_search(self) -> None:
        self._requests.spawn(partial(self._search, self.editor.value))

    async def _search(self, text: str) -> None:
        self._status.say("Searching…")
        hits = await self._requests.ask(Search(text))
        self._status.clear()
        still_wanted = self in self.navigator.views
        if still_wanted:
            self._sessions.show_search_hits(text, {hit["id"]: hit["excerpt"] for hit in hits})
            self.close()
