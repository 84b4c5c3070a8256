"""The tools `board_delegate`, `board_children` and `board_report`, as the supervisor carries them out."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cattrs
import trio
from attrs import define

from ...domain.codec import explain, strict_converter
from ...domain.errors import Code, Refusal
from ...domain.ids import derived_id
from ...domain.scheduling.delegation import (
    Assignment,
    Delegation,
    DelegationRequest,
    News,
    assignments,
    combined,
)
from ...domain.session import commands
from ...domain.session.news_and_mail import Progressed
from ...domain.session.parts.family import Lineage
from ...domain.session.record import Session
from ...domain.task import Launch, Task
from ...domain.text import one_line
from ...domain.worktree import Checkout
from ...pi.messages import Record, number, string
from ..dispatch.starter import Start, Starter
from ..hub import Hub
from ..roster.participants import Participant
from .courier import Courier

_converter = strict_converter()
# Seconds that a child's run may take, unless its parent says otherwise.
_DEFAULT_TIMEOUT = 600.0


@define(eq=False, slots=False)
class DelegationTools:
    """Each public method is one tool. It takes the model's arguments, and returns the tool's result."""

    _hub: Hub
    _starter: Starter
    _courier: Courier

    async def delegate(self, parent: Participant, arguments: Record, *, no_writers: str | None) -> News:
        """Starts children. `no_writers` is the reason why all must be readers, if there is one."""
        request = _request_from(arguments)
        listed = assignments(request, parent.depth)
        delegation_id = derived_id(parent.id, arguments.get("call"), len(parent.delegations))
        ids = tuple(derived_id(delegation_id, index) for index in range(len(listed)))
        lineage = Lineage(parent.id, delegation_id, request.concurrency, parent.depth + 1)
        vet, starts = partial(_vet_child, no_writers), []
        for index, assignment in enumerate(listed):
            after = ids[index - 1 : index] if request.chain else ()
            task = _task(parent, request, assignment, ids[index], after)
            task = await self._starter.agents.apply_to_child(task, parent.environment)
            task = replace(task, launch=replace(task.launch, model=task.launch.model or parent.model))
            starts.append(Start(task, lineage, parent.session, vet=vet))
        delegation = Delegation(delegation_id, ids, self._hub.directory.sessions)
        with self._courier.leaving_alone([delegation]):
            record = partial(parent.record_delegation, delegation_id, ids)
            # Once begun, the children are started, even if the call is cancelled meanwhile.
            with trio.CancelScope(shield=True):
                await self._starter.start(starts, parent.environment, before_storing=record)
                if parent.session and not parent.session.run:
                    await self._hub.router.stop_children(parent.id)
            if request.background:
                started = f"Started delegation {delegation_id} with children {', '.join(ids)}."
                return News(f"{started} A message will bring the results.", ())
            try:
                return await self._wait(parent, [delegation], math.inf, string(arguments.get("call")))
            except trio.Cancelled:
                if parent.cancels_children:
                    with trio.CancelScope(shield=True):
                        await self._stop([delegation])
                        await parent.record_returned_news("", delegation.results().tokens)
                raise

    async def manage(self, parent: Participant, arguments: Record) -> News:
        """Looks at, waits for, replies to or stops children that are under way."""
        call = string(arguments.get("call"))
        delegations = self._delegations(parent, string(arguments.get("id")))
        if not delegations:
            return News("You have delegated nothing.", ())
        match arguments.get("action"):
            case "status":
                return combined([delegation.results(brief=True) for delegation in delegations])
            case "wait":
                pending = [
                    delegation
                    for delegation in delegations
                    if not delegation.over or delegation.news(parent.delivered_news)
                ]
                with self._courier.leaving_alone(delegations):
                    seconds = number(arguments.get("timeout")) or math.inf
                    return await self._wait(parent, pending or delegations, seconds, call)
            case "reply":
                key = derived_id(parent.id, call, arguments.get("text"))
                return await self._reply(delegations, string(arguments.get("text")), key)
            case "stop":
                with self._courier.leaving_alone(delegations):
                    await self._stop(delegations)
                    return await _return_news(
                        parent, call, [delegation.results() for delegation in delegations]
                    )
        return await _return_news(parent, call, [delegation.results() for delegation in delegations])

    async def report(self, child: Session, arguments: Record) -> News:
        """Puts a child's progress on its row, or sends its parent a message."""
        if progress := one_line(string(arguments.get("progress"))):
            await self._hub.router.ask(child.id, Progressed(progress))
        text = string(arguments.get("notify"))
        if text and child.family.lineage:
            parent = self._hub.participants.get(child.family.lineage.parent)
            if parent is None:
                raise Refusal("Your parent is not there. Put it in your result instead.", Code.NOT_FOUND)
            token = derived_id(child.id, arguments.get("call"), text)
            await parent.deliver(News(f"Child {child.id} ({child.name}) says: {text}", (token,)))
        return News("Noted.", ())

    def _delegations(self, parent: Participant, wanted: str) -> list[Delegation]:
        """Returns all of a parent's delegations, or the one delegation or child with that id."""
        delegations = self._courier.delegations_of(parent)
        if not wanted:
            return delegations
        for delegation in delegations:
            if wanted == delegation.id:
                return [delegation]
            if wanted in delegation.members:
                return [Delegation(delegation.id, [wanted], self._hub.directory.sessions)]
        raise Refusal(
            f"You have no delegation or child “{one_line(wanted, 40)}”. The status action lists them.",
            Code.NOT_FOUND,
        )

    async def _stop(self, delegations: Sequence[Delegation]) -> None:
        for delegation in delegations:
            # From the end, or stopping one could start the next.
            for child_id in reversed(delegation.members):
                await self._hub.router.stop_child(child_id)

    async def _reply(self, delegations: Sequence[Delegation], text: str, key: str) -> News:
        sessions = self._hub.directory.sessions
        children = [
            sessions[each] for delegation in delegations for each in delegation.members if each in sessions
        ]
        children = [child for child in children if child.open_dialog] or children
        if len(children) != 1:
            raise Refusal("Say which child the reply is for, by its id.", Code.INVALID)
        child = children[0]
        # Only its own question: another extension's dialog is for a person.
        asking = child.open_dialog and child.open_dialog.kind == "ask" and child.launch.intercom
        await self._hub.router.ask(
            child.id, commands.Answer(key, text) if asking else commands.Send(key, text)
        )
        return News(f"Sent to {child.id}. Wait for it to get its result.", ())

    async def _wait(
        self, parent: Participant, delegations: Sequence[Delegation], seconds: float, call: str
    ) -> News:
        def questions() -> list[News]:
            return [
                each for delegation in delegations for each in delegation.questions(parent.delivered_news)
            ]

        async with parent.waiting():
            with trio.move_on_after(seconds):
                await self._hub.directory.changed.until(
                    lambda: questions() or all(delegation.over for delegation in delegations)
                )
        found = questions() or [delegation.results(brief=not delegation.over) for delegation in delegations]
        return await _return_news(parent, call, found)


