"""What all sessions together have lately learnt about their models' providers."""

from collections.abc import Mapping

from attrs import Factory, frozen


@frozen
class Providers:
    # For each model, when the latest request that it answered was made. Then the same for probes alone.
    answers: Mapping[str, float] = Factory(dict)
    probe_answers: Mapping[str, float] = Factory(dict)
    # The models that were refused more recently than they answered, to a run that is not over.
    limited: frozenset[str] = frozenset()

    def answered_at(self, model: str) -> float:
        return self.answers.get(model, 0.0)

    def probe_answered_at(self, model: str) -> float:
        return self.probe_answers.get(model, 0.0)
