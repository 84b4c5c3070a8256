"""Answers `pick`. Attempts at one task may be on several machines, so it goes by their rows."""

from ...domain.errors import Code, Refusal
from ...domain.rows.lookup import find
from ...domain.scheduling import attempts
from ...domain.session import commands
from ...protocol.sessions import Act, PickAttempt, PickJson
from ..parts import Parts
from ..roster.caller import Caller
from .routing import answer
from .table import answers


@answers(PickAttempt)
async def pick(parts: Parts, request: PickAttempt, caller: Caller) -> PickJson:
    rows = parts.feed.rows
    kept = find(rows, request.session)
    if kept.attempt is None or not kept.attempt.rivals:
        raise Refusal(
            f"{kept.id} has no rivals to pick it over. `agent-board run --models A,B` starts some.",
            Code.WRONG_STATE,
        )
    label, rivals = kept.attempt.label, kept.attempt.rivals
    # Two picks at once could otherwise each archive the other's choice.
    async with parts.request_locks[frozenset((kept.id, *rivals))]:
        kept = find(rows, kept.id)
        if kept.archived:
            await answer(parts, Act(kept.id, commands.Restore()), caller)
        # Its name will be the message of its commits, in which the model has no place.
        await answer(parts, Act(kept.id, commands.Rename(attempts.without_label(kept.name, label))), caller)
        archived = [each for each in rivals if each in rows]
        for rival in archived:
            if rival in rows and not rows[rival].archived:
                await answer(parts, Act(rival, commands.Archive()), caller)
    return {"id": kept.id, "archived": archived}
