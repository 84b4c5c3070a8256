"""The slow things that a team's actor has done for it: dispatching, and asking sessions' actors.

Each errand runs as a job. It may be run again after a crash, and then has no second effect.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from attrs import define

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.scheduling.delegation import News
from ...domain.session.news_and_mail import MailWithdrawn
from ...domain.session.review_gate import ReviewAsked
from ...domain.task import Launch, Task
from ...domain.team.deliveries import Delivery
from ...domain.team.phases import ReviewDue
from ...domain.team.record import Card, Mail
from ...domain.text import one_line
from ...protocol.teams import StartCard
from ..dispatch.starter import Start, Starter
from ..hub import Hub
from . import prompts

# What an actor starts of its own accord. A holder is dispatched only on request.
Errand = Delivery | ReviewDue


def subject_of(errand: Errand) -> str:
    """Returns the id of the member that an errand is about. Each has one at a time."""
    return errand.to if isinstance(errand, Delivery) else errand.holder


@define(eq=False, slots=False)
class ErrandRunner:
    _hub: Hub
    _starter: Starter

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

    async def run(self, errand: Errand) -> None:
        """Carries out an errand, or refuses."""
        if isinstance(errand, Delivery):
            await self._deliver(errand)
        else:
            await self._hub.router.ask(errand.holder, ReviewAsked(errand.key))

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
