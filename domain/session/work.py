"""Transitions for a session's files: its worktree, the set-up of that, and its changes."""

from attrs import evolve, frozen

from ..policy import MEASURE_INTERVAL
from ..worktree import Changes
from .effects import Measure, PrepareWorktree
from .inputs import Event, Stored, handles
from .parts.conversation import SETUP_DIALOG, Dialog
from .parts.history import Snapshot
from .parts.notes import Topic
from .parts.run import Run
from .record import Session
from .transition import Transition


def is_prepared(transition: Transition, run: Run) -> bool:
    """Has the session's files prepared, once a run. Returns False while that or another job is under way.

    Every run looks at its worktree first, as people delete and prune them, and records what it begins with.
    """
    session = transition.session
    if (session.has_recorded_files or session.family.awaits_briefing) and not run.prepared and not run.job:
        run.job = "prepare"
        transition.effects.append(PrepareWorktree())
    return not run.job


@frozen
class ApprovalNeeded(Event):
    """The repository's set-up script may run in the new worktree only if the user agrees."""

    script: str
    digest: str


@handles(Stored.SOON)
def approval_needed(transition: Transition, event: ApprovalNeeded) -> None:
    """Asks the user whether the repository's set-up script may run."""
    session, run = transition.session, transition.session.run
    assert run
    run.job = None
    _stop_waiting_for_git(run)
    ask_about_script(session, event)


@frozen
class Prepared(Event):
    """The session's worktree is fit to work in, and the files that its run begins with are recorded."""

    # The folder was made or repaired just now.
    renewed: bool = False
    # Its files, unless those are the ones that it was made with.
    files: Snapshot | None = None
    # The files in the user's checkout, if no fence keeps the session out of that.
    checkout: Snapshot | None = None
    # For a step of a chain, what is to be added to its prompt.
    briefing: str = ""


@handles(Stored.SOON)
def prepared(transition: Transition, event: Prepared) -> None:
    if run := transition.session.run:
        _stop_waiting_for_git(run)
        run.job = run.set_up_line = None
        run.prepared = True
        _brief(transition.session, event.briefing)
    if event.renewed and transition.session.worker:
        # This Pi's working directory is the one that was deleted.
        transition.end(sweep=False)


def _brief(session: Session, briefing: str) -> None:
    session.family.awaits_briefing = False
    if briefing and (replies := session.undelivered):
        # It needs a new id, as the store writes each reply's text once.
        briefed = evolve(replies[0], id=f"{replies[0].id}+", text=replies[0].text + briefing)
        outbox = session.conversation.outbox
        session.conversation.outbox = tuple(briefed if each is replies[0] else each for each in outbox)


@frozen
class NotPrepared(Event):
    """The session's worktree could not be made fit to work in."""

    reason: str


@handles(Stored.SOON)
def not_prepared(transition: Transition, event: NotPrepared) -> None:
    transition.fail(event.reason)
    transition.end(sweep=True)


@frozen
class Cleaned(Event):
    """The worktree has lost its dependencies, or `is_gone` and is yet to be made again."""

    is_gone: bool


@handles(Stored.OR_REFUSED)
def cleaned(transition: Transition, event: Cleaned) -> None:
    session, work = transition.session, transition.session.work
    if event.is_gone and work.worktree:
        work.worktree = evolve(work.worktree, status="planned", set_up=None, copied=())
    if session.worker and not (session.run or session.terminal.attached):
        transition.end(sweep=False)


@frozen
class GitIsSlow(Event):
    """A git command has kept the session waiting for long, or has stopped doing so."""

    # What it is waiting for, or None once it no longer is.
    command: str | None


@handles(Stored.SOON)
def git_is_slow(transition: Transition, event: GitIsSlow) -> None:
    """Frees the slot of a run that only waits for git, and has its row say so."""
    run, worker = transition.session.run, transition.session.worker
    # A count of its changes while Pi is at work holds nothing up.
    if worker and worker.busy:
        return
    if run and run.job in (None, "prepare"):
        run.slow_git = event.command
        run.gave_up_slot = True


@frozen
class AwaitsTurn(Event):
    """The session's check or set-up waits for others in its repository or for memory, or no longer does."""

    is_waiting: bool
    for_memory: bool = False


@handles(Stored.SOON)
def awaits_turn(transition: Transition, event: AwaitsTurn) -> None:
    """Frees the slot of a run whose check or set-up must wait. It queues for another if it needs one."""
    run = transition.session.run
    if run and run.job in ("prepare", "check"):
        run.awaits_turn, run.awaits_memory = event.is_waiting, event.for_memory
        run.gave_up_slot = True


