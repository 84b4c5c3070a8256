"""The work that a review shows, as the supervisor gives it, and the requests that change it."""

from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial

import trio
from attrs import frozen

from ...domain.errors import Refusal
from ...domain.rows.row import Row
from ...protocol.plans import PlanReportJson, ShowPlan, TaskReportJson
from ...protocol.review import CommentJson, MarkFiles, ReadFile, ReadHunks, ReadReview, ReviewJson
from ..context.requests import Requests
from .files import ShownFile

# A large file's rows are got ready this many at a time, between which keys are handled.
_ROWS_AT_ONCE = 1000
_PAUSE_SECONDS = 0.004


@frozen
class Subject:
    row: Row
    # With this it is what that run alone did, from which nothing can be discarded.
    run: int | None = None
    # Likewise, what a plan's landing with this number brought.
    landing: int | None = None

    @property
    def is_part(self) -> bool:
        return bool(self.run or self.landing)


class ReviewedWork:
    def __init__(
        self,
        subject: Subject,
        requests: Requests,
        *,
        report: Callable[[str], None],
        on_files: Callable[[list[ShownFile]], None],
    ) -> None:
        """`report` tells the user of a refusal. `on_files` is called whenever the files are replaced."""
        self.subject = subject
        self.session = subject.row.id
        self._requests = requests
        self._report = report
        self._on_files = on_files
        # This is None until the supervisor has answered.
        self.review: ReviewJson | None = None
        self.report: PlanReportJson | None = None
        self.files: list[ShownFile] = []
        self.comments: list[CommentJson] = []
        self._waiting: deque[Callable[[], Awaitable[object]]] = deque()
        self._reading_on = trio.CancelScope()

    @property
    def unsent(self) -> int:
        return sum(not comment["sent"] for comment in self.comments)

    @property
    def tasks(self) -> list[TaskReportJson]:
        """The tasks of a plan whose work is shown."""
        if self.report is None or not self.subject.landing:
            return self.report["tasks"] if self.report else []
        name = self.report["landings"][self.subject.landing - 1]["task"]
        return [task for task in self.report["tasks"] if task["name"] == name]

    def in_turn(self, task: Callable[[], Awaitable[object]]) -> None:
        """Runs a task after the earlier ones, so that a comment is stored before it is sent."""
        self._waiting.append(task)
        if len(self._waiting) == 1:
            self._requests.spawn(self._take_turns)

    async def _take_turns(self) -> None:
        while self._waiting:
            try:
                await self._waiting[0]()
            except Refusal as refusal:
                self._report(str(refusal))
            self._waiting.popleft()
            self._requests.redraw()

    async def load(self, *, unseen: bool | None) -> None:
        """Reads the work again. If nothing is new, it reads all of it instead."""
        if self.subject.row.plan:
            self.report = await self._requests.ask(ShowPlan(self.session))
        review = await self._requests.ask(
            ReadReview(self.session, unseen, self.subject.run, self.subject.landing)
        )
        if review["unseen"] and not review["files"]:
            review = await self._requests.ask(ReadReview(self.session, unseen=False))
        is_same = self.review is not None and {**review, "comments": []} == {**self.review, "comments": []}
        self.review = review
        if not is_same:
            self._take_files(review)
        self.set_comments(review["comments"])

    def _take_files(self, review: ReviewJson) -> None:
        earlier = {file.path: file for file in self.files}
        # A folder's own files come before its subfolders, so that the list names each folder once.
        entries = sorted(review["files"], key=lambda entry: entry["path"].split("/")[:-1])
        self.files = list(map(ShownFile, entries))
        for file in self.files:
            if file.path in earlier and earlier[file.path].is_read == file.is_read:
                file.is_folded = earlier[file.path].is_folded
        _hand_out(self.files, review["text"], 0)
        self.stop()
        self._reading_on = trio.CancelScope()
        self._requests.spawn(partial(self._read_on, review, self.files, self._reading_on))

    async def _read_on(self, review: ReviewJson, files: list[ShownFile], scope: trio.CancelScope) -> None:
        with scope:
            start, end = len(review["text"]), max((file.entry["end"] for file in files), default=0)
            while start < end:
                page = await self._requests.ask(
                    ReadHunks(self.session, review["before"], review["after"], start)
                )
                if not page:
                    raise Refusal("The diff has changed while it was being read. Open it again.")
                _hand_out(files, page, start)
                start += len(page)
                self._requests.redraw()
            for file in files:
                has_many_more = file.entry["added"] + file.entry["removed"] > _ROWS_AT_ONCE
                while has_many_more:
                    has_many_more = file.generate_more(_ROWS_AT_ONCE)
                    await trio.sleep(_PAUSE_SECONDS)

    def stop(self) -> None:
        """Reads no more of the diff. Changes that were asked for are still made."""
        self._reading_on.cancel()

    def set_comments(self, comments: list[CommentJson]) -> None:
        self.comments = comments
        files = [file for file in self.files if file.is_changed]
        by_path = {file.path: file for file in files}
        by_old_path = {file.entry["old_path"]: file for file in files}
        own: dict[ShownFile, list[CommentJson]] = {file: [] for file in files}
        for comment in comments:
            file = (by_old_path if comment["removed"] else by_path).get(comment["path"])
            file = file or by_path.setdefault(comment["path"], ShownFile.unchanged(comment["path"]))
            own.setdefault(file, []).append(comment)
        for file, its_comments in own.items():
            if file.comments != its_comments:
                file.comments = its_comments
                file.rebuild()
        self.files = list(own)
        self._on_files(self.files)

    def mark(self, file: ShownFile, *, is_read: bool) -> None:
        assert self.review
        file.is_read = file.is_folded = is_read
        file.rebuild()
        if not self.subject.is_part:
            paths = tuple({file.path, file.entry["old_path"]})
            request = MarkFiles(self.session, self.review["base"], self.review["after"], paths, is_read)
            self.in_turn(partial(self._store_mark, file, request))

    async def _store_mark(self, file: ShownFile, request: MarkFiles) -> None:
        try:
            await self._requests.ask(request)
        except Refusal:
            file.is_read = not request.read
            file.rebuild()
            raise

    async def read_content(self, file: ShownFile) -> list[str]:
        assert self.review
        if file.content is None:
            text = await self._requests.ask(ReadFile(self.session, self.review["after"], file.path))
            file.content = text.split("\n")
        return file.content


def _hand_out(files: list[ShownFile], page: str, start: int) -> None:
    """Gives each file its part of a page of the review's text."""
    for file in files:
        if file.entry["end"] > start and file.entry["start"] < start + len(page):
            file.patch += page[max(file.entry["start"] - start, 0) : file.entry["end"] - start]
            file.rebuild()
