"""A merge's steps before and after its time in the queue. Their order is in domain/repository/merging.py."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import trio
from attrs import evolve

from ...domain.errors import Code, Refusal
from ...domain.repository import landing_texts, occupancy
from ...domain.repository.merging import Merging, require_mergeable, require_revertible
from ...domain.repository.offers import Offer, has_confined_work, has_fenced_work, offer_of
from ...domain.repository.operations import OperationStep, StepEnded, StepOutcome
from ...domain.session.inputs import Event
from ...domain.session.landing import (
    Landed,
    LandingChanged,
    Retargeted,
    SeedsLanded,
    SentBack,
    WorkGivenBack,
    WorktreeKept,
)
from ...domain.session.parts.landing import LandedWork
from ...domain.session.plans.running import BranchMoved
from ...domain.session.plans.texts import left_out_of_merge
from ...domain.session.record import Session
from ...domain.text import one_line
from ...domain.worktree import Changes, Target, Worktree
from ...workspace import checkouts, submodules
from ...workspace.comparison import combining
from ...workspace.comparison.base import base_to_name
from ...workspace.hooks import run_hook
from ...workspace.landing import landed_work, target_branch
from ...workspace.making import worktrees
from ...workspace.making.stale_locks import mend_and_unlock
from ...workspace.making.submodule_cloning import follow_moved_submodules
from ...workspace.own_git.folder import OwnGit
from ...workspace.publishing import committing
from ...workspace.publishing.history import has_unfit_history
from ...workspace.publishing.secrets import without_secrets
from ...workspace.records.repository import Records
from ...workspace.removing.retiring import retire_merged
from ...workspace.runner import Git, GitFailed
from ...workspace.unseen_files import unseen_files
from ..hub import Hub
from ..kernel.git_threads import open_records, run_git, run_in_records
from ..kernel.locks import KeyedLock
from .messages import message_for
from .plan_gates import require_fit_for_plan
from .removing import require_folder_had_no_work, unregister

# In one repository. Each may run the user's `pre-commit` hook.
_COMMITS_AT_ONCE = 4


class MergingSteps:
    def __init__(self, hub: Hub, make_worktree: Callable[[Session], Awaitable[object]]) -> None:
        self._hub = hub
        self._make_worktree = make_worktree
        self._committing = KeyedLock(_COMMITS_AT_ONCE)

    async def take(self, merge: Merging, git: Git) -> StepEnded:
        match merge.step:
            case OperationStep.COMMIT if merge.reverts:
                return await self._offer_revert(merge, git)
            case OperationStep.COMMIT:
                return await self._commit(merge, git)
            case OperationStep.SEND_BACK:
                return await self._send_back(merge, git)
            case OperationStep.GIVE_BACK:
                await self._give_back(merge, git)
            case OperationStep.MAKE_AGAIN:
                await self._make_worktree(self._hub.directory.find(merge.session))
            case OperationStep.RECORD_LANDED:
                await self._record_landed(merge, git)
                session = self._hub.directory.sessions.get(merge.session)
                if not (session and occupancy.owner_of_target(session, self._hub.directory.sessions)):
                    return await _with_hint_on_submodules(merge, git)
            case OperationStep.RUN_HOOK if merge.hook_checkout:
                checkout = git.at(merge.hook_checkout)
                if complaint := await run_git(run_hook, checkout, "post-merge", ["0"]):
                    return StepEnded(_remarking(merge, complaint))
            case OperationStep.SET_ASIDE if merge.reverts:
                return StepEnded(merge, StepOutcome.SKIP)
            case OperationStep.SET_ASIDE:
                return await self._set_aside(merge, git)
            case OperationStep.UNREGISTER:
                return await unregister(merge, git)
            case OperationStep.REPORT:
                await self._report(merge)
        return StepEnded(merge)

    async def _commit(self, merge: Merging, git: Git) -> StepEnded:
        session, active = self._hub.directory.latest(merge.session), self._hub.directory.active.values()
        if session.work.worktree and session.work.worktree.status == "merged":
            # It has waited for the merge of a row that shares its worktree.
            return StepEnded(merge, StepOutcome.SKIP)
        # Again, as the merge may have waited. No run can start in the worktree during this step.
        worktree = require_mergeable(session, active)
        if merge.is_for_plan and not session.lands_by_itself:
            return StepEnded(merge, StepOutcome.SKIP)
        message = merge.request.message or message_for(self._hub, session.id)
        await require_folder_had_no_work(session, git, self._hub.folders)
        if session.work.is_strangers and not merge.request.force:
            raise Refusal(
                "A landing would run a stranger's code. --force lands it unchecked.", Code.NOT_ALLOWED
            )
        if not merge.request.force:
            await require_fit_for_plan(self._hub, session, git)
        async with self._committing[session.work.project]:
            tip, fingerprint = await run_git(_mend_and_commit, git, worktree, message)
        has_passed = session.work.check and session.work.check.status == "passed"
        unseen = await run_git(_some_unseen_files, git, worktree) if has_passed else None
        await self._refuse_if_writer_is_at_work(merge, worktree, git)
        sessions = self._hub.directory.sessions
        offer = evolve(
            offer_of(session, sessions, tip, was_confined=worktrees.was_confined(worktree)),
            fingerprint=fingerprint,
            message=await trio.to_thread.run_sync(without_secrets, worktree, message),
            unseen=unseen,
            has_unfit_history=await run_git(has_unfit_history, git, worktree, tip),
        )
        if session.plan and not session.plan.schedule.is_done:
            merge = _remarking(merge, left_out_of_merge(session.plan.schedule.unlanded))
        return StepEnded(evolve(merge, worktree=worktree, offer=offer))

    async def _offer_revert(self, merge: Merging, git: Git) -> StepEnded:
        session = self._hub.directory.latest(merge.session)
        work, worktree = require_revertible(session, self._hub.directory.sessions), merge.worktree
        await run_in_records(
            _require_revertible, await open_records(git, self._hub.folders, session), worktree, work
        )
        await self._refuse_if_writer_is_at_work(merge, worktree, git)
        without_it = await run_git(landed_work.target_without, git, work)
        # Its own check is left out, as that may well need the work.
        offer = Offer(
            without_it,
            work.after,
            session.name,
            checks=(),
            runs_ended=session.family.endings,
            fingerprint=None,
            is_confined=has_confined_work(session, self._hub.directory.sessions),
            is_fenced=has_fenced_work(session, self._hub.directory.sessions),
        )
        return StepEnded(evolve(merge, offer=offer))

    async def _refuse_if_writer_is_at_work(self, merge: Merging, worktree: Worktree, git: Git) -> None:
        """Spares someone who waits for the answer a long check that would only end in this refusal."""
        active = self._hub.directory.active.values()
        if merge.request.wait and any(each.is_writing for each in active):
            try:
                _, checkout = await run_git(target_branch.locate_target, git, worktree)
            except target_branch.NoTarget:
                # The queue refuses it at once, with the remedy.
                return
            if writer := occupancy.writer_in(checkout, active):
                raise occupancy.in_use_by(writer)

    async def _send_back(self, merge: Merging, git: Git) -> StepEnded:
        assert merge.failure and merge.offer
        session, worktree = self._hub.directory.latest(merge.session), merge.worktree
        # Git must not merge under a session that is at work, nor from another base than the landing's.
        target = await run_git(Git.commit, git, worktree.target.ref)
        current = session.work.worktree or worktree
        base = await run_git(base_to_name, git, current, merge.offer.tip, target) if target else None
        is_started = not (session.run or base or session.plan) and await run_git(
            combining.start_resolving, git, worktree
        )
        instructions = landing_texts.instructions(merge, base, is_merge_started=is_started)
        await self._tell(
            merge.session,
            SentBack(f"resolve-{merge.id}", landing_texts.cause_of(merge.failure), instructions),
        )
        return StepEnded(evolve(merge, is_sent_back=True))

    async def _give_back(self, merge: Merging, git: Git) -> None:
        assert merge.link and merge.offer and merge.offer.base
        link = merge.link
        await self._update_owner_of_target(merge, git)
        # If the target had lost the work already, the branch has it as it landed.
        before, base = (link.before, link.after)
        if before == base:
            before, base = merge.offer.base, merge.offer.tip
        await run_git(landed_work.put_back_on_branch, git, merge.worktree, before, base, merge.offer.title)
        for session_id in self._rows_with_worktree(merge):
            await self._tell(session_id, WorkGivenBack(landing_texts.landed(merge), base))
        for other in list(self._hub.directory.sessions.values()):
            if theirs := other.work.worktree:
                seeds = tuple(each for each in theirs.landed_seeds if each.landed_in != merge.offer.base)
                await self._note_landed_seeds(other, evolve(theirs, landed_seeds=seeds), git)

    async def _record_landed(self, merge: Merging, git: Git) -> None:
        assert merge.link
        worktree = merge.worktree
        await self._update_owner_of_target(merge, git)
        work, changes = await run_git(_what_landed, git, merge)
        by_hand = None if work else self._landed_by_hand(merge)
        for session_id in self._rows_with_worktree(merge):
            await self._tell(session_id, Landed(landing_texts.landed(merge), work, by_hand, changes))
        if (kept := work or by_hand) and (session := self._hub.directory.sessions.get(merge.session)):
            # So that it can be given back if the target loses it. The target's reflog does that for a while.
            with suppress(GitFailed, OSError):
                records = await open_records(git, self._hub.folders, session)
                await run_in_records(
                    Records.keep_in_history, records, (work and merge.landed_with) or kept.after
                )
        discarded = OwnGit.beside(worktree.path).discarded_paths()
        for other in list(self._hub.directory.sessions.values()):
            if other.work.worktree and other.work.worktree.target == Target(worktree.branch):
                await self._tell(other.id, Retargeted(worktree.source, worktree.target))
            elif other.work.worktree and work:
                await self._note_landed_seeds(
                    other, other.work.worktree.after_landing_of(worktree, work.after, discarded), git
                )

    async def _update_owner_of_target(self, merge: Merging, git: Git) -> None:
        """If the target is another row's branch, has that row and the submodules in its worktree follow."""
        sessions, link = self._hub.directory.sessions, merge.link
        session = sessions.get(merge.session)
        owner = session and occupancy.owner_of_target(session, sessions)
        if not (session and owner and owner.work.worktree and link and link.before != link.after):
            return
        if Path(owner.work.worktree.path, ".gitmodules").exists():
            tree, clones = git.at(owner.work.worktree.path), (merge.worktree.path, merge.worktree.source)
            await run_git(follow_moved_submodules, tree, list(map(Path, clones)), link.before)
        # A plan hears of its own tasks' landings with the rest of their news.
        if owner.is_started_plan and not session.lands_by_itself:
            await self._tell(owner.id, BranchMoved())

    async def _note_landed_seeds(self, session: Session, worktree: Worktree, git: Git) -> None:
        if worktree != session.work.worktree:
            with suppress(GitFailed, OSError):
                records = await open_records(git, self._hub.folders, session)
                for each in worktree.landed_seeds:
                    await run_in_records(Records.give_back_seed, records, each.seed)
            await self._tell(session.id, SeedsLanded(worktree.landed_seeds))

    def _landed_by_hand(self, merge: Merging) -> LandedWork | None:
        """For a merge that added nothing, returns the work that the target had already, if there was any."""
        offer, session = merge.offer, self._hub.directory.sessions.get(merge.session)
        if not (offer and offer.base and offer.base != offer.tip and session):
            return None
        has_work = offer.arrived_in or (session.work.changes and session.work.changes.files)
        return LandedWork(offer.base, offer.tip) if has_work else None

    async def _set_aside(self, merge: Merging, git: Git) -> StepEnded:
        assert merge.offer
        session, sessions = self._hub.directory.find(merge.session), self._hub.directory.sessions
        keep = self._hub.folders.kept(merge.session) / merge.id
        if user := occupancy.user_of_worktree(session, sessions, at_rest_too=True, children_too=True):
            return await self._keep_worktree(merge, f"{user.id} ({user.name}) uses it", has_more_work=False)
        try:
            retired = await run_git(retire_merged, git, merge.worktree, merge.id, merge.offer.tip, keep)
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
            await self._tell(session_id, WorktreeKept(has_more_work))
        return StepEnded(_remarking(merge, f"The worktree was kept: {reason}."), StepOutcome.SKIP)

    async def _report(self, merge: Merging) -> None:
        session, key = self._hub.directory.sessions.get(merge.session), merge.request.key
        if merge.link:
            await self._tell(merge.session, LandingChanged(landing_texts.landed(merge), key))
        elif session:
            landing = landing_texts.not_landed(merge)
            if merge.reverts and session.work.landing:
                # Its work is on the target as before.
                landing = evolve(session.work.landing, reason=landing.reason)
            await self._tell(merge.session, LandingChanged(landing, key, merge.refusal, merge.fault))

    def _rows_with_worktree(self, merge: Merging) -> list[str]:
        sessions = self._hub.directory.sessions
        sharers = occupancy.sharers(sessions[merge.session], sessions) if merge.session in sessions else []
        return [merge.session, *(each.id for each in sharers)]

    async def _tell(self, session_id: str, event: Event) -> None:
        """Returns once the row has the event on disk, or has been purged."""
        if session_id in self._hub.directory.sessions:
            await self._hub.router.ask(session_id, event)


