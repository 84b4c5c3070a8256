"""Words what a session's row says: its summary, and what it tells of its model and its extensions."""

from ..session import budget
from ..session.plans.texts import progress_of
from ..session.record import Session
from ..session.state import State
from ..text import error_gist, gist, plural
from .row import ExtensionsView


def summary_of(session: Session) -> str:
    """Returns what a person most needs to know about a session in its present state."""
    outcome = session.outcome
    if session.work.check_asked and not session.run:
        return f"Checking: {session.check_command}"
    if (
        session.is_started_plan
        and session.state in (State.WORKING, State.IDLE, State.COMPLETED)
        and not session.run
    ):
        return progress_of(session)
    match session.state:
        case State.FAILED:
            return error_gist(outcome.error or "Failed")
        case State.NEEDS_INPUT:
            dialog = session.open_dialog
            return dialog.question if dialog else outcome.question or ""
        case State.QUEUED:
            return session.run.wait.text if session.run and session.run.wait else "Waiting to start"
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
    if session.is_started_plan and not run:
        return progress_of(session)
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
    if run and run.job == "review" and (verdict := session.review.current) and verdict.status == "running":
        return f"Being reviewed by {verdict.reviewer}" + (f", round {verdict.round}" * (verdict.round > 1))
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


def model_notes(session: Session) -> dict[str, str]:
    """Returns the notes, by the flag that stands for each on the row's own line."""
    notes, model = {}, session.conversation.model
    if chosen := session.models.returns_to:
        notes["fallback"] = (
            f"It went on with {model}, as {chosen} was limited. Its next run goes back to that."
        )
    return notes | budget.notes(session)


_PREFIXES = {"info": "", "warning": "Warning: ", "screen": "Warning: ", "error": "Error: "}
_FLAGS = {"error": "extension error", "screen": "no UI"}


def extensions_of(session: Session) -> ExtensionsView | None:
    background, levels = session.background, tuple(notice.level for notice in session.notices)
    facts = (background.agents, background.servers, levels)
    return ExtensionsView(*facts) if any(facts) else None


def background_of(session: Session) -> tuple[str, ...]:
    background = session.background
    is_held_back = background.waking and session.state is State.QUEUED
    return (
        *(f"agent: {name}" for name in background.agents),
        *(f"server: {name}" for name in background.servers),
        *(["wake-up: waiting to start"] if is_held_back else []),
    )


def notices_of(session: Session) -> tuple[str, ...]:
    return tuple(_PREFIXES[notice.level] + notice.text for notice in session.notices)


def extension_flags(session: Session) -> tuple[str, ...]:
    """Returns the flags for the notices of the latest run, and for servers."""
    levels = {notice.level for notice in session.notices if notice.run == session.run_number}
    flags = tuple(flag for level, flag in _FLAGS.items() if level in levels)
    return (*flags, "server running") if session.background.servers else flags


def waiting_for_agents(session: Session) -> str | None:
    """Returns the row's line if the run is only waiting for background agents."""
    agents = session.background.agents
    if not agents or (session.worker and session.worker.busy):
        return None
    return f"Waiting for {plural(len(agents), 'background agent')}: {', '.join(agents)}"
