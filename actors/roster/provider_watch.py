"""Gathers from all sessions which models answer and which are limited."""

import time

from attrs import evolve

from ...domain.scheduling.provider_limits import standing_limits
from ...domain.session.parts.models import Limit, ModelAnswer
from ...domain.session.providers import Providers
from ...domain.session.record import Session
from .directory import Directory


class ProviderWatch:
    """Observes the directory. All that it knows is in the sessions, so a new supervisor knows the same."""

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self.current = Providers()
        self._limits: dict[str, tuple[Limit, ...]] = {}
        for session in directory.sessions.values():
            self._on_change(session.id, session)
        directory.observers.append(self._on_change)

    def clock_set_back(self, seconds: float) -> None:
        known = self.current
        answers = {model: at - seconds for model, at in known.answers.items()}
        probe_answers = {model: at - seconds for model, at in known.probe_answers.items()}
        self.current = evolve(known, answers=answers, probe_answers=probe_answers)

    def _on_change(self, session_id: str, session: Session | None) -> None:
        before = self.current
        # An answer is dated in the future once the clock has been set back.
        if session and (answer := session.models.last_answer) and answer.asked_at <= time.time():
            self._note_answer(answer)
        limits = session.run.provider.limits if session and session.run else ()
        have_limits_changed = limits != self._limits.pop(session_id, ())
        if limits:
            self._limits[session_id] = limits
        if have_limits_changed or (self._limits and self.current is not before):
            all_limits = (limit for each in self._limits.values() for limit in each)
            self.current = evolve(self.current, limited=frozenset(standing_limits(all_limits, self.current)))
            self._directory.standing_changed.announce()

    def _note_answer(self, answer: ModelAnswer) -> None:
        known, latest = self.current, {answer.model: answer.asked_at}
        if answer.asked_at > known.answered_at(answer.model):
            self.current = evolve(self.current, answers={**known.answers, **latest})
        if answer.is_probe and answer.asked_at > known.probe_answered_at(answer.model):
            self.current = evolve(self.current, probe_answers={**known.probe_answers, **latest})