async def _with_hint_on_submodules(merge: Merging, git: Git) -> StepEnded:
    assert merge.link
    if Path(merge.worktree.source, ".gitmodules").exists():
        with suppress(GitFailed):
            source = git.at(merge.worktree.source)
            if hint := await run_git(submodules.update_hint, source, merge.link.before, merge.link.after):
                return StepEnded(_remarking(merge, hint))
    return StepEnded(merge)


def _mend_and_commit(git: Git, worktree: Worktree, message: str) -> tuple[str, str | None]:
    worktrees.require_repository(git)
    mend_and_unlock(git, worktree)
    return committing.commit_for_landing(git, worktree, message)


def _some_unseen_files(git: Git, worktree: Worktree) -> tuple[str, ...] | None:
    with suppress(GitFailed, OSError):
        return tuple(unseen_files(git.at(worktree.path), worktree)[:20])
    return None


def _what_landed(git: Git, merge: Merging) -> tuple[LandedWork | None, Changes | None]:
    assert merge.link
    before, after = merge.link.before, merge.link.after
    if before == after:
        return None, None
    # The row must learn of its landing even if the repository can't be read any more.
    with suppress(GitFailed, OSError):
        return LandedWork(before, after), checkouts.changes_between(git, before, after)
    return LandedWork(before, after), None


def _require_revertible(records: Records, worktree: Worktree, work: LandedWork) -> None:
    git = records.git
    if git.commit(f"refs/heads/{worktree.branch}"):
        raise Refusal(
            f"Nothing was reverted: the branch {worktree.branch} is in the way of giving the work back. "
            "Rename it, then unmerge again.",
            Code.WRONG_STATE,
        )
    if not git.commit(work.after):
        raise Refusal(f"Nothing was reverted: {work.after} is no longer in {git.folder}.", Code.WRONG_STATE)
    records.give_back(work.after)


def _remarking(merge: Merging, remark: str) -> Merging:
    return evolve(merge, remarks=(*merge.remarks, remark))
