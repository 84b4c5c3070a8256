"""Puts new sessions on the board in one write, so that even a crash leaves all of them or none.

A single session is stored by its own actor, which goes straight on to start it. Several have no actors until
their turns come, so their first transitions are made here. Those only queue a run, and have no effects.
"""

import time
from collections.abc import Sequence

import trio
from attrs import define

from ...domain.environment import Environment
from ...domain.session.inputs import Input
from ...domain.session.lifecycle import apply_input
from ...domain.session.record import Session
from ...domain.session.transition import Context
from ..environments import runtime_not_writable
from ..hub import Hub

# The queue goes by the time at which a run was accepted, so each is dated this many seconds after the last.
_SPACING = 1e-6


@define(eq=False, slots=False)
class Intake:
    _hub: Hub

    async def enrol(self, newcomers: Sequence[tuple[Session, Input]], environment: Environment) -> None:
        """Stores the sessions with their first messages, queued in this order. A refusal leaves nothing."""
        hub = self._hub
        try:
            for session, _ in newcomers:
                hub.environments.keep(session.id, environment)
                # A thousand of these would hold up everyone else.
                await trio.lowlevel.checkpoint()
            await (hub.router.enrol(*newcomers[0]) if len(newcomers) == 1 else self._enrol_several(newcomers))
        except OSError as error:
            raise runtime_not_writable(error) from None
        finally:
            for session, _ in newcomers:
                if session.id not in hub.directory.sessions:
                    hub.environments.forget(session.id)
                    hub.environments.ports.on_change(session.id, None)

    async def _enrol_several(self, newcomers: Sequence[tuple[Session, Input]]) -> None:
        now, sessions = time.time(), []
        for index, (session, first) in enumerate(newcomers):
            sessions.append(self._after(session, first, now + index * _SPACING))
        # One look at the queue tells all who must wait. Each would otherwise wake to look for itself.
        verdicts = self._hub.admission.verdicts_with(sessions)
        for index, session in enumerate(sessions):
            verdict = verdicts[session.id]
            if verdict.wait and not (verdict.route and verdict.route.limits):
                sessions[index] = self._after(session, verdict, now)
        self._hub.environments.ports.provide_new(sessions)
        await self._hub.persister.commit({session.id: session for session in sessions}, {})
        for session in sessions:
            self._hub.directory.track(session)
            self._hub.directory.publish(session)

    def _after(self, session: Session, message: Input, now: float) -> Session:
        context = Context(now, trio.current_time(), self._hub.settings.current)
        changed, effects = apply_input(session, message, context)
        assert not effects, effects
        return changed
