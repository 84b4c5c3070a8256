"""Transitions for a session's files: its worktree, its changes and its check."""

from ..policy import CHECK_RETRIES, MEASURE_INTERVAL
from ..text import one_line
from ..worktree import Check
from . import events
from .effects import Measure, PrepareWorktree, RunCheck
from .parts.conversation import SETUP_DIALOG, Dialog, Reply
from .parts.run import Run
from .step import Step


def is_prepared(step: Step, run: Run) -> bool:
    """Has the worktree prepared, once a run. Returns False while that or another job is under way.

    Every run looks at its worktree first, as people delete and prune them.
    """
    if step.session.work.worktree and not run.prepared and not run.job:
        run.job = "prepare"
        step.effects.append(PrepareWorktree())
    return not run.job


def approval_needed(step: Step, event: events.ApprovalNeeded) -> None:
    """Asks the user whether the repository's set-up script may run."""
    session, run = step.session, step.session.run
    assert run
    run.job = None
    _stop_waiting_for_git(run)
    question = f"Run {event.script} in the new worktree? Pi has no saved trust decision for this repository."
    session.conversation.dialogs += (Dialog(SETUP_DIALOG, "confirm", question, ("Yes", "No")),)
    session.unread = True


def prepared(step: Step, event: events.Prepared) -> None:
    if run := step.session.run:
        _stop_waiting_for_git(run)
        run.job = None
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
    work.changes = event.changes or work.changes
    if run and run.job != "prepare":
        # It doesn't queue again, since all that is left may be to settle, which needs no slot.
        run.slow_git, run.gave_up_slot = None, False


def is_checked(step: Step, run: Run) -> bool:
    """Starts the session's check if the run's work needs one. Returns False while a job is under way."""
    if step.session.launch.check and run.begun and not run.checked:
        run.job = "check"
        step.session.work.check = Check("running")
        step.effects.append(RunCheck())
    return not run.job


def checked(step: Step, event: events.Checked) -> None:
    run = step.session.run
    if run is None:
        return
    run.job = None
    run.checked = True
    step.session.work.check = Check("failed" if event.status else "passed", event.output[-2000:])
    step.files_changed()
    step.touch()
    if event.status:
        _check_failed(step, run, event)


def _check_failed(step: Step, run: Run, event: events.Checked) -> None:
    """Gives the failure to the model to fix, or fails the run if it has used up its tries."""
    command, conversation = step.session.launch.check, step.session.conversation
    run.failed_checks += 1
    if run.failed_checks > CHECK_RETRIES:
        cause = one_line(event.output[-300:], 300) or command
        step.fail(f"The check failed {run.failed_checks} times: {cause}")
        return
    text = (
        f"[agent-board] The check `{command}` failed with exit status {event.status}. "
        f"Fix the cause; it runs again when you finish. The end of its output:\n\n{event.output}"
    )
    conversation.outbox = (Reply(f"check-{step.context.now}", text), *conversation.outbox)
