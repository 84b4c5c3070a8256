"""The part of a conversation that its file does not have yet: what is being streamed, and what waits."""

import time
from collections import defaultdict

from attrs import evolve

from ...domain.rows.row import Row
from ...domain.rows.stream import LiveOutput, LiveTool
from ...pi.transcript import Item, Said, ToolCall
from ..kit.lines import Line, fit
from ..rows import details
from . import blocks


def up_to_date(call: ToolCall, live: LiveOutput, row: Row) -> ToolCall:
    """Fills in a call that has no recorded result from the stream, or says that it will never get one."""
    if call.status != "pending":
        return call
    made_by: dict[str | None, list[LiveTool]] = defaultdict(list)
    for tool in live.tools:
        made_by[tool.parent].append(tool)
    if streamed := next((tool for tool in made_by[None] if tool.id == call.id), None):
        call = _with_stream(call, streamed, made_by)
    if call.status == "pending" and not row.mid_run:
        return evolve(call, status="error", output="No result was recorded.")
    return call


def _with_stream(call: ToolCall, live: LiveTool, made_by: dict[str | None, list[LiveTool]]) -> ToolCall:
    nested = [
        _with_stream(ToolCall(inner.id, "", {}, description=inner.description), inner, made_by)
        for inner in made_by.pop(live.id, ())
    ]
    seconds = (live.ended or time.time()) - live.started
    call = evolve(call, output=live.output, nested=nested, seconds=seconds)
    if live.failed is None:
        return call
    return evolve(call, status="error" if live.failed else "success")


def closing_blocks(
    row: Row, live: LiveOutput, last_recorded: Item | None, width: int, *, thoughts_folded: bool
) -> list[list[Line]]:
    """Draws what follows the file's last item: notices, the response so far, a question and replies."""
    found = []
    if live.responding and not _is_recorded(live.text, last_recorded):
        found = _response_so_far(live, width, thoughts_folded=thoughts_folded)
    if not found and not live.tools and not row.state.settled:
        found.append(blocks.unboxed([[("dim", row.activity or row.summary)]]))
    if row.dialog:
        question = Said("notice", f"Waiting for an answer: {row.question}")
        found.append(blocks.message(question, width, expanded=True))
    prose = blocks.prose_width(width)
    if of_extensions := details.notices(row, prose) + details.background(row, prose):
        found.insert(0, blocks.unboxed(of_extensions))
    unsent = (fit(line, width - 1) for line in details.unsent(row))
    return found + [blocks.unboxed([line]) for line in unsent]


def shown_text(live: LiveOutput, last_recorded: Item | None, *, thoughts_folded: bool) -> str:
    """Returns the thought and the text that `closing_blocks` draws."""
    if not live.responding or _is_recorded(live.text, last_recorded):
        return ""
    return f"{live.thought.text}\n{live.text}" if live.thought and not thoughts_folded else live.text


def _response_so_far(live: LiveOutput, width: int, *, thoughts_folded: bool) -> list[list[Line]]:
    found = []
    if thought := live.thought:
        seconds = (thought.ended or time.time()) - thought.started
        ongoing = not thought.ended
        found.append(blocks.thought(thought.text, seconds, width, ongoing=ongoing, folded=thoughts_folded))
    if live.text:
        found.append(blocks.message(Said("assistant", live.text), width))
    return found


def _is_recorded(streamed_text: str, last: Item | None) -> bool:
    """Returns whether the file has this response already, as it can be a moment ahead of the stream."""
    if not streamed_text or not isinstance(last, Said):
        return False
    return last.who == "assistant" and last.text.startswith(streamed_text.strip())
