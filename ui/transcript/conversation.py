"""A session's conversation, scrolling: what its file records, then what is still being streamed.

A file can hold any number of items (messages, thoughts and tool calls), so only a window of them is laid
out. The window grows and slides as the user scrolls, and earlier items are read only when it reaches them.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...domain.rows.row import Row
from ...domain.rows.stream import LiveOutput
from ...pi.transcript import Item, Said
from ..kit.lines import Line
from ..kit.pager import Pager
from .item_layout import ItemLayout, RecordedMatch, StreamedMatch
from .reader import TranscriptReader
from .text_search import Needle

# The window moves by up to this many items at a time, and holds about this many at most.
_STRETCH = 10
_WINDOW = 80
# This much text fills several screens, and can take a noticeable time to lay out.
_STRETCH_CHARACTERS = 30_000


class ReadingPlace(NamedTuple):
    """Where the reader was: this many lines below the start of an item, or with no item at the end."""

    item: Item | None
    lines: int = 0


class _Streamed(NamedTuple):
    """The response that was under way when a search began. It is searched as one item."""

    item: Said
    # It follows this item, both while it is streamed and once the file has it.
    after: Item | None


class ConversationPager(Pager):
    def __init__(self, row: Row, reader: TranscriptReader) -> None:
        super().__init__(self._lines, follow=True)
        self._layout = ItemLayout(row)
        self.reader = reader
        self._transcript = reader.transcript
        self._needle: Needle | None = None
        self._match: RecordedMatch | StreamedMatch | None = None
        self._streamed: _Streamed | None = None
        # The window starts at this index into the loaded items. With no length, it runs to their end.
        self._window_start = 0
        self._window_length: int | None = None
        self._latest_lines: list[Line] = []

    @property
    def row(self) -> Row:
        return self._layout.row

    def set_row(self, row: Row) -> None:
        self._layout.row = row

    async def catch_up(self) -> bool:
        """Returns False if what it showed has been replaced, by another branch or file."""
        had_file = self.reader.file is not None
        await self.reader.catch_up()
        if self._transcript is self.reader.transcript:
            return True
        self._transcript, self._window_start, self.following = self.reader.transcript, 0, True
        return not had_file

    def set_stream(self, live: LiveOutput) -> None:
        self._layout.set_stream(live)

    def toggle_thoughts(self) -> None:
        self._layout.thoughts_folded = not self._layout.thoughts_folded

    # Drawing

    def _lines(self, width: int) -> list[Line]:
        if self.reader.file is None:
            return []
        if self.following:
            self._window_start = max(self._window_start, len(self._transcript.items) - _WINDOW)
            self._window_length = None
        lines = self._recorded_lines(width)
        while len(lines) < 2 * self.height and self._extend_window_up():
            lines = self._recorded_lines(width)
        if self._window_length is None:
            lines += self._layout.closing_lines(self._last_item, width)
        self._latest_lines = lines
        return lines or [[], [("dim", " Nothing has been recorded yet.")]]

    def _recorded_lines(self, width: int) -> list[Line]:
        return self._layout.lay_out(self._window, width)

    @property
    def _last_item(self) -> Item | None:
        return next(reversed(self._transcript.items), None)

    # Scrolling

    @property
    def _window(self) -> list[Item]:
        end = None if self._window_length is None else self._window_start + self._window_length
        return self._transcript.items[self._window_start : end]

    def _stretch_before(self, index: int) -> int:
        return _stretch_size(reversed(self._transcript.items[max(index - _STRETCH, 0) : index]))

    def _stretch_from(self, index: int) -> int:
        return _stretch_size(self._transcript.items[index : index + _STRETCH])

    def _extend_window_up(self) -> int:
        """Adds a stretch of earlier items to the window, and returns how many there were."""
        if self._window_start < _STRETCH:
            self._window_start += len(self._transcript.load_earlier(_STRETCH))
            self.reader.read_ahead()
        added = self._stretch_before(self._window_start)
        self._window_start -= added
        if self._window_length is not None:
            self._window_length += added
        return added

    def _slide_window_up(self) -> None:
        added = self._extend_window_up()
        if len(self._window) > _WINDOW:
            self._window_length = _WINDOW
        self._lines(self.width)
        if added < len(self._layout.first_lines):
            self.top += self._layout.first_lines[added]

    def _slide_window_down(self, length: int) -> None:
        scrolled_past = max(min(self._layout.index_at(self.top), _STRETCH), 0)
        self.top -= self._layout.first_lines[scrolled_past]
        length += self._stretch_from(self._window_start + length) - scrolled_past
        self._window_start += scrolled_past
        reaches_end = self._window_start + length >= len(self._transcript.items)
        self._window_length = None if reaches_end else length

    def scroll(self, lines: int) -> None:
        self.following = False
        nears_start = lines < 0 and self.top + lines < self.height
        nears_end = lines > 0 and self.top + lines > self.total - 2 * self.height
        if nears_start:
            self._slide_window_up()
        elif nears_end and self._window_length is not None:
            self._slide_window_down(self._window_length)
        self.total = len(self._lines(self.width))
        super().scroll(lines)
        # The end of the window need not be the end of the conversation.
        self.following &= self._window_length is None

    async def go_to_start(self) -> None:
        while await self.reader.read_earlier():
            pass
        self._transcript.load_earlier()
        self._window_start = 0
        length = self._stretch_from(0)
        self._window_length = length if length < len(self._transcript.items) else None
        self.top, self.following = 0, False

    def go_to_end(self) -> None:
        end = len(self._transcript.items)
        self._window_start = end - self._stretch_before(end)
        self.following = True

    @property
    def position(self) -> ReadingPlace:
        if self.following or not self._layout.items:
            return ReadingPlace(None)
        item = self._layout.items[self._layout.index_at(self.top)]
        return ReadingPlace(item, self.top - self._layout.start_of(item))

    def return_to(self, position: ReadingPlace) -> None:
        if position.item is None or position.item not in self._transcript.items:
            self.go_to_end()
        else:
            self._centre_window_on(position.item)
            self.top = self._layout.start_of(position.item) + position.lines

    def _centre_window_on(self, item: Item) -> None:
        """Lays out an item with a stretch before it, and at least a screenful after it if there is one."""
        items = self._transcript.items
        self.following = False
        index = items.index(item)
        self._window_start, self._window_length = index, 1
        while self._window_length is not None and self._lines_below(item) < self.height:
            end = self._window_start + self._window_length
            end += self._stretch_from(end)
            self._window_length = end - self._window_start if end < len(items) else None
        self._extend_window_up()
        self.total = len(self._lines(self.width))

    def _lines_below(self, item: Item) -> int:
        lines = self._recorded_lines(self.width)
        return len(lines) - self._layout.end_of(item)

    # Picking and expanding boxes

    def click(self, line_index: int) -> None:
        index = self._layout.index_at(line_index)
        if index >= 0 and self._layout.items[index] in self._layout.boxes:
            self._layout.picked = self._layout.items[index]
            self.toggle_expanded()

    def toggle_expanded(self) -> None:
        if box := self._current_box():
            self._layout.expanded ^= {box}
            self._pick(box)

    def pick_neighbour(self, direction: int) -> None:
        """Picks the next (1) or previous (-1) box. If none in view is picked, it picks the last in view."""
        boxes, current = self._layout.boxes, self._current_box()
        if not boxes:
            return
        index = boxes.index(current) if current else 0
        if current and current is self._layout.picked:
            index = min(max(index + direction, 0), len(boxes) - 1)
        self._pick(boxes[index])

    def _pick(self, box: Item) -> None:
        self._layout.picked = box
        first_line = self._layout.start_of(box)
        in_view = self.top <= first_line < self.top + self.height - 3
        if not in_view:
            self.top, self.following = first_line, False

    def _current_box(self) -> Item | None:
        """Returns the picked box if it is in view, or else the last one that starts above the bottom."""
        layout, picked = self._layout, self._layout.picked
        started = [box for box in layout.boxes if layout.start_of(box) < self.top + self.height - 1]
        if picked and picked in started and layout.end_of(picked) > self.top:
            return picked
        return started[-1] if started else None

    # Searching

    def response_so_far(self) -> Said:
        """Returns the text that is shown as being streamed, which may be none."""
        return self._layout.response_after(self._last_item)

    def items_backwards(self) -> Iterator[Item | None]:
        """Yields every item, the latest first. None means that `reader` must read earlier bytes first."""
        transcript, items = self._transcript, self._transcript.items
        loaded, earliest = items[:], items[0] if items else None
        self._streamed = _Streamed(self.response_so_far(), self._last_item)
        yield self._streamed.item
        yield from reversed(loaded)
        # The list is another one if the conversation has moved to another branch or file.
        while self._transcript.items is items:
            # Scrolling may have loaded some in the meantime.
            unseen = items.index(earliest) if earliest else len(items)
            if not unseen:
                unseen = len(transcript.load_earlier(_STRETCH))
                self._window_start += unseen
            if unseen:
                earliest = items[0]
                yield from reversed(items[:unseen])
            elif transcript.whole:
                return
            else:
                yield None

    def mark(self, needle: Needle | None) -> None:
        """Marks a text wherever it is in view, or with None nothing."""
        self._needle, self._match, self._layout.revealed = needle, None, None

    def keep_match_open(self) -> None:
        """Expands the box that was opened to show the current match, so that it outlasts the search."""
        self._layout.keep_revealed_open(self.width)

    def reveal(self, item: Item, later: int) -> None:
        """Scrolls to the match of the marked text in an item that `later` others follow."""
        needle = self._needle
        nearest = self._streamed.after if self._streamed and item is self._streamed.item else item
        if needle is None or nearest is None or nearest not in self._transcript.items:
            return
        if nearest is item:
            self._match = RecordedMatch(needle, item, later)
        else:
            self._match = StreamedMatch(needle, nearest, earlier=needle.count_in(item) - 1 - later)
        self._layout.revealed = item, needle
        self._centre_window_on(nearest)
        if place := self._match.place(self._layout, self._latest_lines):
            self.top = max(place[0] - self.height // 2, 0)

    def in_view(self, lines: Sequence[Line]) -> Sequence[Line]:
        shown = list(super().in_view(lines))
        if self._needle is None:
            return shown
        current = self._match.place(self._layout, self._latest_lines) if self._match else None
        return self._needle.marked(shown, (current[0] - self.top, current[1]) if current else None)


def _stretch_size(items: Iterable[Item]) -> int:
    """Returns how many of these items to lay out in one go. It stops early after long messages."""
    count = characters = 0
    for item in items:
        count += 1
        if isinstance(item, Said):
            characters += len(item.text)
        if characters > _STRETCH_CHARACTERS:
            break
    return count
