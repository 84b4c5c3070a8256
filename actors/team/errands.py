"""The slow things that a team's actor has done for it: dispatching, diffs, and asking sessions' actors.

Each errand runs as a job. It may be run again after a crash, and then has no second effect.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Literal, assert_never

from attrs import define, frozen

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.scheduling.delegation import News
from ...domain.session import commands
from ...domain.session.model_choice import chosen_model
from ...domain.session.news_and_mail import MailWithdrawn
from ...domain.session.parts.family import Lineage
from ...domain.session.record import Session
from ...domain.task import Launch, Task
from ...domain.team.deliveries import Delivery
from ...domain.team.phases import ReadDiff, StartReviewer
from ...domain.team.record import Card, Mail
from ...domain.text import one_line
from ...protocol.teams import StartCard
from ..dispatch.starter import Start, Starter
from ..hub import Hub
from . import prompts

# Returns the diff of a session's work, or refuses.
Diff = Callable[[Session, Environment], Awaitable[str]]


@frozen
class Dismissal:
    """Stops a reviewer that is no longer needed, or marks it as done."""

    reviewer: str
    how: Literal["stop", "done"]


# What an actor starts of its own accord. A holder is dispatched only on request.
Errand = ReadDiff | StartReviewer | Delivery | Dismissal


def subject_of(errand: Errand) -> int | str:
    """Returns the card's number or the session's id that an errand is about. Each has one at a time."""
    if isinstance(errand, ReadDiff | StartReviewer):
        return errand.submission.card
    return errand.to if isinstance(errand, Delivery) else errand.reviewer


@define(eq=False, slots=False)
class ErrandRunner:
    _hub: Hub
    _starter: Starter
    _diff: Diff

    async def dispatch_holder(self, card: Card, request: StartCard, environment: Environment) -> None:
        task = Task(
            request.id,
            prompts.for_new_holder(card),
            request.cwd,
            one_line(f"#{card.number} {card.title}"),
            launch=Launch(request.model, request.thinking, delegate=True, team=True),
            worktree=True,
            trust=request.trust,
        )
        await self._starter.start([Start(task)], environment)

    async def run(self, errand: Errand) -> str | None:
        """Carries out an errand, or refuses. Only `ReadDiff` has a result."""
        match errand:
            case ReadDiff(holder=holder):
                return await self._diff(holder, self._hub.participants.of(holder).environment)
            case StartReviewer():
                await self._dispatch_reviewer(errand)
            case Delivery():
                await self._deliver(errand)
            case Dismissal(reviewer, how):
                await self._hub.router.ask(
                    reviewer, commands.Stop() if how == "stop" else commands.MarkDone()
                )
            case _:
                assert_never(errand)
        return None

    async def _dispatch_reviewer(self, errand: StartReviewer) -> None:
        holder = errand.holder
        task = Task(
            errand.submission.reviewer,
            prompts.for_reviewer(errand.card, holder, errand.diff),
            holder.work.cwd,
            f"Review of #{errand.card.number}",
            launch=Launch(chosen_model(holder), agent="review", read_only=True),
        )
        await self._starter.start(
            [Start(task, Lineage(holder.id))], self._hub.participants.of(holder).environment
        )

    async def _deliver(self, delivery: Delivery) -> None:
        if (member := self._hub.participants.get(delivery.to)) is None:
            return
        if delivery.briefing:
            await self._hub.router.ask(member.id, delivery.briefing)
            # The later steps of a chain wait while this session waits for a signature.
            self._hub.directory.announce()
        for key in delivery.withdrawn:
            await self._hub.router.ask(member.id, MailWithdrawn(key))
        for letter in delivery.letters:
            with _unless_declined():
                await member.deliver(News(letter.text, (letter.key,)), urgent=True)
        for question in delivery.questions:
            with _unless_declined():
                await member.deliver_mail(question, self._with_sender(question), listening=True)
        for mail in delivery.mail:
            with _unless_declined():
                await member.deliver_mail(mail, self._with_sender(mail), listening=delivery.listening)

    def _with_sender(self, mail: Mail) -> str:
        sender = self._hub.participants.get(mail.sender)
        name = f"{sender.id} ({sender.name})" if sender else mail.sender
        return f"Mail from {name}:\n{mail.text}"


@contextmanager
def _unless_declined() -> Iterator[None]:
    """Passes over what a member does not take just now. It stays due, and the member may take the next."""
    try:
        yield
    except Refusal as refusal:
        if refusal.code is Code.STORE_FAILED:
            raise
