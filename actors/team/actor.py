"""One team's actor. It is the only code that changes the team, and it lives only while it has work.

Every change is made to a draft by the rules in domain/team/, stored, shown, and only then answered or
acted on. The store is all that the actor waits for: anything else is an errand, which runs as a job and
reports back. Which errands are due is worked out afresh from the stored team and the sessions as they
stand, so a new actor carries on where one that crashed or was killed left off.
"""

import logging
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePath
from typing import TypeVar, assert_never

import trio
from attrs import frozen

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.session.parts.run import Awake
from ...domain.team import asks, cards, phases, requests, upkeep
from ...domain.team.deliveries import Delivery, deliveries_due
from ...domain.team.members import Members
from ...domain.team.record import MemberQuestion, Team
from ...domain.team.situation import Situation
from ...domain.team.vocabulary import TeamRequest
from ...protocol.teams import StartCard, TeamResult
from ..kernel.actor import Actor
from ..kernel.broadcast import Broadcast
from ..kernel.mailbox import Envelope, Mailbox, internal_error
from . import prompts
from .errands import Errand, ErrandRunner, subject_of
from .records import TeamRecords
from .results import result_of, started_card_json

log = logging.getLogger(__name__)

Result = TypeVar("Result")

# Seconds before trying again what the store refused. Nothing announces that a disk has room again.
_STORE_RETRY = 2.0


@frozen
class ApplyRequest:
    """Asks for a request to be applied on behalf of `actor`, who is a member or the user."""

    actor: str
    request: TeamRequest


@frozen
class StartHolder:
    """Asks for a card to be given to a new holder. It is answered once that holder is on the board."""

    actor: str
    request: StartCard
    environment: Environment


@frozen
class Wake:
    """Has the actor see whether anything is due."""


@frozen
class _DispatchEnded:
    start: "Envelope[Message]"
    refusal: Refusal | None


@frozen
class _ErrandEnded:
    errand: Errand
    result: Refusal | None


Message = ApplyRequest | StartHolder | Wake | _DispatchEnded | _ErrandEnded