def _stop_waiting_for_git(run: Run) -> None:
    """Has a run that gave up its slot queue for another."""
    if run.gave_up_slot:
        run.admitted = False
    run.slow_git, run.gave_up_slot = None, False


def measure(transition: Transition, *, now: bool = False) -> bool:
    """Asks for a count of the changes if one is due. Returns True while the row's count is behind.

    With `now`, it doesn't wait out the usual interval since the last count.
    """
    work = transition.session.work
    if transition.session.only_reads:
        work.unmeasured = False
    due = now or transition.context.awake >= work.measure_after
    if due and work.unmeasured and not work.measuring:
        work.unmeasured, work.measuring = False, True
        work.measure_after = transition.context.awake + MEASURE_INTERVAL
        transition.effects.append(Measure())
    return work.unmeasured or work.measuring


@frozen
class Measured(Event):
    """The session's changes to its files have been counted."""

    # None if git could not tell.
    changes: Changes | None
    # The names that its renamed files had before.
    renamed_from: tuple[str, ...] = ()
    # Why a child's work could not be committed first. It is empty if it was, and None if that was not tried.
    commit_refusal: str | None = None


@handles(Stored.SOON)
def measured(transition: Transition, event: Measured) -> None:
    work, run = transition.session.work, transition.session.run
    work.measuring = False
    if event.changes:
        work.changes, work.renamed_from = event.changes, event.renamed_from
    if event.commit_refusal is not None:
        note_commit(transition.session, event.commit_refusal)
    if run and run.job not in ("prepare", "check", "review"):
        # It doesn't queue again, since all that is left may be to settle, which needs no slot.
        run.slow_git, run.gave_up_slot = None, False


@frozen
class EditedByHand(Event):
    """The worktree's files were found to have changed while the session was at rest."""


@handles(Stored.SOON)
def edited_by_hand(transition: Transition, _: EditedByHand) -> None:
    transition.files_changed()


@frozen
class SharerMeasured(Event):
    """Another row has counted the changes in the worktree that the two share."""

    changes: Changes
    renamed_from: tuple[str, ...]
    # It was in a run, so the files may be different even if the count is not.
    is_at_work: bool


@handles(Stored.SOON)
def sharer_measured(transition: Transition, event: SharerMeasured) -> None:
    """Keeps the row's files those that its merge would land."""
    session, work = transition.session, transition.session.work
    if work.has_ready_worktree and (event.is_at_work or event.changes != work.changes):
        work.changes, work.renamed_from = event.changes, event.renamed_from
        session.comparison = evolve(session.comparison, edits=session.comparison.edits + 1)
        session.review = session.review.outdated()


def note_commit(session: Session, refusal: str) -> None:
    """Keeps on the row why a child's work could not be committed. An empty `refusal` says that it was."""
    session.notes.pop(Topic.COMMIT, None)
    if refusal:
        session.notes[Topic.COMMIT] = f"Its work could not be committed: {refusal.rstrip('.')}."


def ask_about_script(session: Session, event: ApprovalNeeded) -> None:
    assert session.run
    session.run.script_in_question = event.digest
    question = (
        f"Run {event.script} in the new worktree? Pi has no saved trust decision for this repository. "
        "A yes holds until the script changes."
    )
    session.conversation.dialogs += (Dialog(SETUP_DIALOG, "confirm", question, ("Yes", "No")),)
    session.unread = True


def take_answer(session: Session, *, yes: bool) -> None:
    """Records the answer. A yes is for the script as it was when asked about, a no for this session."""
    session.conversation.dialogs = ()
    if not yes:
        session.work.approved = False
    elif session.run:
        session.work.approved_script = session.run.script_in_question


@frozen
class ScriptApproved(Event):
    """On another row, the user has said yes to the set-up script with this digest."""

    digest: str


@handles(Stored.SOON)
def script_approved(transition: Transition, event: ScriptApproved) -> None:
    session, dialog = transition.session, transition.session.open_dialog
    is_asking = dialog and dialog.id == SETUP_DIALOG
    if is_asking and session.run and session.run.script_in_question == event.digest:
        take_answer(session, yes=True)
        session.unread = False


@frozen
class SetUpPrinted(Event):
    """The set-up of the session's worktree has printed more, and this is its last line."""

    line: str


@handles(Stored.NEVER)
def printed(transition: Transition, event: SetUpPrinted) -> None:
    run = transition.session.run
    if run and run.job == "prepare":
        run.set_up_line = event.line
        transition.touch()
