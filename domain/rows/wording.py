"""Words the line on a session's row that says what it is doing, or how it ended."""

from ..session.record import Session
from ..session.state import State
from ..text import error_gist, gist
from .extensions import waiting_for_agents


def summary_of(session: Session) -> str:
    """Returns what a person most needs to know about a session in its present state."""
    outcome = session.outcome
    if session.work.check_asked and not session.run:
        return f"Checking: {session.check_command}"
    match session.state:
        case State.FAILED:
            return error_gist(outcome.error or "Failed")
        case State.NEEDS_INPUT:
            dialog = session.open_dialog
            return dialog.question if dialog else outcome.question or ""
        case State.QUEUED:
            return (session.run and session.run.waiting_for) or "Waiting to start"
        case State.WORKING:
            # A line that a model wrote gives way to anything unusual.
            models_line = session.family.progress or session.summary.digest
            return models_line if models_line and _is_working_as_usual(session) else activity_of(session)
        case State.STOPPED:
            return outcome.stopped_because or "Stopped"
        case State.IDLE | State.COMPLETED:
            last_text = session.conversation.last_text or ""
            is_shell_job = bool(session.launch.shell)
            return session.summary.digest or gist(last_text, latest=is_shell_job) or "Finished"


def activity_of(session: Session) -> str:
    """Returns what a working session is doing at this moment."""
    run, worker = session.run, session.worker
    if run and run.job == "shell":
        return _latest_words(session) or f"$ {session.launch.shell}"
    if run and run.awaits_turn:
        what = "check" if run.job == "check" else "set-up"
        cause = "memory, which is short" if run.awaits_memory else "others in this repository (max_checks)"
        return f"Its {what} is waiting for {cause}"
    if run and run.slow_git and not (worker and worker.busy):
        return f"Waiting for {run.slow_git} in {session.work.project}"
    if worker and worker.asking:
        return f"Waiting for an answer from {worker.asking[-1]}"
    if worker and worker.waits:
        return "Waiting for its children"
    if waiting := waiting_for_agents(session):
        return waiting
    if worker and worker.quiet_minutes:
        return f"quiet for {worker.quiet_minutes} min · {_current_step(session)}"
    return _current_step(session)


def _current_step(session: Session) -> str:
    run, worker = session.run, session.worker
    if run and run.job == "prepare":
        return f"Setting up: {run.set_up_line}" if run.set_up_line else "Making its worktree ready…"
    if run and run.job == "check" and session.check_command:
        return f"Checking: {session.check_command}"
    if worker and worker.tools:
        _, description = worker.tools[-1]
        return description
    if worker and worker.compacting:
        return "Compacting its context…"
    if run and run.status:
        return run.status
    if run and (run.last or (worker and worker.busy)):
        return _latest_words(session) or "Thinking…"
    return "Starting…"


def _is_working_as_usual(session: Session) -> bool:
    worker = session.worker
    if worker is None or not worker.busy:
        return False
    return not (worker.quiet_minutes or worker.retry_until or worker.compacting)


def _latest_words(session: Session) -> str:
    return gist(session.conversation.last_text or "", latest=True)
