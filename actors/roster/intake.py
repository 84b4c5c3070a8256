"""Puts several new sessions on the board in one write, so that even a crash leaves all of them or none.

A single session is stored by its own actor. These have none until their turn to run comes, so their first
transitions are made here. Those only queue a run, and have no effect to carry out.
"""

import time
from collections.abc import Sequence

import trio

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...domain.session.lifecycle import Input, transition
from ...domain.session.record import Session
from ...domain.session.step import Context
from ..environments import SessionEnvironments, runtime_not_writable
from ..live_settings import LiveSettings
from ..persister import Persister
from .admission import Admitter
from .directory import Directory

# The queue goes by the time at which a run was accepted, so each is dated this many seconds after the last.
_SPACING = 1e-6


class Intake:
    def __init__(
        self,
        directory: Directory,
        persister: Persister,
        admission: Admitter,
        environments: SessionEnvironments,
        settings: LiveSettings,
    ) -> None:
        self._directory = directory
        self._persister = persister
        self._admission = admission
        self._environments = environments
        self._settings = settings

    async def enrol_all(self, newcomers: Sequence[tuple[Session, Input]], environment: Environment) -> None:
        """Stores the sessions with their first messages, queued in this order. A refusal leaves nothing."""
        now, sessions = time.time(), []
        for index, (session, first) in enumerate(newcomers):
            sessions.append(self._after(session, first, now + index * _SPACING))
        # One look at the queue tells all who must wait. Each would otherwise wake to look for itself.
        verdicts = self._admission.verdicts_with(sessions)
        for index, session in enumerate(sessions):
            verdict = verdicts[session.id]
            if verdict.waiting_for and not (verdict.route and verdict.route.limits):
                sessions[index] = self._after(session, verdict, now)
        with trio.CancelScope(shield=True):
            await self._store(sessions, environment)
        for session in sessions:
            self._directory.track(session)
            self._directory.publish(session)

    def _after(self, session: Session, message: Input, now: float) -> Session:
        context = Context(now, trio.current_time(), self._settings.current)
        changed, effects = transition(session, message, context)
        assert not effects, effects
        return changed

    async def _store(self, sessions: list[Session], environment: Environment) -> None:
        self._environments.ports.provide_new(sessions)
        try:
            for session in sessions:
                self._environments.keep(session.id, environment)
                # A thousand of these would hold up everyone else.
                await trio.lowlevel.checkpoint()
            await self._persister.commit({session.id: session for session in sessions}, {})
        except (OSError, Refusal) as error:
            for session in sessions:
                self._environments.forget(session.id)
                self._environments.ports.on_change(session.id, None)
            if isinstance(error, Refusal):
                raise
            raise runtime_not_writable(error) from None