async def _return_news(parent: Participant, call: str, found: Sequence[News]) -> News:
    news = combined(found)
    await parent.record_returned_news(call, news.tokens)
    return news


def _request_from(arguments: Record) -> DelegationRequest:
    try:
        return _converter.structure(
            {key: value for key, value in arguments.items() if value is not None}, DelegationRequest
        )
    except cattrs.BaseValidationError as error:
        raise Refusal(f"These arguments are wrong: {explain(error)}.", Code.MALFORMED) from None


def _vet_child(no_writers: str | None, child: Session, checkout: Checkout | None) -> None:
    if child.writer and no_writers:
        raise Refusal(f"Delegate only read-only tasks for now. {no_writers}", Code.NOT_ALLOWED)
    if child.writer and checkout and checkout.head is None:
        raise Refusal(
            "The repository has no commit, so a writing child can't be isolated. Commit first.",
            Code.WRONG_STATE,
        )


def _task(
    parent: Participant,
    request: DelegationRequest,
    assignment: Assignment,
    task_id: str,
    after: tuple[str, ...],
) -> Task:
    launch = Launch(
        assignment.model,
        assignment.thinking,
        assignment.tools or None,
        timeout=_DEFAULT_TIMEOUT if assignment.timeout is None else assignment.timeout,
        stall=assignment.stall,
        agent=assignment.agent,
        delegate=bool(assignment.delegate),
        intercom=request.intercom,
    )
    # Unlike Path.expanduser, this leaves an unknown ~user to be refused as any missing folder is.
    cwd = str(Path(parent.cwd, os.path.expanduser(assignment.cwd or "")))  # noqa: PTH111
    trust = bool(parent.session and parent.session.work.approved)
    return Task(
        task_id, assignment.task, cwd, launch=launch, trust=trust, after=after, inherit=assignment.cwd is None
    )
