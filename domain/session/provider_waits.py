"""Transitions for a run that must wait: for the scheduler's word, or for a provider that refuses it."""

import math

from attrs import evolve, frozen

from ..text import clock_time
from . import model_choice
from .inputs import Event, Stored, handles
from .parts.models import Limit, ModelAnswer, ModelRoute, Setback
from .parts.run import Run, Wait
from .record import Session
from .state import State
from .transition import Transition

# Where the provider names no time: the seconds before the first try, which double up to the longest.
FIRST_DELAY = 10.0
LONGEST_DELAY = 15 * 60.0
# A provider may name any time at all, and a row must be able to show it.
_LONGEST_NAMED = 366 * 86400.0
# After this many refusals in a row, the time that a provider names is no longer taken at its word.
_TRIES_ON_TRUST = 3
# A run fails once it has been refused this many more times while its model answered others.
_LONE_FAILURES = 3
# A connection counts as one that had been working if the model has answered within this many seconds.
_RECENTLY = 3600.0
# A session remembers this many waits. Two with fewer seconds than this between them, as for a try, are one.
_WAITS_KEPT = 10
_SHORTEST_BREAK = 60.0
# Seconds of patience that count as none.
_ROUNDING = 0.001
# Every run that waits keeps a copy of this many characters of the error.
_LONGEST_REASON = 2000
_CARRY_ON = (
    "[agent-board] The model's provider was unavailable for a while. Nothing was cut off but your last "
    "message: carry on with the task."
)


def request_begins(transition: Transition) -> None:
    """Notes which model Pi's next request goes to."""
    run, worker = transition.session.run, transition.session.worker
    if run and worker:
        run.provider = evolve(run.provider, asked_model=worker.model, asked_at=transition.context.now)


def answered(transition: Transition) -> None:
    """Records that the model has answered, which ends any limit on it for every session."""
    session, run = transition.session, transition.session.run
    if run is None or (model := run.provider.asked_model) is None:
        return
    wait = run.provider
    session.models = evolve(session.models, last_answer=ModelAnswer(model, wait.asked_at, wait.is_probing))
    others = tuple(limit for limit in wait.limits if limit.model != model)
    run.provider = evolve(
        wait, limits=others, is_held=False, is_probing=False, is_due_now=False, met=None, lone_failures=0
    )


@frozen
class ProviderFailed(Event):
    """A request to the model has failed. Without a `setback`, time will not cure the cause."""

    error: str
    setback: Setback | None


@handles(Stored.SOON)
def provider_failed(transition: Transition, event: ProviderFailed) -> None:
    if run := transition.session.run:
        run.provider = evolve(run.provider, setback=event.setback)
        # If the compaction that would have cured an error fails, it is that which the run ends on.
        if run.last and run.last.stop == "error":
            run.last = evolve(run.last, error=event.error)


@frozen
class ClockSetBack(Event):
    """The time of day has jumped back by this many seconds."""

    seconds: float


@handles(Stored.SOON)
def clock_set_back(transition: Transition, event: ClockSetBack) -> None:
    """Moves the times of a run's limits with the clock, so that each wait stays as long as it was."""
    if (run := transition.session.run) is None:
        return

    def moved(limit: Limit) -> Limit:
        return evolve(limit, met_at=limit.met_at - event.seconds, retry_at=limit.retry_at - event.seconds)

    wait = run.provider
    limits, met = tuple(map(moved, wait.limits)), moved(wait.met) if wait.met else None
    run.provider = evolve(wait, limits=limits, met=met, asked_at=wait.asked_at - event.seconds)


def wait_out(transition: Transition, run: Run, error: str) -> bool:
    """Queues a run again that Pi has ended with this error. Returns False if it must fail instead."""
    session, wait = transition.session, run.provider
    model, setback = wait.asked_model, wait.setback
    if model and setback and not (setback.may_be_unreachable and _has_never_answered(transition, run, model)):
        if not _meet_limit(transition, run, model, setback, error):
            return False
    elif session.models.returns_to and model == session.conversation.model:
        model_choice.give_up_fallback(transition, error)
    else:
        return False
    run.admitted, run.last, run.status = False, None, None
    transition.tell_model(_CARRY_ON)
    return True


def _has_never_answered(transition: Transition, run: Run, model: str) -> bool:
    own = transition.session.models.last_answer
    if own and own.model == model and own.asked_at >= run.queued_at:
        return False
    has_waited = any(limit and limit.model == model for limit in (run.provider.met, *run.provider.limits))
    return (
        not has_waited
        and transition.context.providers.answered_at(model) < transition.context.now - _RECENTLY
    )


