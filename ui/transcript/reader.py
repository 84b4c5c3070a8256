"""Fetches a session's conversation from the supervisor: its end first, then what is added or scrolled to."""

import trio

from ...domain.errors import Code, Refusal
from ...pi.transcript import Transcript
from ...protocol.output import ReadOutput, bytes_in
from ..context.requests import Requests

# Earlier bytes are fetched once fewer lines than this are in hand, so that scrolling seldom waits.
_LINES_IN_HAND = 60
# Enough bytes for the first screen of most conversations.
_FIRST_PAGE = 1 << 17


class TranscriptReader:
    def __init__(self, session: str, requests: Requests) -> None:
        self._session = session
        self._requests = requests
        # This is replaced whenever the conversation moves to another branch or file.
        self.transcript = Transcript(0)
        # The file that it is of. None until the first has been fetched.
        self.file: str | None = None
        self._fetching = trio.Lock()

    async def catch_up(self) -> None:
        """Takes in what the file has gained."""
        async with self._fetching:
            while self.file:
                page = await self._requests.ask(ReadOutput(self._session, self.transcript.end))
                is_same = (page["file"], page["start"]) == (self.file, self.transcript.end)
                if not (is_same and self.transcript.take_later(bytes_in(page))):
                    break
                if self.transcript.end >= page["size"]:
                    return
            await self._begin()

    async def _begin(self) -> None:
        end = await self._requests.ask(ReadOutput(self._session, length=_FIRST_PAGE))
        transcript = Transcript(end["size"])
        transcript.take_earlier(bytes_in(end))
        while not transcript.load_earlier(1) and await self._fetch_earlier(transcript, end["file"]):
            pass
        self.file, self.transcript = end["file"], transcript

    async def read_earlier(self) -> bool:
        """Fetches more for `load_earlier`. Returns False if there is no more."""
        if self._requests.offline_reason and self.transcript.earlier_bytes:
            raise Refusal(self._requests.offline_reason, Code.UNREACHABLE)
        async with self._fetching:
            return await self._fetch_earlier(self.transcript, self.file)

    def read_ahead(self) -> None:
        """Has more fetched in the background, if scrolling up would soon want it."""
        is_short = self.transcript.earlier_bytes and len(self.transcript.unloaded) < _LINES_IN_HAND
        if is_short and not (self._fetching.locked() or self._requests.offline_reason):
            self._requests.spawn(self.read_earlier)

    async def _fetch_earlier(self, transcript: Transcript, file: str | None) -> bool:
        if not (wanted := transcript.earlier_bytes):
            return False
        page = await self._requests.ask(ReadOutput(self._session, *wanted))
        if page["file"] != file or page["size"] < transcript.end:
            transcript.whole = True
            return False
        transcript.take_earlier(bytes_in(page))
        return True
