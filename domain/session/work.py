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
    """Every run looks at its worktree first, as people delete and prune them."""
    if step.session.work.worktree and not run.prepared and not run.job:
        run.job = "prepare"
        step.effects.append(PrepareWorktree())
    return not run.job


def approval_needed(step: Step, event: events.ApprovalNeeded) -> None:
    assert step.session.run
    step.session.run.job = None
    _stop_waiting_for_git(step.session.run)
    question = f"Run {event.script} in the new worktree? Pi has no saved trust decision for this repository."
    step.session.conversation.dialogs += (Dialog(SETUP_DIALOG, "confirm", question, ("Yes", "No")),)
    step.session.unread = True


def prepared(step: Step, event: events.Prepared) -> None:
    if run := step.session.run:
        _stop_waiting_for_git(run)
        run.job, run.prepared = None, True
    if event.renewed and step.session.worker:
        # Its working directory is the one that was deleted.
        step.end(sweep=False)


def git_is_slow(step: Step, event: events.GitIsSlow) -> None:
    run, worker = step.session.run, step.session.worker
    # A count of its changes while Pi is at work holds nothing up.
    if run and not (worker and worker.busy) and run.job in (None, "prepare"):
        run.slow_git, run.gave_up_slot = event.command, True


def _stop_waiting_for_git(run: Run) -> None:
    """Has a run that gave up its slot queue for another."""
    run.admitted = run.admitted and not run.gave_up_slot
    run.slow_git, run.gave_up_slot = None, False


def not_prepared(step: Step, event: events.NotPrepared) -> None:
    step.fail(event.reason)
    step.end(sweep=True)


def measure(step: Step, *, now: bool = False) -> bool:
    """Asks for a count of the changes if one is due. True while the row's count is behind."""
    session = step.session
    if (
        session.work.unmeasured
        and not session.work.measuring
        and (now or step.context.awake >= session.work.measure_after)
    ):
        session.work.unmeasured, session.work.measuring = False, True
        session.work.measure_after = step.context.awake + MEASURE_INTERVAL
        step.effects.append(Measure())
    return session.work.unmeasured or session.work.measuring


def measured(step: Step, event: events.Measured) -> None:
    step.session.work.measuring = False
    if step.session.run and step.session.run.job != "prepare":
        # All that is left may be to settle, which needs no slot.
        step.session.run.slow_git, step.session.run.gave_up_slot = None, False
    step.session.work.changes = event.changes or step.session.work.changes


def is_checked(step: Step, run: Run) -> bool:
    if step.session.launch.check and run.begun and not run.checked:
        run.job, step.session.work.check = "check", Check("running")
        step.effects.append(RunCheck())
    return not run.job


def checked(step: Step, event: events.Checked) -> None:
    session, run = step.session, step.session.run
    if run is None:
        return
    run.job, run.checked = None, True
    session.work.check = Check("failed" if event.status else "passed", event.output[-2000:])
    step.files_changed()
    step.touch()
    if not event.status:
        return
    run.failed_checks += 1
    if run.failed_checks > CHECK_RETRIES:
        step.fail(
            f"The check failed {run.failed_checks} times: "
            f"{one_line(event.output[-300:], 300) or session.launch.check}"
        )
        return
    text = (
        f"[agent-board] The check `{session.launch.check}` failed with exit status {event.status}. "
        f"Fix the cause; it runs again when you finish. The end of its output:\n\n{event.output}"
    )
    session.conversation.outbox = (Reply(f"check-{step.context.now}", text), *session.conversation.outbox)
