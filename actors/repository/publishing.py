"""The steps that commit a worktree and push its branch. Their order is in domain/repository/publishing.py."""

from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from attrs import evolve

from ...domain.errors import Code, Refusal
from ...domain.repository import occupancy
from ...domain.repository.occupancy import require_idle_worktree
from ...domain.repository.operations import OperationStep, StepEnded, StepOutcome
from ...domain.repository.publishing import Proposing, Publishing, by_hand
from ...domain.session.landing import WorktreeReady
from ...domain.session.parts.notes import Topic
from ...domain.session.parts.publication import Publication
from ...domain.session.publishing import Published, Push
from ...domain.text import one_line
from ...workspace.making import worktrees
from ...workspace.making.stale_locks import mend_and_unlock
from ...workspace.publishing import pushing
from ...workspace.publishing.committing import commit_pending
from ...workspace.publishing.history import fold_for_push
from ...workspace.remotes import branches
from ...workspace.runner import Git, GitFailed
from ..hub import Hub
from ..kernel.git_threads import run_git
from ..remotes.fetcher import WHEN_ASKED, Fetcher
from .messages import message_for

_FILES_NAMED = 1000
Pushing = TypeVar("Pushing", bound=Publishing)


class PublishingSteps:
    def __init__(self, hub: Hub, fetcher: Fetcher) -> None:
        self._hub = hub
        self._fetcher = fetcher

    async def take(self, publishing: Publishing, git: Git) -> StepEnded:
        match publishing.step:
            case OperationStep.COMMIT:
                return await self._commit(publishing, git)
            case OperationStep.PUSH:
                return StepEnded(await run_git(_push, git, publishing))
            case OperationStep.REPORT if session := self._hub.directory.sessions.get(publishing.session):
                news = _news(publishing)
                others = occupancy.sharers(session, self._hub.directory.sessions) if news.push else []
                for each in (session, *(other for other in others if other.work.has_ready_worktree)):
                    await self._hub.router.ask(each.id, news)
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
            worktree, _ = await self._fetcher.with_fresh_target(session, worktree, git)
            worktree = await run_git(worktrees.begin_at_targets_tip, git, worktree)
            await self._hub.router.ask(session.id, WorktreeReady(worktree, session.notes.get(Topic.WORKTREE)))
        message = publishing.message or message_for(self._hub, session.id)
        publishing = evolve(publishing, worktree=worktree, message=message)
        if publishing.pushes and publishing.destination is None:
            # First, so that nothing is committed for a push that has nowhere to go.
            publishing = await run_git(with_destination, git, publishing, session.publication)
            # Others may have taken commits off the remote. If it can't be reached, the push will say so.
            await self._fetcher.fetch(
                str(git.folder), worktree.remote_branches, git.variables, patience=WHEN_ASKED
            )
        committed = await run_git(_commit, git, publishing)
        return StepEnded(committed, StepOutcome.DONE if publishing.pushes else StepOutcome.SKIP)


def with_destination(git: Git, publishing: Pushing, known: Publication) -> Pushing:
    """Settles which remote branch the work is pushed to, and in which it is to end up."""
    worktree, request = publishing.worktree, known.pull_request
    worktrees.require_repository(git)
    if request and request.is_open and worktree.pushes_to and publishing.remote is None:
        return evolve(publishing, destination=worktree.pushes_to, upstream=known.into)
    destination, upstream = branches.destination_of(git, worktree, publishing.remote, known.arrivals), None
    # If the remote can't be reached, the push will say so.
    with suppress(GitFailed):
        upstream = branches.upstream_for(git, worktree)
    return evolve(publishing, destination=destination, upstream=upstream)


def _push(git: Git, publishing: Publishing) -> Publishing:
    worktree, tip, destination = publishing.worktree, publishing.tip, publishing.destination
    assert tip
    # One that an earlier version has stored has only its remote.
    destination = destination or branches.destination_of(git, worktree, publishing.remote, 0)
    if not publishing.as_is:
        pushing.refuse_others_commits(git, worktree, tip, destination)
    is_new, said = pushing.push_branch(git, worktree, tip, destination)
    return evolve(publishing, destination=destination, is_on_remote=True, has_pushed=is_new, remote_said=said)


def _commit(git: Git, publishing: Publishing) -> Publishing:
    worktree, branch = publishing.worktree, f"refs/heads/{publishing.worktree.branch}"
    worktrees.require_repository(git)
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
        tip=final,
        has_committed=tip != before,
        files=files,
        has_folded=final != tip,
    )


def _news(publishing: Publishing) -> Published:
    """Returns what the row is told, as whoever asked may have gone."""
    failure = publishing.failure.text if publishing.failure else None
    if not (publishing.is_on_remote and publishing.tip and publishing.destination):
        return Published(failure=failure)
    push = Push(publishing.tip, publishing.destination, publishing.upstream)
    if isinstance(publishing, Proposing):
        files = one_line(", ".join(publishing.conflicts), 300)
        remark = f"The branch conflicts with {publishing.upstream} in {files}. " if files else ""
        remark += by_hand(publishing) if publishing.by_hand_because else ""
        push = evolve(push, is_proposed=True, pull_request=publishing.pull_request, remark=remark)
    return Published(push, failure)
