"""Keeps the board's own values in the store, such as drafts."""

from ...protocol.board_state import Recall, Remember
from ..parts import Parts
from ..repository.messages import BOARDS_PREFIX
from ..roster.caller import Caller
from .table import answers


@answers(Remember)
async def remember(parts: Parts, request: Remember, _: Caller) -> None:
    record = {BOARDS_PREFIX + request.key: request.value}
    await parts.persister.save_records(record)
    parts.foundation.records.update(record)


@answers(Recall)
async def recall(parts: Parts, _: Recall, __: Caller) -> dict[str, object]:
    records = parts.foundation.records.items()
    return {key.removeprefix(BOARDS_PREFIX): value for key, value in records if key.startswith(BOARDS_PREFIX)}
