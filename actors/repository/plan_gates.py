"""What work must meet to land if it is part of a plan, beyond the checks of any landing."""

from ...domain.errors import Code, Refusal
from ...domain.repository import occupancy
from ...domain.repository.offers import folder_in_checkout
from ...domain.session.record import Session
from ...domain.text import one_line
from ...workspace.records.repository import Records
from ...workspace.review import gate
from ...workspace.review.trees import Trees, list_changes
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import open_records, run_git, run_in_records


async def require_fit_for_plan(hub: Hub, task: Session, git: Git) -> None:
    """Refuses work that changes a protected path, or that lacks a pass for this very diff and needs one.

    That holds for a plan's task wherever it lands, and for whatever lands on a plan's branch.
    """
    sessions, lineage = hub.directory.sessions, task.family.lineage
    is_task = task.family.task and lineage
    plan = sessions.get(lineage.parent) if is_task and lineage else occupancy.owner_of_target(task, sessions)
    if not (plan and plan.plan):
        return
    needs_review = plan.plan.outline.review or await run_git(gate.reviewer_of, git, task) is not None
    if needs_review or plan.plan.outline.protect:
        records = await open_records(git, hub.folders, task)
        diff, verdict = await run_in_records(gate.diff_of, records, task), task.review.verdict
        if paths := await run_in_records(_protected_changes, records, plan, diff.trees):
            raise Refusal(
                f"It changes {one_line(', '.join(paths), 600)}, which the plan protects. Take that back.",
                Code.NOT_ALLOWED,
                files=paths[:1000],
            )
        has_passed = verdict and (verdict.status, verdict.diff) == ("passed", diff.digest)
        if needs_review and diff.digest and not has_passed:
            raise Refusal(
                "In a plan, work lands only once a review has passed it, and none has passed the files as "
                f"they are now. `agent-board review {task.id}` has them reviewed.",
                Code.CHECK_NOT_PASSED,
            )


def _protected_changes(records: Records, plan: Session, work: Trees) -> list[str]:
    assert plan.plan and plan.work.worktree
    outline, folder = plan.plan.outline, folder_in_checkout(plan)
    paths = [each.path for each in list_changes(records.git, work) if outline.protects(each.path, folder)]
    users = records.git.commit(plan.work.worktree.target.ref) if paths else None
    if users is None:
        return paths
    # A task that takes in the user's branch brings their own changes to those paths along.
    unlike_users = {each.path for each in list_changes(records.git, Trees(users, work.after))}
    return [path for path in paths if path in unlike_users]
