"""Transitions that keep a session on the model that was chosen for it.

The conversation's `model` is the one that the session is to use, and the worker's is the one that its Pi
has. They differ after `set`, when a fallback begins or ends, and when Pi could not restore the model and
took another without a word. Pi is then told to change, and gets no reply until it has.
"""

from attrs import evolve, frozen

from .effects import SetModel
from .inputs import Event, Stored, handles
from .parts.notes import Topic
from .record import Session
from .transition import Transition


def model_in_use(session: Session) -> str | None:
    """Returns the model that the session's next request would go to, as far as that is known."""
    return session.conversation.model or session.models.expected


def chosen_model(session: Session) -> str | None:
    """Returns the session's own model, whether or not a fallback stands in for it."""
    return session.models.returns_to or model_in_use(session)


def choose(session: Session, model: str) -> None:
    """Makes a model the session's own, from its next request on."""
    session.conversation.model = model
    session.models = evolve(session.models, returns_to=None, is_unapplied=True)


def use(session: Session, model: str) -> None:
    """Goes on with a model, which is a fallback unless it is the chosen one."""
    if model != model_in_use(session):
        chosen = chosen_model(session)
        session.conversation.model = model
        returns_to = None if model == chosen else chosen
        session.models = evolve(session.models, returns_to=returns_to, is_unapplied=True)


def end_fallback_of_earlier_run(session: Session) -> None:
    """Gives a new run the chosen model, and drops what the row said of the last run's fallbacks."""
    if (run := session.run) is None:
        return
    if session.models.returns_to and not run.provider.has_fallen_back:
        use(session, session.models.returns_to)
    if not run.provider.unusable:
        session.notes.pop(Topic.FALLBACK, None)


def pi_started(transition: Transition, model: str | None, *, is_priced: bool, is_recorded: bool) -> None:
    """Follows Pi's model only if the session had none, or a person has chosen it in a Pi of their own."""
    session = transition.session
    assert session.worker
    session.worker.model = model
    session.models = evolve(session.models, is_priced=is_priced)
    session.notes.pop(Topic.MODEL, None)
    was_chosen_in_pi = is_recorded and not session.models.is_unapplied
    if model and (session.conversation.model is None or was_chosen_in_pi):
        _follow_pi(session, model)


@frozen
class ModelChanged(Event):
    model: str | None
    is_priced: bool = True


@handles(Stored.SOON)
def changed_in_pi(transition: Transition, event: ModelChanged) -> None:
    """Follows a change that a person or an extension has made."""
    session, worker = transition.session, transition.session.worker
    assert worker
    worker.model = event.model
    session.models = evolve(session.models, is_priced=event.is_priced)
    # At start-up it is `pi_started` that decides.
    if event.model and not worker.is_changing_model:
        _follow_pi(session, event.model)


def run_started(transition: Transition) -> None:
    """Takes it as a choice if the person attached goes on with the model that Pi fell back on."""
    session, worker = transition.session, transition.session.worker
    if worker and worker.model and worker.unusable_model and session.terminal.attached:
        _follow_pi(session, worker.model)


def _follow_pi(session: Session, model: str) -> None:
    assert session.worker
    session.worker.unusable_model = None
    session.notes.pop(Topic.MODEL, None)
    if model != session.conversation.model:
        session.conversation.model = model
        session.models = evolve(session.models, returns_to=None)


def is_applied(transition: Transition) -> bool:
    """Has Pi change its model or thinking level if it must. Returns False until it has done so."""
    session, worker = transition.session, transition.session.worker
    model = session.conversation.model
    if worker is None or not worker.ready or model is None:
        return True
    if worker.is_changing_model:
        return False
    if worker.model == model and not session.models.is_unapplied:
        return True
    if session.run or worker.unusable_model != model:
        worker.is_changing_model = True
        launch = session.launch
        transition.effects.append(SetModel(model, launch.thinking, may_be_unlisted=model == launch.model))
    return False


@frozen
class ModelSet(Event):
    """Pi has carried out a `SetModel` effect, or says why it can't."""

    model: str
    thinking: str | None
    error: str | None = None


@handles(Stored.SOON)
def model_set(transition: Transition, event: ModelSet) -> None:
    """Ends a change of model. A run that can't have its model fails, rather than go on with another."""
    session, worker = transition.session, transition.session.worker
    assert worker
    worker.is_changing_model = False
    if (event.model, event.thinking) != (session.conversation.model, session.launch.thinking):
        return
    if event.error is None:
        worker.model, worker.unusable_model = event.model, None
        session.models = evolve(session.models, is_unapplied=False)
        session.notes.pop(Topic.MODEL, None)
        return
    if session.run and session.models.returns_to:
        give_up_fallback(transition, event.error)
        return
    complaint = (
        f"Its model, {event.model}, can't be used: {event.error}. Put that right in Pi, or choose another "
        f"with `agent-board set {session.id} --model MODEL`. Then resume."
    )
    if session.run:
        transition.fail(complaint)
        # Pi reads logins when it starts, so the remedy needs a new Pi.
        transition.end(sweep=False)
    else:
        worker.unusable_model = event.model
        session.notes[Topic.MODEL] = complaint


def give_up_fallback(transition: Transition, cause: str) -> None:
    """Passes over the fallback in use for the rest of the run, which goes back to the queue."""
    session, run = transition.session, transition.session.run
    fallback, chosen = session.conversation.model, session.models.returns_to
    assert run and fallback and chosen
    session.notes[Topic.FALLBACK] = f"The fallback {fallback} can't be used: {cause}"
    run.provider = evolve(run.provider, unusable=(*run.provider.unusable, fallback))
    run.admitted = False
    use(session, chosen)
