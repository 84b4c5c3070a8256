"""A session's conversation, scrolling: what its file records, then what is still being streamed.

A file can hold any number of items (messages, thoughts and tool calls), so only a window of them is laid
out. The window grows and slides as the user scrolls, and earlier items are read only when it reaches them.
"""

import time
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from attrs import evolve

from ...domain.rows.row import Row
from ...domain.rows.stream import LiveOutput, LiveTool
from ...pi.transcript import Item, Said, ToolCall, Transcript
from . import blocks, extension_lines, markdown
from .lines import Line, indented
from .pager import Pager

# The window moves by up to this many items at a time, and holds about this many at most.
_BATCH = 10
_WINDOW = 80
# This much text fills several screens, and can take a noticeable time to lay out.
_BATCH_CHARACTERS = 30_000
_WIDEST = 120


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
        self._expanded: set[ToolCall] = set()
        self._picked: ToolCall | None = None
        # The window starts at this index into the loaded items. With no length, it runs to their end.
        self._window_start = 0
        self._window_length: int | None = None
        self._laid_out: dict[Item, _LaidOut] = {}
        # This has the index of the first line of each item in the window.
        self._first_lines: list[int] = []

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
        width = min(width - 2, _WIDEST)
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
            for block in self._unrecorded_blocks(width):
                lines += _set_apart(block)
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
        if isinstance(item, ToolCall):
            # A pending call has a running timer, so it never looks the same twice.
            timer = time.time() if item.status == "pending" else None
            return width, item in self._expanded, item is self._picked, item.status, timer
        if item.who == "thinking":
            return width, self._thoughts_folded, self._thought_seconds.get(item.text)
        return width

    def _draw_item(self, item: Item, width: int) -> list[Line]:
        if isinstance(item, ToolCall):
            expanded, picked = item in self._expanded, item is self._picked
            return blocks.tool_call(self._up_to_date(item), width, expanded=expanded, picked=picked)
        if item.who == "thinking":
            seconds = self._thought_seconds.get(item.text)
            return blocks.thought(item.text, seconds, width, ongoing=False, folded=self._thoughts_folded)
        return blocks.message(item, width)

    def _up_to_date(self, call: ToolCall) -> ToolCall:
        """Fills in a call that has no recorded result from the stream, or says that it will never get one."""
        if call.status != "pending":
            return call
        live = next((tool for tool in self._live.tools if tool.id == call.id), None)
        if live:
            call = self._with_stream(call, live)
        if call.status == "pending" and not self.row.mid_run:
            return evolve(call, status="error", output="No result was recorded.")
        return call

    def _with_stream(self, call: ToolCall, live: LiveTool) -> ToolCall:
        nested = [
            self._with_stream(ToolCall(inner.id, "", {"description": inner.description}), inner)
            for inner in self._live.tools
            if inner.parent == live.id
        ]
        call = evolve(call, output=live.output, nested=nested)
        if live.failed is None:
            return evolve(call, seconds=time.time() - live.started)
        return evolve(call, status="error" if live.failed else "success")

    def _unrecorded_blocks(self, width: int) -> list[list[Line]]:
        """Draws what the file does not have: notices, the response so far, a question and replies."""
        row = self.row
        found = self._response_so_far(width)
        if not found and not self._live.tools and not row.state.settled:
            found.append([[("dim", row.activity or row.summary)]])
        if row.dialog:
            found.append(blocks.message(Said("notice", f"Waiting for an answer: {row.question}"), width))
        if of_extensions := extension_lines.notices(row, width) + extension_lines.background(row, width):
            found.insert(0, of_extensions)
        return found + [[[("warn", "Unsent: "), ("dim", text)]] for text in row.unsent]

    def _response_so_far(self, width: int) -> list[list[Line]]:
        live, found = self._live, []
        if not live.responding or self._is_recorded(live.text):
            return []
        if thought := live.thought:
            seconds = (thought.ended or time.time()) - thought.started
            ongoing, folded = not thought.ended, self._thoughts_folded
            found.append(blocks.thought(thought.text, seconds, width, ongoing=ongoing, folded=folded))
        if live.text:
            found.append(markdown.render(live.text, width))
        return found

    def _is_recorded(self, streamed_text: str) -> bool:
        """Returns whether the file has this response already, as it can be a moment ahead of the stream."""
        last = self._transcript.items[-1] if self._transcript.items else None
        if not streamed_text or not isinstance(last, Said):
            return False
        return last.who == "assistant" and last.text.startswith(streamed_text.strip())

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

    # Picking and expanding tool calls

    def click(self, line_index: int) -> None:
        index = bisect_right(self._first_lines, line_index) - 1
        item = self._window[index] if index >= 0 else None
        if isinstance(item, ToolCall):
            self._picked = item
            self.toggle_expanded()

    def toggle_expanded(self) -> None:
        if call := self._current_call():
            self._expanded ^= {call}
            self._pick(call)

    def pick_neighbour(self, direction: int) -> None:
        """Picks the next (1) or previous (-1) call. If none in view is picked, it picks the last in view."""
        calls, current = list(self._call_positions()), self._current_call()
        if not calls:
            return
        index = calls.index(current) if current else 0
        if current and current is self._picked:
            index = min(max(index + direction, 0), len(calls) - 1)
        self._pick(calls[index])

    def _pick(self, call: ToolCall) -> None:
        self._picked = call
        first_line = self._call_positions()[call]
        in_view = self.top <= first_line < self.top + self.height - 3
        if not in_view:
            self.top, self.following = first_line, False

    def _call_positions(self) -> dict[ToolCall, int]:
        """Returns the index of the first line of each call in the window."""
        pairs = zip(self._window, self._first_lines, strict=False)
        return {item: first_line for item, first_line in pairs if isinstance(item, ToolCall)}

    def _current_call(self) -> ToolCall | None:
        """Returns the picked call if it is in view, or else the last one that starts above the bottom."""
        positions, picked = self._call_positions(), self._picked
        started = [call for call, line in positions.items() if line < self.top + self.height - 1]
        if picked and picked in started:
            end_of_picked = positions[picked] + len(self._laid_out[picked].lines)
            if end_of_picked > self.top:
                return picked
        return started[-1] if started else None


def _batch_size(items: Iterable[Item]) -> int:
    """Returns how many of these items to lay out in one go. It stops early after long messages."""
    count = characters = 0
    for item in items:
        count += 1
        if isinstance(item, Said) and item.who != "thinking":
            characters += len(item.text)
        if characters > _BATCH_CHARACTERS:
            break
    return count


def _set_apart(block: list[Line]) -> list[Line]:
    return [[], *indented(block, ("", " "))]
