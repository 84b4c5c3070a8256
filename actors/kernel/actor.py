"""The loop that every actor runs: take a message, handle it, and catch up once the mailbox is empty.

An actor owns its state. Slow work runs as one of its `jobs`, which reports back through the mailbox. It lives
only while it has work, and after a crash its pool builds a new one from what is stored.
"""

import math
from abc import ABC, abstractmethod
from typing import Generic

import trio

from ...domain.errors import first_leaf
from ...domain.session.parts.run import Awake
from .jobs import Jobs
from .mailbox import Envelope, Mailbox, Message
from .timer import Timer


class Actor(ABC, Generic[Message]):
    # The message that it is given when its `alarm` is due.
    tick: Message
    nursery: trio.Nursery
    jobs: Jobs[Message]

    def __init__(self, mailbox: Mailbox[Message]) -> None:
        self.mailbox = mailbox
        self.timer = Timer()
        # It ends, whatever is left in its mailbox.
        self.is_leaving = False

    @abstractmethod
    async def handle(self, envelope: Envelope[Message]) -> None:
        """Deals with a message. A `Refusal` goes to the sender."""

    @abstractmethod
    def has_work(self) -> bool: ...

    @abstractmethod
    async def crashed(self, error: BaseException) -> None:
        """Sees that nobody is left waiting for it."""

    async def begin(self) -> None:
        """Is called before the first message."""

    async def catch_up(self) -> None:
        """Does what follows from the messages so far. So those that come together share one write."""

    def alarm(self) -> Awake:
        return math.inf

    def heeds(self, origin: object) -> bool:
        """False for a report from jobs that it has ended, or from those of an actor that crashed."""
        return origin in (None, self.jobs)

    async def run(self) -> None:
        try:
            async with trio.open_nursery() as self.nursery:
                self.jobs = Jobs(self.nursery, self.mailbox)
                await self.begin()
                await self._serve()
                self.nursery.cancel_scope.cancel()
        except Exception as error:
            # Any job that this starts is left to the next actor.
            async with trio.open_nursery() as self.nursery:
                self.jobs = Jobs(self.nursery, self.mailbox)
                await self.crashed(first_leaf(error))
                self.nursery.cancel_scope.cancel()
            raise

    async def _serve(self) -> None:
        # Alarms and waiting messages take turns, so that neither starves the other. A message goes first, as
        # what is stored may have been timed by another supervisor's clock.
        is_messages_turn = True
        while not self.is_leaving:
            if self.mailbox.is_empty:
                await self.catch_up()
            if self.mailbox.is_empty and not self.has_work():
                return
            tick = envelope = Envelope(self.tick)
            with self.timer.until(
                math.inf if is_messages_turn and not self.mailbox.is_empty else self.alarm()
            ):
                envelope = await self.mailbox.take()
            is_messages_turn = envelope is tick
            with envelope.refusing_on_error():
                if self.heeds(envelope.origin):
                    await self.handle(envelope)
                else:
                    envelope.answer()
