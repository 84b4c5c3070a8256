"""The steps that land a session's work on its target. Their order is in domain/repository/steps.py."""

from pathlib import Path

from attrs import evolve

from ...domain.errors import Code, Refusal
from ...domain.repository import occupancy
from ...domain.repository.operations import Merging, OperationStep
from ...domain.repository.steps import StepEnded, StepOutcome
from ...domain.session import events
from ...domain.session.parts.work import Landing
from ...domain.text import one_line
from ...domain.worktree import Worktree
from ...persistence.folders import StoreFolders
from ...workspace import combining, target_branch, worktrees
from ...workspace.checkout_update.plan import TargetMoved, Update
from ...workspace.checkout_update.staging import stage
from ...workspace.committing import commit_pending
from ...workspace.hooks import run_hook
from ...workspace.retiring import retire_merged
from ...workspace.runner import Git, GitFailed
from ...workspace.stale_locks import clear_worktree_locks
from ..git_threads import run_git
from ..roster.directory import Directory
from ..roster.router import Router
from .removing import delete_files, unregister


class MergingSteps:
    def __init__(self, directory: Directory, router: Router, folders: StoreFolders) -> None:
        self._directory = directory
        self._router = router
        self._folders = folders

    async def take(self, merge: Merging, git: Git) -> StepEnded:
        try:
            return await self._take(merge, git)
        except TargetMoved:
            return StepEnded(merge, StepOutcome.TARGET_MOVED)

    async def _take(self, merge: Merging, git: Git) -> StepEnded:
        match merge.step:
            case OperationStep.ANNOUNCE:
                await self._tell(merge.session, events.LandingChanged(Landing("queued")))
            case OperationStep.COMMIT:
                return await self._commit(merge, git)
            case OperationStep.COMBINE:
                return await self._combine(merge, git)
            case OperationStep.SEND_BACK:
                await self._send_back(merge, git)
            case OperationStep.STAGE if merge.checkout:
                # No further run can start there now.
                occupancy.require_no_writer(merge.checkout, self._directory.active.values())
                await run_git(stage, git.at(merge.checkout), _update(merge), merge.worktree.seed)
            case OperationStep.SWAP:
                await run_git(target_branch.advance, git, merge.worktree, merge.checkout, _update(merge))
            case OperationStep.ROLL_BACK:
                if not await run_git(target_branch.roll_back, git, merge.checkout, _update(merge)):
                    return StepEnded(merge, StepOutcome.SKIP)
            case OperationStep.RECORD_LANDED:
                await self._record_landed(merge)
            case OperationStep.RUN_HOOK if merge.checkout and merge.after != merge.before:
                checkout = git.at(merge.checkout)
                if complaint := await run_git(
                    run_hook, checkout, "post-merge", lambda: ["0"], inside=checkout
                ):
                    return StepEnded(_remarking(merge, complaint))
            case OperationStep.SET_ASIDE:
                return await self._set_aside(merge, git)
            case OperationStep.UNREGISTER:
                return await unregister(merge, git)
            case OperationStep.DELETE:
                await delete_files(merge)
            case OperationStep.REPORT:
                await self._report(merge)
        return StepEnded(merge)

    async def _commit(self, merge: Merging, git: Git) -> StepEnded:
        # Again, as the merge may have waited. From now on no run can start in the worktree.
        session, active = self._directory.find(merge.session), self._directory.active
        worktree = occupancy.require_mergeable(
            active.get(session.id, session), merge.request, active.values()
        )
        _, checkout = await run_git(combining.locate_target, git, worktree)
        if checkout:
            occupancy.require_no_writer(checkout, active.values())
        tip = await run_git(_mend_and_commit, git, worktree, session.name)
        return StepEnded(evolve(merge, worktree=worktree, tip=tip))

    async def _combine(self, merge: Merging, git: Git) -> StepEnded:
        assert merge.tip
        title, target = self._directory.find(merge.session).name, merge.worktree.target
        before, checkout = await run_git(combining.locate_target, git, merge.worktree)
        try:
            after = await run_git(
                combining.combine, git, before, merge.tip, title, squash=merge.request.squash
            )
        except combining.Conflict as conflict:
            if merge.request.resolve:
                return StepEnded(evolve(merge, conflicts=tuple(conflict.files)), StepOutcome.CONFLICT)
            raise Refusal(
                f"It conflicts with {target} in {one_line(', '.join(conflict.files), 600)}. Your checkout is "
                f"unchanged. `agent-board merge {merge.session} --resolve` has the session resolve that.",
                Code.CONFLICT,
                target=target,
                files=conflict.files,
            ) from None
        combined = evolve(merge, before=before, after=after, checkout=checkout)
        return StepEnded(combined, StepOutcome.SKIP if after == before else StepOutcome.DONE)

    async def _send_back(self, merge: Merging, git: Git) -> None:
        if self._directory.find(merge.session).launch.shell:
            raise Refusal(
                f"It conflicts with {merge.worktree.target}, and a shell job can't resolve that. "
                f"Merge {merge.worktree.target} in {merge.worktree.path} by hand.",
                Code.CONFLICT,
                target=merge.worktree.target,
                files=list(merge.conflicts),
            )
        started = await run_git(combining.start_resolving, git, merge.worktree)
        conflicted = events.Conflicted(
            f"resolve-{merge.id}", merge.worktree.target or "", merge.conflicts, started
        )
        await self._tell(merge.session, conflicted)

    async def _record_landed(self, merge: Merging) -> None:
        worktree = merge.worktree
        for session_id in self._rows_with_worktree(merge):
            await self._tell(session_id, events.Landed(_landed(merge)))
        for other in list(self._directory.sessions.values()):
            if other.work.worktree and other.work.worktree.target == worktree.branch:
                await self._tell(other.id, events.Retargeted(worktree.source, worktree.target))

    async def _set_aside(self, merge: Merging, git: Git) -> StepEnded:
        assert merge.tip
        session, sessions = self._directory.find(merge.session), self._directory.sessions
        keep = self._folders.kept(merge.session) / merge.id
        if user := occupancy.user_of_worktree(session, sessions, at_rest_too=True, children_too=True):
            return await self._keep_worktree(merge, f"{user.id} ({user.name}) uses it", has_more_work=False)
        try:
            retired = await run_git(retire_merged, git, merge.worktree, merge.id, merge.tip, keep)
        except (GitFailed, OSError) as error:
            return await self._keep_worktree(merge, str(error).rstrip("."))
        if retired.kept_because:
            return await self._keep_worktree(merge, retired.kept_because)
        if retired.moved:
            names = one_line(", ".join(retired.moved), 300)
            merge = _remarking(
                merge,
                f"Ignored or hidden from git, and so not merged: {names}. That is in {keep} until a purge.",
            )
        return StepEnded(evolve(merge, branch_tip=retired.branch_tip))

    async def _keep_worktree(self, merge: Merging, reason: str, *, has_more_work: bool = True) -> StepEnded:
        for session_id in self._rows_with_worktree(merge):
            await self._tell(session_id, events.WorktreeKept(has_more_work))
        return StepEnded(_remarking(merge, f"The worktree was kept: {reason}."), StepOutcome.SKIP)

    async def _report(self, merge: Merging) -> None:
        if merge.landed:
            await self._tell(merge.session, events.LandingChanged(_landed(merge), merge.request.key))
        elif merge.failure is None:
            await self._tell(merge.session, events.LandingChanged(Landing("conflict"), merge.request.key))
        elif not self._has_landed_otherwise(merge):
            is_conflict = merge.failure.code is Code.CONFLICT
            landing = Landing("conflict" if is_conflict else "failed", reason=merge.failure.text)
            await self._tell(merge.session, events.LandingChanged(landing))

    def _has_landed_otherwise(self, merge: Merging) -> bool:
        """True if the merge of a row that shares the worktree came first."""
        session = self._directory.sessions.get(merge.session)
        return bool(session and session.work.landing and session.work.landing.status == "landed")

    def _rows_with_worktree(self, merge: Merging) -> list[str]:
        sessions = self._directory.sessions
        sharers = occupancy.sharers(sessions[merge.session], sessions) if merge.session in sessions else []
        return [merge.session, *(each.id for each in sharers)]

    async def _tell(self, session_id: str, event: events.Event) -> None:
        """Returns once the row has the event on disk, or has been purged."""
        if session_id in self._directory.sessions:
            await self._router.ask(session_id, event)


def _mend_and_commit(git: Git, worktree: Worktree, title: str) -> str:
    worktrees.mend(git, worktree)
    if Path(worktree.path).exists():
        # The session's own git may have been killed.
        clear_worktree_locks(git, worktree)
    return commit_pending(git, worktree, title)


def _update(merge: Merging) -> Update:
    assert merge.worktree.target and merge.before and merge.after
    return Update(
        merge.id, merge.worktree.target, merge.before, merge.after, f"merge {merge.worktree.branch}"
    )


def _landed(merge: Merging) -> Landing:
    return Landing("landed", merge.after, " ".join((f"Merged into {merge.worktree.target}.", *merge.remarks)))


def _remarking(merge: Merging, remark: str) -> Merging:
    return evolve(merge, remarks=(*merge.remarks, remark))
