"""The steps that commit a worktree and push its branch. Their order is in domain/repository/publishing.py."""

from pathlib import Path

from attrs import evolve

from ...domain.errors import Code, Refusal
from ...domain.repository.occupancy import require_idle_worktree
from ...domain.repository.operations import OperationStep, StepEnded, StepOutcome
from ...domain.repository.publishing import Publishing
from ...domain.session.landing import WorktreeReady
from ...domain.session.parts.notes import Topic
from ...domain.session.work import Published
from ...workspace.making import worktrees
from ...workspace.making.stale_locks import mend_and_unlock
from ...workspace.publishing import pushing
from ...workspace.publishing.committing import commit_pending
from ...workspace.publishing.history import fold_for_push
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git

_FILES_NAMED = 1000


class PublishingSteps:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    async def take(self, publishing: Publishing, git: Git) -> StepEnded:
        match publishing.step:
            case OperationStep.COMMIT:
                return await self._commit(publishing, git)
            case OperationStep.PUSH if publishing.remote:
                if publishing.tip and not publishing.as_is:
                    arguments = publishing.worktree, publishing.tip, publishing.remote
                    await run_git(pushing.refuse_others_commits, git, *arguments)
                is_new, said = await run_git(pushing.push_branch, git, publishing.worktree, publishing.remote)
                return StepEnded(evolve(publishing, has_pushed=is_new, remote_said=said))
            case OperationStep.REPORT if publishing.session in self._hub.directory.sessions:
                await self._hub.router.ask(publishing.session, _news(publishing))
        return StepEnded(publishing)

    async def _commit(self, publishing: Publishing, git: Git) -> StepEnded:
        active = self._hub.directory.active
        session = self._hub.directory.latest(publishing.session)
        # Again, as this may have waited. No run can start in the worktree from now until it is over.
        is_for_plan, verb = publishing.is_for_plan, publishing.verb
        worktree = (
            publishing.worktree if is_for_plan else require_idle_worktree(session, active.values(), verb)
        )
        if is_for_plan and session.plan and not any(each.session for each in session.plan.progress.values()):
            # The user may have committed since the planner began, such as the tests that it is to pass.
            worktree = await run_git(worktrees.begin_at_targets_tip, git, worktree)
            await self._hub.router.ask(session.id, WorktreeReady(worktree, session.notes.get(Topic.WORKTREE)))
        publishing = evolve(publishing, worktree=worktree, message=publishing.message or session.name)
        committed = await run_git(_commit, git, publishing)
        return StepEnded(committed, StepOutcome.DONE if publishing.pushes else StepOutcome.SKIP)


def _commit(git: Git, publishing: Publishing) -> Publishing:
    worktree, branch = publishing.worktree, f"refs/heads/{publishing.worktree.branch}"
    worktrees.require_repository(git)
    # First, so that nothing is committed for a push that has nowhere to go.
    remote = pushing.choose_remote(git, worktree.branch, publishing.remote) if publishing.pushes else None
    mend_and_unlock(git, worktree)
    has_folder = Path(worktree.path).exists()
    before = git.at(worktree.path).commit("HEAD") if has_folder else git.commit(branch)
    tip = commit_pending(git, worktree, publishing.message or "")
    if tip != git.commit(branch):
        raise Refusal(
            f"Its work is committed as {tip[:8]}, but its worktree has left {worktree.branch}, which has "
            f"other commits. Have the session bring its work to that branch, then {publishing.verb} again.",
            Code.WRONG_STATE,
        )
    paths = git.names("diff-tree", "-r", "-z", "--name-only", "--no-renames", before, tip) if before else []
    files = tuple(path for path in paths if path not in worktree.copied)[:_FILES_NAMED]
    final = fold_for_push(git, worktree, tip, as_is=publishing.as_is) if publishing.pushes else tip
    return evolve(
        publishing,
        remote=remote,
        tip=final,
        has_committed=tip != before,
        files=files,
        has_folded=final != tip,
    )


def _news(publishing: Publishing) -> Published:
    """Returns what the row is told, as whoever asked may have gone."""
    if publishing.failure:
        return Published(failure=publishing.failure.text)
    if publishing.pushes and publishing.tip:
        return Published(
            pushed=f"Pushed {publishing.worktree.branch} to {publishing.remote}, at {publishing.tip[:8]}."
        )
    return Published()
