"""Works out a session's row from its record. Only the supervisor does this; clients get finished rows."""

from functools import lru_cache

from ..session import review_gate
from ..session.comparison import current_comparison, has_landed_by_hand, landing_of
from ..session.parts.family import USERS_PI_PREFIX
from ..session.parts.landing import Forecast, Landing, QueuePlace
from ..session.parts.notes import Topic
from ..session.plans import editing
from ..session.plans.tasks import has_landed
from ..session.plans.texts import out_of_reach
from ..session.record import Session
from ..session.state import State
from ..text import error_gist, one_line
from ..worktree import CheckResult, Worktree
from .overlaps import Overlap
from .row import (
    AttemptView,
    LaunchView,
    LimitView,
    OpenDialog,
    PlanView,
    PullRequestView,
    Row,
    StaleView,
    TaskView,
    VerdictView,
    WaitView,
    WorktreeView,
    iso,
)
from .wording import (
    activity_of,
    background_of,
    extension_flags,
    extensions_of,
    model_notes,
    notices_of,
    summary_of,
)

# The flag for each topic of note that has one.
_FLAGS = {
    Topic.TRUST: ".pi/ skipped",
    Topic.ENVIRONMENT: "new env",
    Topic.CHECKOUTS_CODE: "uses checkout",
    Topic.CHANGED_CHECKOUT: "changed checkout",
    Topic.DISCARDED_IN_CHECKOUT: "edits discarded",
    Topic.POWER_CUT: "power cut",
    Topic.LEFTOVERS: "processes left",
}


def row_of(
    session: Session, overlap: Overlap, place: QueuePlace | None = None, forecast: Forecast | None = None
) -> Row:
    conversation, work, launch, outcome = session.conversation, session.work, session.launch, session.outcome
    state, worker, tree = session.state, session.worker, work.worktree

    dialog = session.open_dialog if state is State.NEEDS_INPUT else None
    # A session whose card waits for the user's signature, or whose CI has failed, is shown as needing input.
    can_ask_for_signature = state in (State.IDLE, State.NEEDS_INPUT) and not dialog
    request = (session.membership.awaited_signature if can_ask_for_signature else None) or session.ci_failure
    publication, compared = session.publication, current_comparison(session)
    silence = publication.silence if session.open else None
    pid = worker.pid if worker else None
    runs_shell_job = session.run and session.run.job == "shell"
    undelivered, verdict = session.undelivered, session.review.current
    landing = place.landing if place else landing_of(session)
    queue_summary = place.landing.reason if place and not session.run else None

    return Row(
        id=session.id,
        name=session.name,
        state=State.NEEDS_INPUT if request else state,
        process="alive" if pid or runs_shell_job else "exited",
        pid=pid,
        summary=one_line(publication.activity or request or queue_summary or summary_of(session)),
        question=dialog.question if dialog else request or outcome.question,
        options=(dialog.options if dialog else outcome.options) or None,
        error=outcome.error,
        last_text=conversation.last_text,
        pending=len(undelivered),
        cwd=work.cwd,
        project=work.project,
        worktree=_worktree(tree) if tree else None,
        session_file=None if launch.shell else conversation.file,
        session_id=conversation.pi_id,
        model=conversation.model or launch.model,
        agent=launch.agent,
        parent=_parent_row(session),
        tags=session.tags,
        pinned=session.pinned,
        unread=session.unread,
        archived=session.archived,
        usage=conversation.usage + session.summary.usage,
        created_at=iso(session.created_at),
        updated_at=iso(session.updated_at),
        dialog=OpenDialog(dialog.id, dialog.kind) if dialog else None,
        unsent=tuple(one_line(reply.text, 100) for reply in undelivered),
        notes=_notes(session, overlap, landing),
        flags=_flags(session, overlap) + extension_flags(session),
        refs=(*session.refs, f"#{publication.pull_request.number}")
        if publication.pull_request
        else session.refs,
        changes=None if session.only_reads else work.changes,
        check=(place and place.check)
        or work.check
        or (CheckResult("pending") if session.check_command else None),
        overlaps=overlap.sessions,
        conflicts=compared.conflicts,
        activity=one_line(activity_of(session)) if state is State.WORKING else None,
        command=launch.shell,
        output_file=conversation.file if launch.shell else None,
        exit_status=session.shell_job.exit_status,
        after=session.family.after,
        has_run=session.has_run,
        only_reads=session.only_reads,
        hosted=bool(worker and worker.hosted),
        attached=session.terminal.attached,
        sandbox=session.sandbox is not None,
        fenced=session.is_kept_out,
        landing=landing,
        forecast=forecast,
        ports=work.ports,
        attempt=_attempt(session),
        launch=_launch(session),
        limit=_limit(session),
        retry_at=_retry_at(session),
        background=background_of(session),
        notices=notices_of(session),
        extensions=extensions_of(session),
        waiting=_waiting(session),
        marked_done=state is State.COMPLETED and outcome.before_done is not None,
        revertible=session.revertible,
        review=VerdictView(verdict.status, verdict.round, verdict.reviewer) if verdict else None,
        reviews=session.reviews,
        plan=_plan(session),
        task=_task(session),
        published=publication.pushed,
        pushed=compared.is_pushed,
        behind=compared.behind,
        incoming=compared.incoming,
        pull_request=_pull_request(session),
        stale=StaleView(iso(silence.since) if silence.since else None, silence.cause) if silence else None,
        stranger=work.is_strangers,
        machine=session.journey.bound_for or (session.journey.place if session.run else None),
        kept=len(undelivered) if session.journey.place else 0,
    )


