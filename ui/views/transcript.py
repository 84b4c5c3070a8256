"""The live transcript. It reads the session file itself, and asks the supervisor only for the stream."""

import time
from bisect import bisect_right

import urwid
from attrs import evolve

from ...domain.rows.groups import GROUP_OF
from ...domain.rows.row import Row
from ...domain.rows.stream import Live, LiveTool
from ...domain.session import commands
from ...pi.transcript import Item, Said, ToolCall, Transcript
from ...protocol.async_client import Connected, Streaming, Update
from ...protocol.messages import Follow
from ..shell import Shell, View
from ..widgets import blocks, markdown
from ..widgets.lines import Line, Lines, indented, rule
from ..widgets.pager import Pager
from ..widgets.theme import STATE_STYLE, icon

# Only a stretch of the items is laid out, however long the session.
_BATCH = 10
_WINDOW = 80
_WIDEST = 120


class TranscriptView(View):
    context = "transcript"

    def __init__(self, shell: Shell, row: Row) -> None:
        super().__init__(shell)
        self.row = row
        self._transcript = Transcript(row.session_file or "")
        self._live = Live()
        # How long each thought took, by its text. Only those seen live are known.
        self._thought_times: dict[str, float] = {}
        self._folded = False
        self._expanded: set[ToolCall] = set()
        self._picked: ToolCall | None = None
        self._drawn: dict[Item, tuple[object, list[Line]]] = {}
        # The first line of each item.
        self._starts: list[int] = []
        # That stretch. With no count it runs to the end.
        self._first = 0
        self._count: int | None = None
        self._ticking = False
        self._pager = Pager(self._lines, follow=True)
        self._pager.on_click, self._pager.on_scroll = self._clicked, self._scroll
        self.widget = urwid.Frame(self._pager, header=Lines(self._title))
        self._follow(row.id)
        if row.unread and not shell.trouble:
            shell.command(row.id, commands.MarkRead())

    def _follow(self, session_id: str | None) -> None:
        if not self.shell.trouble:
            self.shell.spawn(lambda: self.shell.ask(Follow(session_id)))

    def closed(self) -> None:
        self._follow(None)

    def updated(self, update: Update) -> None:
        row = self.board.rows.get(self.row.id, self.row)
        if row.session_file != self.row.session_file:
            self._transcript, self._first, self._count = Transcript(row.session_file or ""), 0, None
        self.row = row
        if isinstance(update, Connected):
            self._follow(row.id)
        elif isinstance(update, Streaming) and update.session == row.id:
            self._live = update.live
            if (thought := update.live.thought) and thought.ended:
                self._thought_times[thought.text.strip()] = thought.ended - thought.started

    def _title(self, width: int) -> list[Line]:
        row, style = self.row, STATE_STYLE[self.row.state]
        state = GROUP_OF[row.state].lower() + ("" if self._pager.following else " · scrolled")
        return [rule([(style, icon(row)), ("bold", f" {row.name}")], width, "accent", [(style, state)])]

    def _lines(self, width: int) -> list[Line]:
        transcript, width = self._transcript, min(width - 2, _WIDEST)
        if not transcript.catch_up():
            self._first, self._count, self._pager.following = 0, None, True
        if self._pager.following:
            self._first, self._count = max(self._first, len(transcript.items) - _WINDOW), None
        while len(lines := self._recorded(width)) < 2 * self._pager.height and self._extend_up():
            pass
        for block in self._in_progress(width) if self._count is None else ():
            lines += [[], *indented(block, ("", " "))]
        if self.row.mid_run and not self._ticking:
            # For the timers.
            self._ticking = True
            self.shell.loop.set_alarm_in(0.5, self._tick)
        return lines or [[], [("dim", " Nothing has been recorded yet.")]]

    def _tick(self, *_: object) -> None:
        self._ticking = False

    def _recorded(self, width: int) -> list[Line]:
        lines: list[Line] = []
        self._starts = []
        self._drawn = {item: self._drawn[item] for item in self._window if item in self._drawn}
        for item in self._window:
            self._starts.append(len(lines))
            if isinstance(item, ToolCall):
                key: object = (
                    width,
                    item in self._expanded,
                    item is self._picked,
                    item.status,
                    item.status == "pending" and time.time(),
                )
            else:
                key = (width, self._folded, item.who == "thinking" and self._thought_times.get(item.text))
            if item not in self._drawn or self._drawn[item][0] != key:
                self._drawn[item] = key, [[], *indented(self._draw(item, width), ("", " "))]
            lines += self._drawn[item][1]
        return lines

    def _draw(self, item: Item, width: int) -> list[Line]:
        if isinstance(item, ToolCall):
            live = next((tool for tool in self._live.tools if tool.id == item.id), None)
            call = self._as_call(live, item) if live and item.status == "pending" else item
            if call.status == "pending" and not self.row.mid_run:
                call = evolve(call, status="error", output="No result was recorded.")
            return blocks.tool_call(call, width, expanded=item in self._expanded, picked=item is self._picked)
        if item.who == "thinking":
            return blocks.thought(
                item.text, self._thought_times.get(item.text), width, ongoing=False, folded=self._folded
            )
        return blocks.message(item, width)

    def _as_call(self, live: LiveTool, recorded: ToolCall | None = None) -> ToolCall:
        call = evolve(recorded) if recorded else ToolCall(live.id, "", {"description": live.description})
        call.output, call.nested = (
            live.output,
            [self._as_call(each) for each in self._live.tools if each.parent == live.id],
        )
        if live.failed is None:
            call.seconds = time.time() - live.started
        else:
            call.status = "error" if live.failed else "success"
        return call

    def _in_progress(self, width: int) -> list[list[Line]]:
        live, row, found = self._live, self.row, []
        last = self._transcript.items[-1] if self._transcript.items else None
        # The file can be a moment ahead of the stream.
        if live.responding and not (
            isinstance(last, Said)
            and last.who == "assistant"
            and live.text
            and last.text.startswith(live.text.strip())
        ):
            if thought := live.thought:
                took = (thought.ended or time.time()) - thought.started
                found.append(
                    blocks.thought(thought.text, took, width, ongoing=not thought.ended, folded=self._folded)
                )
            if live.text:
                found.append(markdown.render(live.text, width))
        if not found and not live.tools and not row.state.settled:
            found.append([[("dim", row.activity or row.summary)]])
        if row.dialog:
            found.append(blocks.message(Said("notice", f"Waiting for an answer: {row.question}"), width))
        return found + [[[("warn", "Unsent: "), ("dim", text)]] for text in row.unsent]

    @property
    def _window(self) -> list[Item]:
        return self._transcript.items[
            self._first : None if self._count is None else self._first + self._count
        ]

    def _extend_up(self) -> int:
        """How many items it added."""
        if self._first < _BATCH:
            self._first += len(self._transcript.load_earlier(_BATCH))
        added = min(self._first, _BATCH)
        self._first -= added
        self._count = None if self._count is None else self._count + added
        return added

    def _scroll(self, lines: int) -> None:
        pager, items = self._pager, self._transcript.items
        pager.following = False
        if lines < 0 and pager.top + lines < pager.height:
            added = self._extend_up()
            self._count = _WINDOW if len(self._window) > _WINDOW else self._count
            self._lines(pager.width)
            pager.top += self._starts[added] if added < len(self._starts) else 0
        elif lines > 0 and self._count is not None and pager.top + lines > pager.total - 2 * pager.height:
            passed = max(min(bisect_right(self._starts, pager.top) - 1, _BATCH), 0)
            pager.top -= self._starts[passed]
            self._first, self._count = self._first + passed, self._count - passed + _BATCH
            self._count = None if self._first + self._count >= len(items) else self._count
        pager.total = len(self._lines(pager.width))
        pager.scroll(lines)
        pager.following &= self._count is None

    def do_top(self) -> None:
        self._transcript.load_earlier()
        self._first, self._count = 0, _BATCH if len(self._transcript.items) > _BATCH else None
        self._pager.top, self._pager.following = 0, False

    def do_bottom(self) -> None:
        self._first, self._pager.following = max(len(self._transcript.items) - _BATCH, 0), True

    def paste(self, text: str) -> None:
        if self.hand_to_list(self.row, "reply"):
            self.shell.views[-1].paste(text)

    def _clicked(self, line: int) -> None:
        index = bisect_right(self._starts, line) - 1
        if index >= 0 and isinstance(item := self._window[index], ToolCall):
            self._picked = item
            self.do_expand()

    def _calls(self) -> dict[ToolCall, int]:
        pairs = zip(self._window, self._starts, strict=False)
        return {item: start for item, start in pairs if isinstance(item, ToolCall)}

    def _current(self) -> ToolCall | None:
        """The one that was picked if it is in view, or else the last in view."""
        top, calls = self._pager.top, self._calls()
        in_view = [call for call, start in calls.items() if start < top + self._pager.height - 1]
        picked = self._picked
        still_shown = picked in in_view and picked and calls[picked] + len(self._drawn[picked][1]) > top
        return picked if still_shown else in_view[-1] if in_view else None

    def do_expand(self) -> None:
        if call := self._current():
            self._picked = call
            self._expanded ^= {call}
            self._reveal(call)

    def _reveal(self, call: ToolCall) -> None:
        pager, start = self._pager, self._calls()[call]
        if not pager.top <= start < pager.top + pager.height - 3:
            pager.top, pager.following = start, False

    def _pick(self, step: int) -> None:
        calls, current = list(self._calls()), self._current()
        if calls:
            index = calls.index(current) + (step if current is self._picked else 0) if current else 0
            self._picked = calls[min(max(index, 0), len(calls) - 1)]
            self._reveal(self._picked)

    def do_next(self) -> None:
        self._pick(1)

    def do_previous(self) -> None:
        self._pick(-1)

    def do_thinking(self) -> None:
        self._folded = not self._folded

    def act(self, action: str) -> bool:
        if action in ("reply", "attach", "diff"):
            return self.hand_to_list(self.row, action)
        return super().act(action) or self._pager.move(action)