def _meet_limit(transition: Transition, run: Run, model: str, setback: Setback, error: str) -> bool:
    """Records the limit. Returns False if the fault seems to be this run's alone."""
    wait, now = run.provider, transition.context.now
    earlier = [limit for limit in (wait.met, *wait.limits) if limit and limit.model == model]
    last_met_at = wait.met.met_at if wait.met and wait.met.model == model else math.inf
    have_others_got_through = transition.context.providers.answered_at(model) > last_met_at
    lone_failures = wait.lone_failures + 1 if have_others_got_through else 0
    if lone_failures >= _LONE_FAILURES:
        return False
    tries = max((limit.tries for limit in earlier), default=0) + 1
    named = _named_delay(setback, now)
    delay = _delay(named, tries)
    limit = Limit(model, error[:_LONGEST_REASON], now, now + delay, tries, is_time_named=delay == named)
    run.provider = evolve(
        wait,
        setback=None,
        limits=(*(each for each in wait.limits if each.model != model), limit),
        is_probing=False,
        is_due_now=False,
        met=limit,
        lone_failures=lone_failures,
    )
    return True


def _named_delay(setback: Setback, now: float) -> float | None:
    named = setback.retry_at - now if setback.retry_at else setback.retry_in
    return min(named, _LONGEST_NAMED) if named and named > 0 else None


def _delay(named: float | None, tries: int) -> float:
    """Returns the seconds until the next try, after `tries` refusals in a row."""
    if named is None:
        return _backoff(tries)
    return named if tries <= _TRIES_ON_TRUST else max(named, _backoff(tries - _TRIES_ON_TRUST))


def _backoff(tries: int) -> float:
    return min(FIRST_DELAY * 2.0 ** min(tries - 1, 32), LONGEST_DELAY)


def follow(transition: Transition, run: Run, route: ModelRoute | None) -> None:
    """Does as the scheduler says. Without a route, the run waits for something else or needs no model."""
    session, worker = transition.session, transition.session.worker
    if route is None:
        run.provider = evolve(run.provider, is_held=False)
        return
    is_held = route.model is None
    run.provider = evolve(run.provider, limits=route.limits, is_held=is_held, is_probing=route.is_probe)
    if route.model and run.admitted:
        model_choice.use(session, route.model)
        if session.models.returns_to:
            run.provider = evolve(run.provider, has_fallen_back=True)
    elif is_held:
        patience = patience_left(session, run, transition.context.settings.limit_wait_hours)
        too_late = transition.context.now + patience
        if patience <= 0 or all(limit.is_time_named and limit.retry_at > too_late for limit in route.limits):
            give_up(transition)
        # Thirty idle Pis would hold gigabytes through the night.
        is_in_use = session.terminal.attached or session.has_background_work
        if worker and worker.ready and not worker.busy and not is_in_use:
            transition.end(sweep=False)


def must_queue_again(transition: Transition, run: Run) -> bool:
    """True for a run that has its slot, and whose model has turned out to be limited since."""
    model = model_choice.model_in_use(transition.session)
    return model in transition.context.providers.limited and not run.provider.is_probing


def count_wait(transition: Transition, run: Run) -> None:
    """Adds the time since the last transition to that spent waiting, if the run was held."""
    session, now = transition.session, transition.context.now
    if not run.provider.is_held or session.state is not State.QUEUED:
        return
    seconds = transition.context.awake - run.counted_to
    run.provider = evolve(run.provider, waited=run.provider.waited + seconds)
    waits, began = session.models.waits, now - seconds
    if waits and began - waits[-1][1] < _SHORTEST_BREAK:
        waits, began = waits[:-1], waits[-1][0]
    session.models = evolve(session.models, waits=(*waits, (began, now))[-_WAITS_KEPT:])


def patience_left(session: Session, run: Run, limit_wait_hours: float) -> float:
    """Returns for how many more seconds the run may be held."""
    bounds = (limit_wait_hours * 3600, session.launch.timeout)
    return min(bound for bound in bounds if bound is not None) - run.provider.waited


def give_up(transition: Transition) -> None:
    session, hours = transition.session, transition.context.settings.limit_wait_hours
    assert session.run
    limit, timeout = session.run.provider.limits[0], session.launch.timeout
    if hours == 0:
        transition.fail(limit.reason)
    else:
        is_timeout = timeout is not None and timeout < hours * 3600
        bound = f"its --timeout of {timeout:g} s" if is_timeout else f"{hours:g} h (limit_wait_hours)"
        if patience_left(session, session.run, hours) > _ROUNDING:
            until = clock_time(limit.retry_at, transition.context.now)
            what = f"{limit.model} is limited until {until}, which is a longer wait than {bound}"
        else:
            what = f"Gave up waiting for {limit.model} after {bound}"
        transition.fail(f"{what}. Resume to try again. {limit.reason}")
    session.conversation.outbox = tuple(session.undelivered)


@frozen
class Admission(Event):
    """The scheduler has given the run a slot, or says what it must wait for."""

    # None admits the run.
    wait: Wait | None
    route: ModelRoute | None = None


@handles(Stored.SOON)
def admission(transition: Transition, event: Admission) -> None:
    if run := transition.session.run:
        run.admitted, run.wait = event.wait is None, event.wait
        follow(transition, run, event.route)
