"""A session's conversation, scrolling: what its file records, then what is still being streamed.

A file can hold any number of items (messages, thoughts and tool calls), so only a window of them is laid
out. The window grows and slides as the user scrolls, and earlier items are read only when it reaches them.
"""

import time
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...domain.rows.row import Row
from ...domain.rows.stream import LiveOutput
from ...pi.transcript import Item, Said, ToolCall, Transcript
from ..widgets.lines import Line, wrap
from ..widgets.pager import Pager
from . import blocks, unrecorded
from .text_search import Needle, Place

# The window moves by up to this many items at a time, and holds about this many at most.
_BATCH = 10
_WINDOW = 80
# This much text fills several screens, and can take a noticeable time to lay out.
_BATCH_CHARACTERS = 30_000


class _Match(NamedTuple):
    item: Item
    # This many matches follow it in the same item.
    later: int


class Position(NamedTuple):
    """Where the reader was: this many lines below the start of an item, or with no item at the end."""

    item: Item | None
    lines: int = 0


class _Streamed(NamedTuple):
    """The response that was under way when a search began. It is searched as one item."""

    item: Said
    # It follows this item, both while it is streamed and once the file has it.
    after: Item | None


class _LaidOut(NamedTuple):
    # The lines are good for as long as this stays the same.
    appearance: object
    lines: list[Line]


