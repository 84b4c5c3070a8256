"""Transitions that add each run to its session's history, and have its files recorded.

A run that finishes is recorded just before it settles. One that is stopped or fails settles at once, and is
recorded when its processes are gone. The record of that debt is stored, so a later supervisor pays it, and
the next run waits until it is paid.
"""

from attrs import evolve, frozen

from ..errors import Code, Refusal
from ..preambles import without_instructions
from ..text import one_line, plural
from .checking import Checked
from .delivery import UserMessage
from .effects import Deliver, RecordRun
from .inputs import Event, Stored, handles
from .parts.history import OpenRun, PastRun, Recording, Snapshot
from .parts.run import Run
from .record import Session
from .state import State
from .transition import Transition
from .work import Prepared

# So many characters of what a run was asked are kept. The session file has the rest.
_ASKED_KEPT = 300
_FROM_BOARD = "[agent-board] "


def note(session: Session, event: object) -> None:
    """Takes from an event what the history needs of the run that it belongs to."""
    open_run = session.history.open_run
    match event:
        case UserMessage() if session.run:
            _note_asked(session, event.text)
        case Checked():
            _change_open_run(session, evolve(open_run, check="failed" if event.status else "passed"))
        case Prepared() if session.run and not (open_run.has_looked and session.run.begun):
            _change_open_run(
                session, evolve(open_run, before=event.files, checkout=event.checkout, has_looked=True)
            )


def follow(transition: Transition, run: Run | None) -> None:
    """Brings the history up to date at the end of a transition. `run` was under way at its start."""
    session = transition.session
    # Pi may die before it announces this.
    for effect in transition.effects:
        if isinstance(effect, Deliver):
            _note_asked(session, effect.reply.text)
    if run and session.run is None:
        end_run(transition, run, session.state)
    history = session.history
    if history.unrecorded and not (history.is_recording or session.ending or transition.context.closing):
        _record(transition, history.unrecorded, len(history.runs))


def _note_asked(session: Session, text: str) -> None:
    """Keeps the run's first text. The board's own, as for a resume, gives way to a person's."""
    asked, text = session.history.open_run.asked, without_instructions(text)
    if not asked or (asked.startswith(_FROM_BOARD) and text and not text.startswith(_FROM_BOARD)):
        _change_open_run(session, evolve(session.history.open_run, asked=one_line(text, _ASKED_KEPT)))


def _change_open_run(session: Session, open_run: OpenRun) -> None:
    session.history = evolve(session.history, open_run=open_run)


def is_recorded(transition: Transition, run: Run) -> bool:
    """Has the files of a run that is about to end recorded. Returns False until they are."""
    session = transition.session
    if not (run.begun and session.has_recorded_files) or _current_recording(session):
        return True
    _record(transition, session.history.open_run, len(session.history.runs) + 1)
    return False


def holds_up_run(session: Session) -> bool:
    """True while the files must stay as they are, as they have yet to be recorded."""
    return bool(session.history.unrecorded or session.history.is_recording)


def _current_recording(session: Session) -> Recording | None:
    recording = session.history.open_run.recording
    return recording if recording and recording.turns == session.conversation.usage.turns else None


def _record(transition: Transition, run: OpenRun, number: int) -> None:
    transition.session.history = evolve(transition.session.history, is_recording=True)
    # A run that Pi began by itself can end before its worktree has been looked at.
    before = run.before if run.has_looked else transition.session.history.latest_files
    transition.effects.append(RecordRun(number, before, run.checkout))


def end_run(transition: Transition, run: Run, outcome: State) -> None:
    """Adds a run that has just ended to the history, unless it never had anything to do."""
    session, history = transition.session, transition.session.history
    if not run.begun:
        _change_open_run(session, OpenRun())
        return
    open_run, recording = history.open_run, _current_recording(session)
    asked = open_run.asked or one_line(session.launch.shell or "", _ASKED_KEPT)
    if asked.startswith(_FROM_BOARD):
        asked = asked.partition(". ")[0]
    past = PastRun(
        asked=asked,
        outcome=outcome,
        began_at=run.queued_at,
        ended_at=transition.context.now,
        seconds=run.worked,
        cost_before=run.cost_before,
        cost=session.conversation.usage.cost - run.cost_before,
        model=session.conversation.model,
        check=open_run.check,
        recording=recording,
    )
    # A follow-up goes straight on from these files. Any other run looks at them afresh.
    files = (recording.after if recording else None) or open_run.before
    session.history = evolve(
        history,
        runs=(*history.runs, past),
        open_run=OpenRun(before=files, checkout=open_run.checkout, has_looked=True)
        if session.run
        else OpenRun(),
        unrecorded=open_run if session.has_recorded_files and recording is None else None,
    )


@frozen
class RunRecorded(Event):
    """The files and the conversation have been recorded as the end of the run with this number."""

    number: int
    recording: Recording


@handles(Stored.SOON)
def recorded(transition: Transition, event: RunRecorded) -> None:
    session = transition.session
    history = session.history = evolve(session.history, is_recording=False)
    if event.number > len(history.runs):
        _change_open_run(session, evolve(history.open_run, recording=event.recording))
        if session.run:
            session.run.slow_git, session.run.gave_up_slot = None, False
        return
    runs = list(history.runs)
    past = runs[event.number - 1]
    is_last = event.number == len(runs)
    if is_last and not (session.run and session.run.begun):
        # The session file of a Pi that was ended may have shown a cost that its events had not.
        past = evolve(past, cost=session.conversation.usage.cost - past.cost_before)
    runs[event.number - 1] = evolve(past, recording=event.recording)
    session.history = evolve(history, runs=tuple(runs), unrecorded=None if is_last else history.unrecorded)


def processes_ended(transition: Transition) -> None:
    """Has a recording that was cut off begun again."""
    transition.session.history = evolve(transition.session.history, is_recording=False)


def files_of(session: Session, number: int) -> tuple[Recording, Snapshot, Snapshot]:
    """Returns a run's recording with its first and last files, or refuses. Runs are counted from 1."""
    runs = session.history.runs
    if not 1 <= number <= len(runs):
        is_under_way = number == len(runs) + 1 and session.run
        cause = "has not ended yet" if is_under_way else "does not exist"
        raise Refusal(
            f"Run {number} of {session.id} {cause}: its history has {plural(len(runs), 'run')}. "
            f"See `agent-board history {session.id}`.",
            Code.NOT_FOUND,
        )
    recording = runs[number - 1].recording
    if recording and recording.before and recording.after:
        return recording, recording.start or recording.before, recording.after
    if recording:
        why = recording.failure
    elif session.has_recorded_files:
        why = "the next run began too soon, or an earlier version supervised it"
    else:
        why = "it only reads" if session.work.checkout else "it works outside git"
    raise Refusal(f"The files of run {number} of {session.id} were not recorded: {why}.", Code.WRONG_STATE)
