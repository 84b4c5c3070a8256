"""Transitions for a session's files: its worktree, its changes, its check and its merge."""

from attrs import evolve

from ..errors import Refusal
from ..policy import CHECK_RETRIES, MEASURE_INTERVAL
from ..text import one_line
from ..worktree import Check
from . import commands, events
from .effects import Land, Measure, PrepareWorktree, RemoveWorktree, RunCheck
from .parts.conversation import SETUP_DIALOG, Dialog, Reply
from .parts.run import Run
from .record import Session
from .state import State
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
    question = f"Run {event.script} in the new worktree? Pi has no saved trust decision for this repository."
    step.session.conversation.dialogs += (Dialog(SETUP_DIALOG, "confirm", question, ("Yes", "No")),)
    step.session.unread = True


def prepared(step: Step, event: events.Prepared) -> None:
    session = step.session
    if run := session.run:
        run.job, run.prepared = None, True
    if event.worktree != session.work.worktree or event.note:
        session.work.worktree, session.work.base, session.work.unmeasured = (
            event.worktree,
            event.worktree.base,
            True,
        )
        session.notes.pop("worktree", None)
        session.notes.update({"worktree": event.note} if event.note else {})
        if session.worker:
            # Its working directory is the one that was deleted.
            step.end(sweep=False)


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


def merge(step: Step, command: commands.Merge) -> None:
    check_mergeable(step.session, command)
    step.effects.append(Land(command.squash, command.resolve))


def check_mergeable(session: Session, command: commands.Merge) -> None:
    if session.work.worktree is None:
        raise Refusal(
            f"{session.id} worked directly in {session.work.cwd}, so there is nothing to merge. Mark it done."
        )
    if session.run:
        raise Refusal(f"{session.id} is still running. Wait for it or stop it, then merge.")
    if session.work.worktree.status != "ready":
        why = "is already merged" if session.work.worktree.status == "merged" else "has no worktree yet"
        raise Refusal(f"{session.id} {why}. Reply to it if there is more to do.")
    if (
        session.launch.check
        and not (session.work.check and session.work.check.status == "passed")
        and not command.force
    ):
        how = "failed" if session.work.check else "has not run since its last work"
        raise Refusal(f"{session.id}'s check {how}. Have it finish the job, or merge with --force.")


def conflicted(step: Step, event: events.Conflicted) -> None:
    files = "".join(f"\n- {path}" for path in event.files)
    text = (
        f"[agent-board] A merge of {event.target} into your worktree has been started, "
        "and these files conflict:"
        f"{files}\nResolve each conflict so that both sides' intent is kept, and remove the markers. "
        "Don't abort the merge. Stage any file that has no markers (a binary or deleted one) with "
        "git add. You need not commit."
    )
    step.session.conversation.outbox += (Reply(f"resolve-{step.context.now}", text),)
    step.session.archived = False
    step.begin_run()


def landed(step: Step, event: events.Landed) -> None:
    session = step.session
    assert session.work.worktree
    session.work.worktree = evolve(session.work.worktree, status="merged", seed=None)
    session.state, session.unread, session.work.unmeasured = State.COMPLETED, False, False
    session.outcome.error, session.outcome.question, session.outcome.options = None, None, ()
    session.notes.pop("left behind", None)
    session.notes["worktree"] = f"Merged into {session.work.worktree.target}."
    step.touch()
    step.end(sweep=True)
    if event.tip:
        step.effects.append(RemoveWorktree(event.tip))


def retargeted(step: Step, event: events.Retargeted) -> None:
    if step.session.work.worktree:
        step.session.work.worktree = evolve(
            step.session.work.worktree, source=event.source, target=event.target
        )


def kept(step: Step, event: events.WorktreeKept) -> None:
    assert step.session.work.worktree
    step.session.work.worktree = evolve(step.session.work.worktree, status="ready")
    step.session.notes["worktree"] = f"Merged, but the worktree was kept: {event.reason}"
