"""Transitions for a session's files: its worktree and its changes."""

from ..policy import MEASURE_INTERVAL
from . import events
from .effects import Measure, PrepareWorktree
from .parts.run import Run
from .record import Session
from .set_up import ask_about_script
from .step import Step


def is_prepared(step: Step, run: Run) -> bool:
    """Has the session's files prepared, once a run. Returns False while that or another job is under way.

    Every run looks at its worktree first, as people delete and prune them, and records what it begins with.
    """
    if step.session.has_recorded_files and not run.prepared and not run.job:
        run.job = "prepare"
        step.effects.append(PrepareWorktree())
    return not run.job


def approval_needed(step: Step, event: events.ApprovalNeeded) -> None:
    """Asks the user whether the repository's set-up script may run."""
    session, run = step.session, step.session.run
    assert run
    run.job = None
    _stop_waiting_for_git(run)
    ask_about_script(session, event)


def prepared(step: Step, event: events.Prepared) -> None:
    if run := step.session.run:
        _stop_waiting_for_git(run)
        run.job = run.set_up_line = None
        run.prepared = True
    if event.renewed and step.session.worker:
        # This Pi's working directory is the one that was deleted.
        step.end(sweep=False)


def not_prepared(step: Step, event: events.NotPrepared) -> None:
    step.fail(event.reason)
    step.end(sweep=True)


def git_is_slow(step: Step, event: events.GitIsSlow) -> None:
    """Frees the slot of a run that only waits for git, and has its row say so."""
    run, worker = step.session.run, step.session.worker
    # A count of its changes while Pi is at work holds nothing up.
    if worker and worker.busy:
        return
    if run and run.job in (None, "prepare"):
        run.slow_git = event.command
        run.gave_up_slot = True


def awaits_turn(step: Step, event: events.AwaitsTurn) -> None:
    """Frees the slot of a run whose check or set-up must wait. It queues for another if it needs one."""
    run = step.session.run
    if run and run.job in ("prepare", "check"):
        run.awaits_turn, run.awaits_memory = event.is_waiting, event.for_memory
        run.gave_up_slot = True


def _stop_waiting_for_git(run: Run) -> None:
    """Has a run that gave up its slot queue for another."""
    if run.gave_up_slot:
        run.admitted = False
    run.slow_git, run.gave_up_slot = None, False


def measure(step: Step, *, now: bool = False) -> bool:
    """Asks for a count of the changes if one is due. Returns True while the row's count is behind.

    With `now`, it doesn't wait out the usual interval since the last count.
    """
    work = step.session.work
    due = now or step.context.awake >= work.measure_after
    if due and work.unmeasured and not work.measuring:
        work.unmeasured, work.measuring = False, True
        work.measure_after = step.context.awake + MEASURE_INTERVAL
        step.effects.append(Measure())
    return work.unmeasured or work.measuring


def measured(step: Step, event: events.Measured) -> None:
    work, run = step.session.work, step.session.run
    work.measuring = False
    if event.changes:
        work.changes, work.renamed_from = event.changes, event.renamed_from
    if event.commit_refusal is not None:
        note_commit(step.session, event.commit_refusal)
    if run and run.job not in ("prepare", "check"):
        # It doesn't queue again, since all that is left may be to settle, which needs no slot.
        run.slow_git, run.gave_up_slot = None, False


def note_commit(session: Session, refusal: str) -> None:
    """Keeps on the row why a child's work could not be committed. An empty `refusal` says that it was."""
    session.notes.pop("commit", None)
    if refusal:
        session.notes["commit"] = f"Its work could not be committed: {refusal.rstrip('.')}."


def published(step: Step, event: events.Published) -> None:
    notes = step.session.notes
    if event.failure:
        notes["publishing"] = event.failure
    else:
        notes.pop("publishing", None)
        notes.pop("commit", None)
    if event.pushed:
        notes["pushed"] = event.pushed
    # A hook may have reformatted files.
    step.files_changed()