class TeamActor(Actor[Message]):
    tick = Wake()

    def __init__(
        self,
        repo: str,
        mailbox: Mailbox[Message],
        *,
        records: TeamRecords,
        errands: ErrandRunner,
        members: Callable[[], Members],
        awaited_asks: Callable[[], frozenset[str]],
        standing_changed: Broadcast,
    ) -> None:
        super().__init__(mailbox)
        self._records = records
        self._errands = errands
        self._members = members
        self._awaited_asks = awaited_asks
        self._standing_changed = standing_changed
        self._team = records.get(repo)
        # The requests to start a card whose holders are being dispatched.
        self._starts: dict[Envelope[Message], StartCard] = {}
        # The errands that are running, by their subjects.
        self._running: dict[str, Errand] = {}
        # The last errand for each subject. If it is still due it was refused, and waits for the next wake.
        self._tried: dict[str, Errand] = {}
        self._may_have_work = True
        self._retry_at = math.inf

    async def begin(self) -> None:
        self.nursery.start_soon(self._watch_sessions, self._standing_changed.next)

    def has_work(self) -> bool:
        is_waiting = bool(self._starts or self._running) or self._retry_at < math.inf
        return is_waiting or upkeep.depends_on_sessions(self._team)

    def alarm(self) -> Awake:
        """Returns when to try the store again, or else to end an ask."""
        if self._retry_at < math.inf:
            return self._retry_at
        return self.timer.towards(asks.next_deadline(self._team))

    async def catch_up(self) -> None:
        while self._may_have_work and self.mailbox.is_empty:
            with suppress(Refusal):
                await self._do_what_is_due()

    async def crashed(self, error: BaseException) -> None:
        for envelope in list(self._starts):
            self._answer_start(envelope, self._starts.pop(envelope), internal_error())

    async def _watch_sessions(self, change: trio.Event) -> None:
        while True:
            await change.wait()
            change = self._standing_changed.next
            self._wake()
            # With any message at all in the mailbox, the actor is not asleep.
            if self.mailbox.is_empty:
                self.mailbox.offer(Envelope(Wake()))

    def _wake(self) -> None:
        self._may_have_work = True
        self._tried.clear()

    async def handle(self, envelope: Envelope[Message]) -> None:
        match message := envelope.message:
            case ApplyRequest(actor, request):
                envelope.answer(await self._apply(actor, request))
            case StartHolder():
                await self._begin_start(envelope, message)
            case _DispatchEnded(start, refusal):
                await self._finish_start(start, refusal)
            case _ErrandEnded(errand, result):
                self._finish_errand(errand, result)
            case Wake():
                if self._retry_at <= self.timer.awake:
                    self._retry_at = math.inf
                self._wake()
            case _:
                assert_never(message)

    async def _apply(self, actor: str, request: TeamRequest) -> TeamResult | MemberQuestion:
        team, situation = self._draft()
        before = team.draft()
        outcome = requests.apply(team, actor, request, situation, prompts.for_approved_plan())
        # A request that only reads is answered even while the store is failing.
        if team != before:
            await self._commit(team)
        if outcome.refusal:
            raise outcome.refusal
        return outcome.ask or result_of(request, outcome, team, situation.members)

    async def _begin_start(self, envelope: Envelope[Message], start: StartHolder) -> None:
        """Stores the claim before the holder exists, so that the holder never runs without its card."""
        request, (team, _) = start.request, self._draft()
        card = team.card(request.card)
        if card.holder != request.id:
            cards.begin_start(team, card, start.actor, request.id, request.check)
            await self._commit(team)
        if not card.starting:
            envelope.answer(started_card_json(team, card))
            return

        async def dispatch() -> Message:
            refusal = await _or_refusal(self._errands.dispatch_holder(card, request, start.environment))
            return _DispatchEnded(envelope, refusal)

        self._starts[envelope] = request
        self.jobs.start(dispatch)

    async def _finish_start(self, envelope: Envelope[Message], refusal: Refusal | None) -> None:
        """Confirms or undoes the claim. Any later draft would do so too, so the store may refuse this."""
        request = self._starts.pop(envelope)
        try:
            await self._commit(self._draft()[0])
        finally:
            self._answer_start(envelope, request, refusal)

    def _answer_start(self, envelope: Envelope[Message], request: StartCard, refusal: Refusal | None) -> None:
        # Whatever went wrong afterwards, a holder that is on the board keeps its card.
        if refusal and request.id not in self._members().sessions:
            envelope.answer(refusal)
        else:
            envelope.answer(started_card_json(self._team, self._team.card(request.card)))

    async def _do_what_is_due(self) -> None:
        self._may_have_work = False
        team, situation = self._draft()
        phases.advance(team, situation)
        await self._commit(team)
        # Sessions may have moved on during the write, so after a change there is another look first.
        if self._may_have_work:
            return
        members = situation.members
        due: list[Errand] = [
            *deliveries_due(team, members, situation.awaited_asks),
            *phases.reviews_due(team, members.sessions),
        ]
        for errand in due:
            subject = subject_of(errand)
            if subject not in self._running and self._tried.get(subject) != errand:
                self._tried[subject] = errand
                self._start_errand(errand)

    def _start_errand(self, errand: Errand) -> None:
        self._running[subject_of(errand)] = errand
        self.jobs.start(partial(self._run_errand, errand))

    async def _run_errand(self, errand: Errand) -> Message:
        result = await _or_refusal(self._errands.run(errand))
        if _is_store_failure(result):
            await trio.sleep(_STORE_RETRY)
        return _ErrandEnded(errand, result)

    def _finish_errand(self, errand: Errand, result: Refusal | None) -> None:
        del self._running[subject_of(errand)]
        self._may_have_work = True
        if _is_store_failure(result):
            self._wake()

    def _draft(self) -> tuple[Team, Situation]:
        """Returns a pruned copy of the team to change, and what the rules need to know to change it."""
        deliveries = [errand for errand in self._running.values() if isinstance(errand, Delivery)]
        situation = Situation(
            self._members(),
            time.time(),
            _read_file,
            holders_on_their_way={request.id for request in self._starts.values()},
            mail_on_its_way={mail.key for delivery in deliveries for mail in delivery.mail},
            awaited_asks=self._awaited_asks(),
        )
        team = self._team.draft()
        upkeep.prune(team, situation)
        team.lead_rests = upkeep.lead_rests(team, situation.members)
        return team, situation

    async def _commit(self, team: Team) -> None:
        """Makes a draft the team once it is on disk, or refuses."""
        team.lead_rests = upkeep.lead_rests(team, self._members())
        if team == self._team:
            return
        try:
            await self._records.save(team)
        except Refusal:
            self._retry_at = min(self._retry_at, self.timer.awake + _STORE_RETRY)
            raise
        self._team = team
        self._may_have_work = True


async def _or_refusal(work: Awaitable[Result]) -> Result | Refusal:
    """Returns a job's result or its refusal. A crash in it is a refusal too, and spares the other jobs."""
    try:
        return await work
    except Refusal as refusal:
        return refusal
    except Exception:
        log.exception("A team's job crashed")
        return internal_error()


def _is_store_failure(result: object) -> bool:
    return isinstance(result, Refusal) and result.code is Code.STORE_FAILED


def _read_file(path: PurePath) -> str | None:
    with suppress(OSError):
        # Opening a named pipe would never return.
        if Path(path).is_file():
            return Path(path).read_text(encoding="utf-8-sig", errors="replace").strip() or None
    return None