def _worktree(tree: Worktree) -> WorktreeView:
    target, remote = str(tree.target) if tree.target else None, tree.target.remote or None
    return WorktreeView(
        tree.path, tree.branch, tree.base, target, tree.status, remote, tree.is_for_existing_branch
    )


def _pull_request(session: Session) -> PullRequestView | None:
    if (request := session.publication.pull_request) is None:
        return None
    failed = tuple(each.name for each in session.publication.unsent_failures)
    comments = sum(bool(each.author) for each in session.review.unsent)
    return PullRequestView(
        request.number, request.url, request.state, request.checks, request.review, failed, comments
    )


def _task(session: Session) -> str | None:
    task = session.family.task
    return task.name if task and (session.lands_by_itself or has_landed(session)) else None


# A plan's row is made afresh at each change, and nearly all its tasks are as they were.
_task_view = lru_cache(maxsize=4096)(TaskView)


def _plan(session: Session) -> PlanView | None:
    if (plan := session.plan) is None:
        return None
    planned, tasks = plan.outline.tasks, []
    for name, status in plan.schedule.statuses.items():
        progress = plan.progress.get(name)
        tasks.append(
            _task_view(
                name, planned[name].after, progress.session if progress and progress.has_row else None, status
            )
        )
    return PlanView(
        editing.status_of(session), tuple(tasks), plan.revision, round(session.budget.total.dollars, 9)
    )


def _waiting(session: Session) -> WaitView | None:
    wait = session.run.wait if session.run and session.state is State.QUEUED else None
    return WaitView(wait.kind, wait.on, iso(wait.until) if wait.until else None) if wait else None


def _launch(session: Session) -> LaunchView | None:
    launch = session.launch
    values = (launch.thinking, launch.check, launch.budget, launch.timeout)
    return LaunchView(*values) if any(values) else None


def _attempt(session: Session) -> AttemptView | None:
    if not session.attempts:
        return None
    seconds = round(sum(run.seconds for run in session.history.runs), 3)
    return AttemptView(session.attempts.index(session.id) + 1, session.rivals, seconds, session.attempt_label)


def _limit(session: Session) -> LimitView | None:
    if session.run and session.run.provider.limits:
        limit = session.run.provider.limits[0]
        fallback = session.conversation.model if session.models.returns_to else None
        return LimitView(limit.model, iso(limit.retry_at), one_line(error_gist(limit.reason), 400), fallback)
    return None


def _retry_at(session: Session) -> str | None:
    retry_at = session.run.provider.retry_at if session.run and session.state is State.QUEUED else None
    return iso(retry_at) if retry_at else None


def _parent_row(session: Session) -> str | None:
    """Returns the id of the session's parent, unless that is the user's own Pi, which has no row."""
    lineage = session.family.lineage
    return lineage.parent if lineage and not lineage.parent.startswith(USERS_PI_PREFIX) else None


def _notes(session: Session, overlap: Overlap, landing: Landing | None) -> tuple[str, ...]:
    # What the latest merge left on the row is out of date once the user has landed the work.
    outdated = session.work.landing.reason if session.work.landing and has_landed_by_hand(session) else None
    notes = [overlap.note, *(note for note in session.notes.values() if note != outdated)]
    if (verdict := session.review.current) and verdict.status in ("needs_fix", "failed") and not session.run:
        notes.append(review_gate.words_for(verdict))
    if session.journey.place and session.open and not session.run:
        notes.append(f"It is here for now, and runs on {session.journey.place}.")
    if session.journey.is_spread and session.open and not (session.plan and session.plan.is_finished):
        notes.append(
            "Its tasks run on any machine and land on this one, so it advances only while those are linked."
        )
    notes += out_of_reach(session)
    notes += model_notes(session).values()
    # The row says why a merge was turned back, as whoever asked for the merge may have gone.
    if landing and (landing.status in ("conflict", "failed") or has_landed_by_hand(session)):
        notes.append(landing.reason)
    return tuple(filter(None, notes))


def _flags(session: Session, overlap: Overlap) -> tuple[str, ...]:
    flags = [flag for topic, flag in _FLAGS.items() if topic in session.notes] if session.notes else []
    flags += ["shared folder"] if overlap.shares_folder else []
    return (*flags, *model_notes(session))
