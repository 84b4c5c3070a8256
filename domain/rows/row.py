"""A session as clients see it. Its fields are the JSON of `list`, `show` and `events`."""

from datetime import UTC, datetime
from typing import Literal

from attrs import frozen

from ..session.parts.conversation import DialogKind
from ..session.parts.usage import Usage
from ..session.parts.work import Landing
from ..session.record import Session
from ..session.state import State
from ..text import error_gist, gist, one_line
from ..worktree import Changes, Check
from .overlaps import Company


@frozen
class OpenDialog:
    id: str
    kind: DialogKind


@frozen
class WorktreeView:
    path: str
    branch: str
    base: str | None
    target: str | None
    status: Literal["planned", "ready", "merged"]


@frozen
class Row:
    id: str
    name: str
    state: State
    process: Literal["alive", "exited"]
    pid: int | None
    summary: str
    question: str | None
    options: tuple[str, ...] | None
    error: str | None
    last_text: str | None
    pending: int
    cwd: str
    project: str
    worktree: WorktreeView | None
    session_file: str | None
    session_id: str | None
    model: str | None
    agent: str | None
    parent: str | None
    tags: tuple[str, ...]
    pinned: bool
    unread: bool
    archived: bool
    usage: Usage
    created_at: str
    updated_at: str
    dialog: OpenDialog | None
    # The start of each undelivered reply.
    unsent: tuple[str, ...]
    notes: tuple[str, ...]
    # A word or two for each note that belongs on the row's own line.
    flags: tuple[str, ...]
    refs: tuple[str, ...]
    changes: Changes | None
    check: Check | None
    # Unmerged sessions that change a file which this one changes too.
    overlaps: tuple[str, ...]
    # What it is doing this moment, where `summary` may be the summary model's.
    activity: str | None
    # A shell job's command, output file and exit status.
    command: str | None
    output_file: str | None
    exit_status: int | None
    after: tuple[str, ...]
    hosted: bool
    attached: bool
    landing: Landing | None

    @property
    def mid_run(self) -> bool:
        return not self.state.settled or self.dialog is not None


_FLAGS = {
    "trust": ".pi/ skipped",
    "environment": "new env",
    "leftovers": "processes left",
    "folder": "shared folder",
}


def row_of(session: Session, company: Company) -> Row:
    dialog = session.open_dialog if session.state is State.NEEDS_INPUT else None
    pid = session.worker.pid if session.worker else None
    tree, shell, lineage = session.work.worktree, session.launch.shell, session.family.lineage
    # A card that waits for the user's signature needs input.
    signing = (
        session.membership.awaited_signature
        if session.state in (State.IDLE, State.NEEDS_INPUT) and not dialog
        else None
    )
    undelivered = session.undelivered
    return Row(
        id=session.id,
        name=session.name,
        state=State.NEEDS_INPUT if signing else session.state,
        process="alive" if pid or (session.run and session.run.job == "shell") else "exited",
        pid=pid,
        summary=one_line(signing or _summary(session)),
        question=dialog.question if dialog else signing or session.outcome.question,
        options=(dialog.options if dialog else session.outcome.options) or None,
        error=session.outcome.error,
        last_text=session.conversation.last_text,
        pending=len(undelivered),
        cwd=session.work.cwd,
        project=session.work.project,
        worktree=WorktreeView(tree.path, tree.branch, tree.base, tree.target, tree.status) if tree else None,
        session_file=None if shell else session.conversation.file,
        session_id=session.conversation.pi_id,
        model=session.conversation.model or session.launch.model,
        agent=session.launch.agent,
        parent=lineage.parent if lineage and not lineage.parent.startswith("pi-") else None,
        tags=session.tags,
        pinned=session.pinned,
        unread=session.unread,
        archived=session.archived,
        usage=session.conversation.usage + session.summary.usage,
        created_at=iso(session.created_at),
        updated_at=iso(session.updated_at),
        dialog=OpenDialog(dialog.id, dialog.kind) if dialog else None,
        unsent=tuple(one_line(reply.text, 100) for reply in undelivered),
        refs=session.refs,
        notes=tuple(filter(None, (company.note, *session.notes.values(), _merge_failure(session)))),
        flags=tuple(
            flag
            for topic, flag in _FLAGS.items()
            if topic in session.notes or (topic == "folder" and company.note and not company.overlaps)
        ),
        changes=session.work.changes,
        check=session.work.check or (Check("pending") if session.launch.check else None),
        activity=one_line(_activity(session)) if session.state is State.WORKING else None,
        command=shell,
        output_file=session.conversation.file if shell else None,
        exit_status=session.shell_job.exit_status,
        after=session.family.after,
        hosted=bool(session.worker and session.worker.hosted),
        attached=session.terminal.attached,
        overlaps=company.overlaps,
        landing=session.work.landing,
    )


def _merge_failure(session: Session) -> str | None:
    """Returns why its merge was turned back, as whoever asked for that may have gone."""
    landing = session.work.landing
    return landing.reason if landing and landing.status in ("conflict", "failed") else None


def _summary(session: Session) -> str:
    run, dialog = session.run, session.open_dialog
    match session.state:
        case State.FAILED:
            return error_gist(session.outcome.error or "Failed")
        case State.NEEDS_INPUT:
            return dialog.question if dialog else session.outcome.question or ""
        case State.QUEUED:
            return (run and run.waiting_for) or "Waiting to start"
        case State.WORKING:
            # The model's line gives way to anything unusual.
            worker = session.worker
            usual = (
                worker
                and worker.busy
                and not (worker.quiet_minutes or worker.retry_until or worker.compacting)
            )
            return (usual and (session.family.progress or session.summary.digest)) or _activity(session)
        case State.STOPPED:
            return session.outcome.stopped_because or "Stopped"
        case State.IDLE | State.COMPLETED:
            return (
                session.summary.digest
                or gist(session.conversation.last_text or "", latest=bool(session.launch.shell))
                or "Finished"
            )


def _activity(session: Session) -> str:
    run, worker = session.run, session.worker
    quiet = f"quiet for {worker.quiet_minutes} min · " if worker and worker.quiet_minutes else ""
    if run and run.job == "shell":
        return gist(session.conversation.last_text or "", latest=True) or f"$ {session.launch.shell}"
    if run and run.slow_git and not (worker and worker.busy):
        return f"Waiting for {run.slow_git} in {session.work.project}"
    if worker and worker.waits:
        return "Waiting for its children"
    if run and run.job:
        return quiet + (
            "Making its worktree ready…" if run.job == "prepare" else f"Checking: {session.launch.check}"
        )
    if worker and worker.tools:
        return quiet + worker.tools[-1][1]
    if worker and worker.compacting:
        return quiet + "Compacting its context…"
    if run and run.status:
        return quiet + run.status
    if run and (run.last or (worker and worker.busy)):
        return quiet + (gist(session.conversation.last_text or "", latest=True) or "Thinking…")
    return quiet + "Starting…"


def iso(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="milliseconds")
