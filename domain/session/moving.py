"""Transitions for a session that is to run on another machine, and its record as it arrives on one."""

from collections.abc import Mapping
from typing import Any

from attrs import evolve, frozen

from ..machines import HERE
from .inputs import Event, Stored, handles
from .parts.history import Recording
from .parts.journey import Journey
from .parts.notes import Topic
from .record import Session
from .transition import Transition

# The fields of a stored session, at any depth, that hold absolute paths on its machine.
_PATHS = frozenset(
    (
        "cwd",
        "checkout",
        "checkouts",
        "path",
        "source",
        "root",
        "worktree",
        "trust_as",
        "taken_from",
        "seed_from",
    )
)
# These hold the main checkout of its repository.
_PROJECTS = frozenset(("project", "repo"))


@frozen
class Bound(Event):
    """The user wants the session on that machine from now on. None is this one."""

    machine: str | None


@handles(Stored.OR_REFUSED)
def bound(transition: Transition, event: Bound) -> None:
    session = transition.session
    session.notes.pop(Topic.MOVE, None)
    session.journey = evolve(session.journey, may_roam=False)
    if event.machine:
        session.journey = evolve(session.journey, bound_for=event.machine)
    else:
        session.journey = evolve(session.journey, place=None, bound_for=None, brought=())


@frozen
class PlacedAnew(Event):
    """The machine that was chosen for the session can't be reached, and this one has been instead."""

    machine: str


@handles(Stored.OR_REFUSED)
def placed_anew(transition: Transition, event: PlacedAnew) -> None:
    session = transition.session
    if session.journey.may_roam and session.journey.place:
        session.journey = evolve(session.journey, place=None if event.machine == HERE else event.machine)


@frozen
class NotMoved(Event):
    """The session has to stay. A run that was not meant for this machine fails."""

    reason: str


@handles(Stored.UNTIL_IT_WORKS)
def not_moved(transition: Transition, event: NotMoved) -> None:
    session, was_asked = transition.session, transition.session.journey.bound_for
    session.journey = evolve(session.journey, bound_for=None)
    if session.run and session.journey.place and not was_asked:
        remedy = f"Resume it to try again, or run it here with `agent-board move {session.id} --to {HERE}`."
        transition.fail(f"{event.reason} {remedy}")
    elif was_asked:
        session.notes[Topic.MOVE] = event.reason


def with_paths(value: Any, places: Mapping[str, str], project: str, field: str = "") -> Any:
    """Returns a session's JSON for another machine. `places` has the folder there for each folder here."""
    if isinstance(value, dict):
        return {name: with_paths(each, places, project, name) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [with_paths(each, places, project, field) for each in value]
    if isinstance(value, str) and field in _PROJECTS:
        return project
    if isinstance(value, str) and field in _PATHS:
        folders = [each for each in places if f"{value}/".startswith(f"{each}/")]
        if folder := max(folders, key=len, default=None):
            return places[folder] + value.removeprefix(folder)
    return value


def move_conversation(session: Session, file: str, longer_by: int = 0) -> None:
    """Has a session's conversation be in another file, whose first line is longer by so many bytes."""
    conversation = session.conversation

    def shifted(recording: Recording | None) -> Recording | None:
        if recording is None or recording.session_file != conversation.file:
            return recording
        return evolve(
            recording, session_file=file, position=recording.position and recording.position + longer_by
        )

    history = session.history
    session.history = evolve(
        history,
        runs=tuple(evolve(run, recording=shifted(run.recording)) for run in history.runs),
        open_run=evolve(history.open_run, recording=shifted(history.open_run.recording)),
    )
    conversation.file, conversation.owns_file = file, True
    conversation.audited_to += longer_by if conversation.audited_to else 0


def arrive(session: Session, journey: Journey, now: float) -> None:
    """Forgets all that held only on the machine that a session has come from."""
    work, booked = session.work, (session.conversation.usage, session.summary.usage)
    session.journey = evolve(journey, moves=session.journey.moves + 1, booked=booked)
    session.comparison = evolve(session.comparison, basis=None)
    if session.family.task and not work.is_in_replica:
        session.family.task = evolve(session.family.task, allowance=None)
    work.ports, work.measure_after = None, 0.0
    for topic in (Topic.ENVIRONMENT, Topic.CHECKOUTS_CODE, Topic.LEFTOVERS):
        session.notes.pop(topic, None)
    if work.worktree and work.has_ready_worktree:
        work.worktree = evolve(work.worktree, is_branch_only=True, set_up=None)
        # Counting its changes makes its folder, which one that only passes through has no need of.
        work.unmeasured = not (journey.bound_for or session.only_reads)
    if run := session.run:
        run.prepared, run.wait, run.seen_at = False, None, now
