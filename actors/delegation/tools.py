"""The delegation tools, and the courier that brings parents their news."""

import math
import os
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import cattrs
import trio

from ...domain.codec import explain, strict_converter
from ...domain.errors import Refusal
from ...domain.scheduling.delegation import Assignment, Batch, News, Order, assignments, combined, derived_id
from ...domain.scheduling.tasks import Task
from ...domain.session import commands, events
from ...domain.session.parts.family import Lineage
from ...domain.session.parts.launch import Launch
from ...domain.text import one_line
from ...pi.messages import Record, number, string
from ..dispatch.dispatcher import Dispatcher
from ..roster.participants import Member, RowMember
from ..roster.registry import Roster

_converter = strict_converter()
_DEFAULT_TIMEOUT = 600.0


async def stop_children(roster: Roster, parent_id: str) -> None:
    """And theirs."""
    async with trio.open_nursery() as nursery:
        for child in list(roster.children_of.get(parent_id, ())):
            nursery.start_soon(_stop, roster, child)


async def _stop(roster: Roster, child_id: str) -> None:
    if child := roster.sessions.get(child_id):
        # One that has finished keeps its state, and loses only its processes.
        await roster.ask(child, commands.Stop() if child.run else events.Sweep())
        await stop_children(roster, child_id)


