"""Keeps at most one spare worktree for each client, and hands it to the task that it was made for.

A spare is an operation in its repository's journal, from before its folder exists until it is gone or a row
has it. So the next supervisor removes what a killed one has left.
"""

import os
from collections.abc import Callable

from attrs import Factory, define, evolve

from ...domain.environment import Environment
from ...domain.repository.making import Making, Spare
from ...domain.repository.operations import OperationStep
from ...domain.session.record import Session
from ...protocol.request import new_id
from ...workspace.removing import removal
from ..hub import Hub
from ..kernel.locks import KeyedLock
from ..kernel.mailbox import ActorPool
from .actor import Interrupt, Message, Submit, SubmitTogether
from .journal import Journal
from .spare_steps import SpareSteps

_BEING_MADE = (OperationStep.REGISTER, OperationStep.CHECK_OUT)


@define(eq=False, slots=False)
class SpareWorktrees:
    _hub: Hub
    _actors: ActorPool[Message]
    _journal: Journal
    _steps: SpareSteps
    # Each client's spare, with its repository.
    _owned: dict[object, tuple[str, Spare]] = Factory(dict)
    # A session's lock is held from deciding on a spare for it until that is in the journal.
    _locks: KeyedLock = Factory(KeyedLock)

    async def offer(
        self, owner: object, planned: Session, environment: Environment, *, wanted: Callable[[], bool]
    ) -> bool:
        """Has a spare made for a session that has no row yet, unless the owner has one that will do.

        Returns True once it is filled, and False if it can't be or is no longer `wanted`.
        """
        project, spare = planned.work.project, _spare_for(planned)
        # So that the offers which this one overrules stop waiting.
        self._hub.directory.changed.announce()
        async with self._locks[planned.id]:
            if not wanted():
                return False
            _, held = self._owned.get(owner, (None, None))
            if held and _serves_as(held, spare) and not self._is_given_up(held):
                spare = held
                self._steps.renew(spare)
            else:
                self.dismiss(owner)
                # Two repositories of the same name would give it the same folder.
                await self._hub.directory.changed.until(
                    lambda: not (self._in_the_way(planned.id) and wanted())
                )
                if not wanted() or planned.id in self._hub.directory.sessions:
                    return False
                self._owned[owner] = project, spare
                await self._actors.ask(project, SubmitTogether((Submit(spare),)), environment)
        await self._hub.directory.changed.until(
            lambda: not (self._step_of(spare) in _BEING_MADE and wanted())
        )
        return self._step_of(spare) is OperationStep.WAIT_FOR_TASK

    def dismiss(self, owner: object) -> None:
        """Has an owner's spare removed, unless its task has been started. It does not wait."""
        if owner in self._owned:
            project, spare = self._owned.pop(owner)
            if not self._steps.is_taken(spare):
                self._actors.tell_soon(project, Interrupt(spare.id, "its task was abandoned"))

    async def dismiss_all(self) -> None:
        """Returns once there is no spare left."""
        for owner in list(self._owned):
            self.dismiss(owner)
        await self._hub.directory.changed.until(lambda: not self._stored())

    async def until_gone(self, session_id: str) -> None:
        """Waits until no spare for this session is left that would end its processes on the way out."""
        await self._hub.directory.changed.until(lambda: not self._in_the_way(session_id))

    async def hand_over(self, session: Session) -> None:
        """Returns once a session's folder is its own: either a spare is finished there, or none is there."""
        await self._hub.spares.keep_for_row(session.id)
        async with self._locks[session.id]:
            await self.until_gone(session.id)

    def delete_unfit(self, session: Session, made: Making) -> None:
        """Has the spare deleted that a making set aside, if it did. It does not wait."""
        if removal.aside_folder(made.worktree, made.unfit_spare_id).exists():
            spare = evolve(_spare_for(session), id=made.unfit_spare_id, step=OperationStep.DELETE)
            self._actors.tell_soon(session.work.project, Submit(spare))

    def _in_the_way(self, session_id: str) -> bool:
        def is_harmless(spare: Spare) -> bool:
            is_waiting = spare.step is OperationStep.WAIT_FOR_TASK
            return spare.step is OperationStep.DELETE or (is_waiting and self._steps.is_taken(spare))

        return not all(is_harmless(spare) for spare in self._stored() if spare.session == session_id)

    def _is_given_up(self, spare: Spare) -> bool:
        return self._step_of(spare) not in (*_BEING_MADE, OperationStep.WAIT_FOR_TASK)

    def _step_of(self, spare: Spare) -> OperationStep | None:
        return next((each.step for each in self._stored() if each.id == spare.id), None)

    def _stored(self) -> list[Spare]:
        operations = (each for stored in self._journal.by_project.values() for each in stored)
        return [each for each in operations if isinstance(each, Spare)]


def _spare_for(planned: Session) -> Spare:
    worktree = planned.work.worktree
    assert worktree
    return Spare(
        id=new_id(),
        session=planned.id,
        worktree=worktree,
        subfolder=os.path.relpath(planned.work.cwd, worktree.path),
        session_file=planned.conversation.file,
    )


def _serves_as(held: Spare, wanted: Spare) -> bool:
    """True if the spare will do. Its commit and branch may differ, as those catch up at the start."""

    def purpose(spare: Spare) -> tuple[object, ...]:
        return spare.worktree.path, spare.worktree.source, spare.subfolder

    return purpose(held) == purpose(wanted)
