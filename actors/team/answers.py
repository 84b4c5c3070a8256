"""Waits for the answers to asks, each in the task of the request that put the question.

The rules are in domain/team/asks.py. Nothing here is stored: if a wait is cut off, the team's actor sends
the answer as a letter instead.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import trio
from attrs import Factory, define

from ...domain.errors import Code, Refusal
from ...domain.team import asks
from ...domain.team.record import MemberQuestion
from ..roster.directory import Directory
from ..roster.participants import Participant
from .records import TeamRecords


@define(eq=False, slots=False)
class AwaitedAnswers:
    _records: TeamRecords
    _directory: Directory
    _wake_team: Callable[[str], object]
    # The key of an ask, once for each call that waits for it.
    _keys: list[str] = Factory(list)

    def keys(self) -> frozenset[str]:
        return frozenset(self._keys)

    @contextmanager
    def awaiting(self, repo: str, key: str) -> Iterator[None]:
        """Meanwhile the team keeps the ask with this key, and leaves it to the caller to tell the asker."""
        self._keys.append(key)
        try:
            yield
        finally:
            self._keys.remove(key)
            self._wake_team(repo)

    async def wait(
        self, repo: str, ask: MemberQuestion, asker: Participant | None, call: str, hung_up: trio.CancelScope
    ) -> MemberQuestion:
        """Returns the ask once it has ended. A session that asks has no slot until then.

        `asker` is None for the user. `call` is the id of the tool call that waits, if one does, and
        `hung_up` is cancelled if nobody is left to take the result.
        """

        def latest() -> MemberQuestion:
            return next((each for each in self._records.get(repo).asks if each.key == ask.key), ask)

        with self.awaiting(repo, ask.key):
            async with asker.waiting(answer_from=ask.to) if asker else nullcontext():
                # The actor ends the ask at its deadline too, but can't while the store is failing.
                with hung_up, trio.move_on_after(max(ask.deadline - time.time(), 0)):
                    await self._records.changed.until(lambda: not latest().is_open)
            if hung_up.cancel_called:
                raise Refusal("Whoever asked is no longer waiting.", Code.INTERRUPTED)
            if asker:
                await asker.record_returned_news(call, (ask.answer_key,))
            asked = self._directory.sessions.get(ask.to)
            return asks.timed_out(ask, asked) if latest().is_open else latest()
