"""Decides which model each queued run may use while providers refuse some.

Nothing is kept for a provider as such. A limit *stands* while some run has a record of it and its model has
answered no later request. Runs then take their first fallback that is free, or are held. When the limit's
time has come, one of them is let through as a probe; its answer ends the limit for all, and its refusal sets
the next time. They take turns at that, so that one whose own request is at fault holds up nobody for long.
"""

from collections.abc import Collection, Iterable, Sequence

from ..session.model_choice import chosen_model, model_in_use
from ..session.parts.models import Limit, ModelRoute
from ..session.parts.run import Wait
from ..session.providers import Providers
from ..session.record import Session
from ..session.state import State
from ..text import clock_time, error_gist


def standing_limits(limits: Iterable[Limit], providers: Providers) -> dict[str, Limit]:
    """Returns the latest of these limits for each model, unless that model has answered since."""
    in_order = sorted(limits, key=lambda limit: limit.met_at)
    return {limit.model: limit for limit in in_order if limit.met_at >= providers.answered_at(limit.model)}


class RouteFinder:
    """Finds the routes at one moment."""

    def __init__(
        self, active: Collection[Session], providers: Providers, fallbacks: Sequence[str], now: float
    ) -> None:
        self._providers = providers
        self._fallbacks = fallbacks
        self._now = now
        runs = [(session, session.run) for session in active if session.run and session.run.provider.limits]
        self._standing = standing_limits((each for _, run in runs for each in run.provider.limits), providers)
        being_probed = {
            model_in_use(session)
            for session, run in runs
            if run.provider.is_probing and session.state is State.WORKING
        }
        # The models whose time has come, and that nobody is trying yet.
        self.due = {model for model, limit in self._standing.items() if limit.retry_at <= now} - being_probed
        self._probes: dict[str, str] = {}

    def choose_probes(self, able_to_start: Iterable[Session]) -> None:
        """Gives each model that is due to the run that has gone longest without trying."""
        for session in sorted(able_to_start, key=_last_refused_at):
            for model in self._models_of(session):
                if model in self.due and model not in self._probes:
                    self._probes[model] = session.id
                    break
                if self._limit_on(session, model) is None:
                    break

    def route(self, session: Session) -> ModelRoute | None:
        """Returns None for a run that needs no model, or whose model is not known before its Pi starts."""
        assert session.run
        limits: list[Limit] = []
        for model in self._models_of(session):
            limit = self._limit_on(session, model)
            if limit is None:
                return ModelRoute(model, tuple(limits))
            limits.append(limit)
            if session.run.provider.is_due_now or self._probes.get(model) == session.id:
                return ModelRoute(model, tuple(limits), is_probe=True)
        return ModelRoute(None, tuple(limits)) if limits else None

    def lacks_probe(self, route: ModelRoute) -> bool:
        """True if one of the route's models is due to be tried, and no run is able to try it."""
        return any(limit.model in self.due and limit.model not in self._probes for limit in route.limits)

    def wait_for(self, route: ModelRoute) -> Wait:
        """Returns what a run that is held waits for."""
        limit = min(route.limits, key=lambda limit: limit.retry_at)
        if limit.retry_at > self._now:
            when = f" until {clock_time(limit.retry_at, self._now)}"
        else:
            when = ", which is due to be tried again"
        text = f"Waiting for {limit.model}{when}: {error_gist(limit.reason)}"
        return Wait("provider", text, limit.model, limit.retry_at)

    def _models_of(self, session: Session) -> list[str]:
        assert session.run
        chosen, conversation = chosen_model(session), session.conversation
        # A Pi that waits for an answer is in the middle of a step, and is let finish that.
        if chosen is None or not (conversation.outbox or session.background.waking) or conversation.dialogs:
            return []
        # An attempt is there to show what its own model makes of the task.
        if session.attempts and not session.history.runs:
            return [chosen]
        unusable = (chosen, *session.run.provider.unusable)
        return [chosen, *(model for model in self._fallbacks if model not in unusable)]

    def _limit_on(self, session: Session, model: str) -> Limit | None:
        """Returns the limit that keeps a run from a model, if one does.

        Others getting through does not end the wait of a run that was itself refused. A probe does.
        """
        assert session.run
        if standing := self._standing.get(model):
            return standing
        own = session.run.provider.met
        if own is None or own.model != model or own.retry_at <= self._now:
            return None
        return own if self._providers.probe_answered_at(model) <= own.met_at else None


def _last_refused_at(session: Session) -> float:
    met = session.run and session.run.provider.met
    return met.met_at if met else 0.0