class Children:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        # Batches that a tool call is waiting on. It brings their news itself.
        self._attended: Counter[str] = Counter()

    async def run_courier(self) -> None:
        roster = self._roster
        while True:
            stirred = roster.stirred
            parents: list[Member] = [
                RowMember(roster, each) for each in roster.parents if each in roster.sessions
            ]
            for parent in (*parents, *roster.guests):
                batches = [batch for batch in self._batches(parent) if not self._attended[batch.id]]
                if news := [each for batch in batches for each in batch.news(parent.told)]:
                    with suppress(Refusal):
                        await parent.tell(combined(news))
            await stirred.wait()

    def _batches(self, parent: Member, wanted: str = "") -> list[Batch]:
        batches = [Batch(key, members, self._roster.sessions) for key, members in parent.batches.items()]
        if not wanted:
            return batches
        for batch in batches:
            if wanted == batch.id or wanted in batch.members:
                return [batch if wanted == batch.id else Batch(batch.id, [wanted], self._roster.sessions)]
        raise Refusal(
            f"You have no delegation or child “{one_line(wanted, 40)}”. The status action lists them."
        )

    async def delegate(self, parent: Member, arguments: Record, *, no_writers: str | None) -> News:
        try:
            order = _converter.structure(
                {key: value for key, value in arguments.items() if value is not None}, Order
            )
        except cattrs.BaseValidationError as error:
            raise Refusal(f"These arguments are wrong: {explain(error)}.") from None
        listed = assignments(order, parent.depth)
        batch_id = derived_id(parent.id, arguments.get("call"), len(parent.batches))
        ids = tuple(derived_id(batch_id, index) for index in range(len(listed)))
        lineage = Lineage(parent.id, batch_id, order.concurrency, parent.depth + 1)
        tasks = [
            self._task(parent, order, each, ids[index], ids[index - 1 : index] if order.chain else ())
            for index, each in enumerate(listed)
        ]
        batch, dispatcher = (
            Batch(batch_id, ids, self._roster.sessions),
            Dispatcher(self._roster, parent.environment),
        )
        # All are vetted before any starts.
        tasks = [await dispatcher.vet_child(task, parent.model, parent.session, no_writers) for task in tasks]
        async with self._attending([batch]):
            # Once begun, every child is started, even if the call is cancelled meanwhile.
            with trio.CancelScope(shield=True):
                await parent.delegated(batch_id, ids)
                for task in tasks:
                    await dispatcher.dispatch(task, lineage, parent.session)
                if parent.session and not parent.session.run:
                    await stop_children(self._roster, parent.id)
            if order.background:
                return News(
                    f"Started delegation {batch_id} with children {', '.join(ids)}. "
                    "A message will bring the results.",
                    (),
                )
            try:
                return await self._wait(parent, [batch], math.inf, string(arguments.get("call")))
            except trio.Cancelled:
                if parent.cancels_children:
                    with trio.CancelScope(shield=True):
                        await self._stop([batch])
                        await parent.handed("", batch.results().tokens)
                raise

    def _task(
        self, parent: Member, order: Order, each: Assignment, task_id: str, after: tuple[str, ...]
    ) -> Task:
        launch = Launch(
            each.model,
            each.thinking,
            each.tools or None,
            timeout=_DEFAULT_TIMEOUT if each.timeout is None else each.timeout,
            stall=each.stall,
            agent=each.agent,
            delegate=bool(each.delegate),
            intercom=order.intercom,
        )
        # Unlike Path.expanduser, this leaves an unknown ~user to be refused as any missing folder is.
        cwd = str(Path(parent.cwd, os.path.expanduser(each.cwd or "")))  # noqa: PTH111
        return Task(task_id, each.task, cwd, launch=launch, after=after, inherit=each.cwd is None)

    async def manage(self, parent: Member, arguments: Record) -> News:
        wanted, call = string(arguments.get("id")), string(arguments.get("call"))
        batches = self._batches(parent, wanted)
        if not batches:
            return News("You have delegated nothing.", ())
        match arguments.get("action"):
            case "status":
                return combined([batch.results(brief=True) for batch in batches])
            case "wait":
                pending = [batch for batch in batches if not batch.over or batch.news(parent.told)]
                async with self._attending(batches):
                    return await self._wait(
                        parent, pending or batches, number(arguments.get("timeout")) or math.inf, call
                    )
            case "reply":
                return await self._reply(
                    batches, string(arguments.get("text")), derived_id(parent.id, call, arguments.get("text"))
                )
            case "stop":
                async with self._attending(batches):
                    await self._stop(batches)
                    return await self._hand(parent, call, [batch.results() for batch in batches])
        return await self._hand(parent, call, [batch.results() for batch in batches])

    async def report(self, child: RowMember, arguments: Record) -> News:
        roster, session = self._roster, child.session
        if progress := one_line(string(arguments.get("progress"))):
            await roster.ask(session, events.Progressed(progress))
        if (text := string(arguments.get("notify"))) and session.family.lineage:
            parent = roster.member(session.family.lineage.parent)
            if parent is None:
                raise Refusal("Your parent is not there. Put it in your result instead.")
            token = derived_id(session.id, arguments.get("call"), text)
            await parent.tell(News(f"Child {session.id} ({session.name}) says: {text}", (token,)))
        return News("Noted.", ())

    async def _stop(self, batches: Sequence[Batch]) -> None:
        for child_id in (each for batch in batches for each in reversed(batch.members)):
            await _stop(self._roster, child_id)

    async def _reply(self, batches: Sequence[Batch], text: str, key: str) -> News:
        children = list(
            filter(None, (self._roster.sessions.get(each) for batch in batches for each in batch.members))
        )
        children = (
            [child for child in children if child.open_dialog] or children if len(children) > 1 else children
        )
        if len(children) != 1:
            raise Refusal("Say which child the reply is for, by its id.")
        child = children[0]
        # Only its own question: another extension's dialog is for a person.
        asking = child.open_dialog and child.open_dialog.kind == "ask" and child.launch.intercom
        await self._roster.ask(child, commands.Answer(key, text) if asking else commands.Send(key, text))
        return News(f"Sent to {child.id}. Wait for it to get its result.", ())

    async def _wait(self, parent: Member, batches: Sequence[Batch], seconds: float, call: str) -> News:
        def questions() -> list[News]:
            return [each for batch in batches for each in batch.questions(parent.told)]

        async with parent.waiting():
            with trio.move_on_after(seconds):
                await self._roster.until(lambda: questions() or all(batch.over for batch in batches))
        found = questions() or [batch.results(brief=not batch.over) for batch in batches]
        return await self._hand(parent, call, found)

    async def _hand(self, parent: Member, call: str, found: Sequence[News]) -> News:
        news = combined(found)
        await parent.handed(call, news.tokens)
        return news

    @asynccontextmanager
    async def _attending(self, batches: Sequence[Batch]) -> AsyncIterator[None]:
        self._attended.update(batch.id for batch in batches)
        try:
            yield
        finally:
            self._attended -= Counter(batch.id for batch in batches)
            self._roster.stir()
