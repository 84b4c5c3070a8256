"""The transition for the scheduler's word on a queued run: it may start, or it waits."""

from attrs import frozen

from . import provider_waits
from .inputs import Event, Stored, handles
from .parts.models import Route
from .parts.run import Wait
from .step import Step


@frozen
class Admission(Event):
    """The scheduler has given the run a slot, or says what it must wait for."""

    # None admits the run.
    wait: Wait | None
    route: Route | None = None


@handles(Stored.SOON)
def admission(step: Step, event: Admission) -> None:
    if run := step.session.run:
        run.admitted, run.wait = event.wait is None, event.wait
        provider_waits.follow(step, run, event.route)