class ConversationPager(Pager):
    def __init__(self, row: Row) -> None:
        super().__init__(self._lines, follow=True)
        self.row = row
        self._transcript = Transcript(row.session_file or "")
        self._live = LiveOutput()
        # This maps a thought's text to how long it took. The file does not say, so it has only those
        # that were seen live.
        self._thought_seconds: dict[str, float] = {}
        self._thoughts_folded = False
        self._expanded: set[Item] = set()
        self._picked: Item | None = None
        self._needle: Needle | None = None
        # The item with the current match is shown whole, for as long as it has that.
        self._match: _Match | None = None
        self._streamed: _Streamed | None = None
        # The window starts at this index into the loaded items. With no length, it runs to their end.
        self._window_start = 0
        self._window_length: int | None = None
        self._laid_out: dict[Item, _LaidOut] = {}
        # This has the index of the first line of each item in the window.
        self._first_lines: list[int] = []
        self._latest_lines: list[Line] = []

    def set_row(self, row: Row) -> None:
        if row.session_file != self.row.session_file:
            self._transcript = Transcript(row.session_file or "")
            self._window_start, self._window_length = 0, None
        self.row = row

    def set_stream(self, live: LiveOutput) -> None:
        self._live = live
        thought = live.thought
        if thought and thought.ended:
            self._thought_seconds[thought.text.strip()] = thought.ended - thought.started

    def toggle_thoughts(self) -> None:
        self._thoughts_folded = not self._thoughts_folded

    # Drawing

    def _lines(self, width: int) -> list[Line]:
        same_branch = self._transcript.catch_up()
        if not same_branch:
            self._window_start, self.following = 0, True
        if self.following:
            self._window_start = max(self._window_start, len(self._transcript.items) - _WINDOW)
            self._window_length = None
        lines = self._recorded_lines(width)
        while len(lines) < 2 * self.height and self._extend_window_up():
            lines = self._recorded_lines(width)
        if self._window_length is None:
            last, folded = next(reversed(self._transcript.items), None), self._thoughts_folded
            for block in unrecorded.closing_blocks(self.row, self._live, last, width, thoughts_folded=folded):
                lines += _set_apart(block)
        self._latest_lines = lines
        return lines or [[], [("dim", " Nothing has been recorded yet.")]]

    def _recorded_lines(self, width: int) -> list[Line]:
        """Lays out the window, drawing afresh only the items whose appearance has changed."""
        lines: list[Line] = []
        earlier, self._laid_out, self._first_lines = self._laid_out, {}, []
        for item in self._window:
            appearance = self._appearance(item, width)
            laid_out = earlier.get(item)
            if laid_out is None or laid_out.appearance != appearance:
                laid_out = _LaidOut(appearance, _set_apart(self._draw_item(item, width)))
            self._laid_out[item] = laid_out
            self._first_lines.append(len(lines))
            lines += laid_out.lines
        return lines

    def _appearance(self, item: Item, width: int) -> object:
        common = (width, item in self._expanded, item is self._picked, self._needle_shown_in(item))
        if isinstance(item, ToolCall):
            # A pending call has a running timer, so it never looks the same twice.
            timer = time.time() if item.status == "pending" else None
            return common, item.status, timer
        if item.who == "thinking":
            return common, self._thoughts_folded, self._thought_seconds.get(item.text)
        return common

    def _needle_shown_in(self, item: Item) -> Needle | None:
        return self._needle if self._match and self._match.item is item else None

    def _draw_item(self, item: Item, width: int) -> list[Line]:
        lines = self._draw_block(item, width, whole=False)
        needle = self._needle_shown_in(item)
        if needle and len(needle.places(lines)) < needle.count_in(item):
            lines = self._draw_block(item, width, whole=True)
        if needle and not needle.places(lines):
            # The match is in a link's syntax, say, or in the middle of a text that is too long to draw.
            excerpt = wrap([("dim", f"… {needle.excerpt(item)} …")], blocks.prose_width(width))
            lines = [*lines, *blocks.unboxed(excerpt)]
        return lines

    def _draw_block(self, item: Item, width: int, *, whole: bool) -> list[Line]:
        expanded, picked = whole or item in self._expanded, item is self._picked
        if isinstance(item, ToolCall):
            call = unrecorded.up_to_date(item, self._live, self.row)
            return blocks.tool_call(call, width, expanded=expanded, picked=picked)
        if item.who == "thinking":
            seconds, folded = self._thought_seconds.get(item.text), self._thoughts_folded and not whole
            return blocks.thought(item.text, seconds, width, ongoing=False, folded=folded)
        return blocks.message(item, width, expanded=expanded, picked=picked)

    # Scrolling

    @property
    def _window(self) -> list[Item]:
        end = None if self._window_length is None else self._window_start + self._window_length
        return self._transcript.items[self._window_start : end]

    def _batch_before(self, index: int) -> int:
        return _batch_size(reversed(self._transcript.items[max(index - _BATCH, 0) : index]))

    def _batch_from(self, index: int) -> int:
        return _batch_size(self._transcript.items[index : index + _BATCH])

    def _extend_window_up(self) -> int:
        """Adds a batch of earlier items to the window, and returns how many there were."""
        if self._window_start < _BATCH:
            self._window_start += len(self._transcript.load_earlier(_BATCH))
        added = self._batch_before(self._window_start)
        self._window_start -= added
        if self._window_length is not None:
            self._window_length += added
        return added

    def _slide_window_up(self) -> None:
        added = self._extend_window_up()
        if len(self._window) > _WINDOW:
            self._window_length = _WINDOW
        self._lines(self.width)
        if added < len(self._first_lines):
            self.top += self._first_lines[added]

    def _slide_window_down(self, length: int) -> None:
        scrolled_past = max(min(bisect_right(self._first_lines, self.top) - 1, _BATCH), 0)
        self.top -= self._first_lines[scrolled_past]
        length += self._batch_from(self._window_start + length) - scrolled_past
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

    def go_to_start(self) -> None:
        self._transcript.load_earlier()
        self._window_start = 0
        length = self._batch_from(0)
        self._window_length = length if length < len(self._transcript.items) else None
        self.top, self.following = 0, False

    def go_to_end(self) -> None:
        end = len(self._transcript.items)
        self._window_start = end - self._batch_before(end)
        self.following = True

    @property
    def position(self) -> Position:
        if self.following or not self._laid_out:
            return Position(None)
        index = bisect_right(self._first_lines, self.top) - 1
        return Position(list(self._laid_out)[index], self.top - self._first_lines[index])

    def return_to(self, position: Position) -> None:
        if position.item is None or position.item not in self._transcript.items:
            self.go_to_end()
        else:
            self._centre_window_on(position.item)
            self.top = self._first_line_of(position.item) + position.lines

    def _centre_window_on(self, item: Item) -> None:
        """Lays out an item with a batch before it, and at least a screenful after it if there is one."""
        items = self._transcript.items
        self.following = False
        index = items.index(item)
        self._window_start, self._window_length = index, 1
        while self._window_length is not None and self._lines_below(item) < self.height:
            end = self._window_start + self._window_length
            end += self._batch_from(end)
            self._window_length = end - self._window_start if end < len(items) else None
        self._extend_window_up()
        self.total = len(self._lines(self.width))

    def _lines_below(self, item: Item) -> int:
        lines = self._recorded_lines(self.width)
        return len(lines) - self._first_line_of(item) - len(self._laid_out[item].lines)

    def _first_line_of(self, item: Item) -> int:
        """Returns the index of an item's first line, or 0 if the conversation has left it behind."""
        return dict(zip(self._laid_out, self._first_lines, strict=True)).get(item, 0)

    # Picking and expanding boxes

    def click(self, line_index: int) -> None:
        index = bisect_right(self._first_lines, line_index) - 1
        item = self._window[index] if index >= 0 else None
        if item and blocks.is_box(item):
            self._picked = item
            self.toggle_expanded()

    def toggle_expanded(self) -> None:
        if box := self._current_box():
            self._expanded ^= {box}
            self._pick(box)

    def pick_neighbour(self, direction: int) -> None:
        """Picks the next (1) or previous (-1) box. If none in view is picked, it picks the last in view."""
        boxes, current = list(self._box_positions()), self._current_box()
        if not boxes:
            return
        index = boxes.index(current) if current else 0
        if current and current is self._picked:
            index = min(max(index + direction, 0), len(boxes) - 1)
        self._pick(boxes[index])

    def _pick(self, box: Item) -> None:
        self._picked = box
        first_line = self._box_positions()[box]
        in_view = self.top <= first_line < self.top + self.height - 3
        if not in_view:
            self.top, self.following = first_line, False

    def _box_positions(self) -> dict[Item, int]:
        """Returns the index of the first line of each box in the window."""
        pairs = zip(self._window, self._first_lines, strict=False)
        return {item: first_line for item, first_line in pairs if blocks.is_box(item)}

    def _current_box(self) -> Item | None:
        """Returns the picked box if it is in view, or else the last one that starts above the bottom."""
        positions, picked = self._box_positions(), self._picked
        started = [box for box, line in positions.items() if line < self.top + self.height - 1]
        if picked and picked in started:
            end_of_picked = positions[picked] + len(self._laid_out[picked].lines)
            if end_of_picked > self.top:
                return picked
        return started[-1] if started else None

    # Searching

    def response_so_far(self) -> Said:
        """Returns the text that is shown as being streamed, which may be none."""
        last = next(reversed(self._transcript.items), None)
        return Said(
            "assistant", unrecorded.shown_text(self._live, last, thoughts_folded=self._thoughts_folded)
        )

    def items_backwards(self) -> Iterator[Item]:
        """Yields every item, the latest first, and reads the file only as far as it is asked to."""
        transcript, items = self._transcript, self._transcript.items
        loaded, earliest = items[:], items[0] if items else None
        self._streamed = _Streamed(self.response_so_far(), items[-1] if items else None)
        yield self._streamed.item
        yield from reversed(loaded)
        # The list is another one if the conversation has moved to another branch or file.
        while self._transcript.items is items:
            # Scrolling may have loaded some in the meantime.
            unseen = items.index(earliest) if earliest else len(items)
            if not unseen:
                unseen = len(transcript.load_earlier(_BATCH))
                self._window_start += unseen
            if not unseen:
                return
            earliest = items[0]
            yield from reversed(items[:unseen])

    def mark(self, needle: Needle | None) -> None:
        """Marks a text wherever it is in view, or with None nothing."""
        self._needle, self._match = needle, None

    def keep_match_open(self) -> None:
        """Expands the box that was opened to show the current match, so that it outlasts the search."""
        if self._match is None:
            return
        item = self._match.item
        usual = _set_apart(self._draw_block(item, self.width, whole=False))
        if item in self._laid_out and self._laid_out[item].lines != usual:
            self._expanded.add(item)

    def reveal(self, item: Item, later: int) -> None:
        """Scrolls to the match in an item that `later` others follow."""
        nearest = self._streamed.after if self._streamed and item is self._streamed.item else item
        if nearest is None or nearest not in self._transcript.items:
            return
        self._match = _Match(item, later)
        self._centre_window_on(nearest)
        if place := self._place_of_match():
            self.top = max(place[0] - self.height // 2, 0)

    def _place_of_match(self) -> Place | None:
        """Returns where in the window the current match starts, if it is in the window."""
        if not (self._needle and self._match):
            return None
        item, later = self._match
        if self._streamed and item is self._streamed.item:
            # More may have been streamed since, so its matches are counted from its start.
            return self._place_after(
                self._streamed.after, self._needle, self._needle.count_in(item) - 1 - later
            )
        if item not in self._laid_out:
            return None
        places = self._needle.places(self._laid_out[item].lines)
        line, column = places[max(len(places) - 1 - later, 0)][0] if places else (0, 0)
        return self._first_line_of(item) + line, column

    def _place_after(self, item: Item | None, needle: Needle, earlier: int) -> Place | None:
        """Returns the start of the match below an item that has `earlier` others before it."""
        if item is None or item not in self._laid_out:
            return None
        start = self._first_line_of(item) + len(self._laid_out[item].lines)
        places = needle.places(self._latest_lines[start:])
        line, column = places[min(earlier, len(places) - 1)][0] if places else (0, 0)
        return start + line, column

    def in_view(self, lines: Sequence[Line]) -> Sequence[Line]:
        shown = list(super().in_view(lines))
        if self._needle is None:
            return shown
        current = self._place_of_match()
        return self._needle.marked(shown, (current[0] - self.top, current[1]) if current else None)


def _batch_size(items: Iterable[Item]) -> int:
    """Returns how many of these items to lay out in one go. It stops early after long messages."""
    count = characters = 0
    for item in items:
        count += 1
        if isinstance(item, Said):
            characters += len(item.text)
        if characters > _BATCH_CHARACTERS:
            break
    return count


def _set_apart(block: list[Line]) -> list[Line]:
    return [[], *block]
