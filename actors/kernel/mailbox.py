"""The bounded mailbox that every actor reads, and the pool that starts actors on demand.

When a mailbox is full, `put` and `ask` wait for room, which slows the sender down. `offer` gives up
instead: it is for a message that only tells the actor to look again, as it will after any other.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, TypeVar

import trio
from attrs import Factory, define

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from .supervision import Branch

CAPACITY = 64

Message = TypeVar("Message")


@define(eq=False)
class Envelope(Generic[Message]):
    """A message, with a place for its answer."""

    message: Message
    # The environment of the client that it comes from, if it does.
    sender: Environment | None = None
    # The worker or the jobs that reported it. Once those have been ended, the message is stale.
    origin: object = None
    _answered: trio.Event = Factory(trio.Event)
    _answer: Any = None

    @property
    def is_answered(self) -> bool:
        return self._answered.is_set()

    def answer(self, answer: object = None) -> None:
        """Gives the sender a result, or a `Refusal` to raise. Only the first answer counts."""
        if not self._answered.is_set():
            self._answer = answer
            self._answered.set()

    @contextmanager
    def refusing_on_error(self) -> Iterator[None]:
        """Passes a refusal on to the sender. After a crash the sender is refused too, and never hangs."""
        try:
            yield
        except Refusal as refusal:
            self.answer(refusal)
        except Exception:
            self.answer(internal_error())
            raise

    async def result(self) -> Any:
        await self._answered.wait()
        if isinstance(self._answer, Refusal):
            raise self._answer
        return self._answer


def internal_error() -> Refusal:
    return Refusal("Internal error. The traceback is in supervisor.log, in the board's store.", Code.INTERNAL)


class Mailbox(Generic[Message]):
    def __init__(self) -> None:
        self._in, self._out = trio.open_memory_channel[Envelope[Message]](CAPACITY)

    @property
    def is_empty(self) -> bool:
        return not self._out.statistics().current_buffer_used

    def offer(self, envelope: Envelope[Message]) -> bool:
        """Adds the envelope if there is room, and returns whether there was."""
        try:
            self._in.send_nowait(envelope)
        except trio.WouldBlock:
            return False
        return True

    async def put(self, envelope: Envelope[Message]) -> None:
        # Without a checkpoint where possible: a new actor would find nothing to do and leave, and a later
        # message could overtake this one.
        if not self.offer(envelope):
            await self._in.send(envelope)

    async def take(self) -> Envelope[Message]:
        return await self._out.receive()


class ActorPool(Generic[Message]):
    """Keeps one actor for each key. Its first message starts it, and it ends when it has nothing to do.

    `serve` is the actor. After a crash its branch runs it again, with the same mailbox.
    """

    def __init__(self, branch: Branch, serve: Callable[[str, Mailbox[Message]], Awaitable[None]]) -> None:
        self._branch = branch
        self._serve = serve
        self._mailboxes: dict[str, Mailbox[Message]] = {}

    def __contains__(self, key: str) -> bool:
        """True while there is an actor for the key."""
        return key in self._mailboxes

    async def ask(self, key: str, message: Message, sender: Environment | None = None) -> Any:
        """Returns the actor's answer, or raises its refusal."""
        envelope = Envelope(message, sender)
        await self._mailbox(key).put(envelope)
        return await envelope.result()

    async def tell(self, key: str, message: Message) -> None:
        """Returns once the message is in the mailbox."""
        await self._mailbox(key).put(Envelope(message))

    def tell_soon(self, key: str, message: Message) -> None:
        """Puts the message in the mailbox now, or else as soon as there is room."""
        if not self._mailbox(key).offer(Envelope(message)):
            self._branch.start(partial(self.tell, key, message), key)

    def nudge(self, key: str, message: Message) -> None:
        """Puts the message in the mailbox, or drops it if that is full."""
        self._mailbox(key).offer(Envelope(message))

    def _mailbox(self, key: str) -> Mailbox[Message]:
        if key not in self._mailboxes:
            self._mailboxes[key] = Mailbox()
            self._branch.start(partial(self._run, key), key)
        return self._mailboxes[key]

    async def _run(self, key: str) -> None:
        mailbox = self._mailboxes[key]
        await self._serve(key, mailbox)
        # A message may have come while the actor was leaving.
        while not mailbox.is_empty:
            await self._serve(key, mailbox)
        del self._mailboxes[key]
