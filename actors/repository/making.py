"""The steps that give a session a worktree to work in. Their order is in domain/repository/making.py."""

import os
from functools import partial
from pathlib import Path

import trio
from attrs import define, evolve

from ...domain.errors import Code, Refusal
from ...domain.repository import occupancy
from ...domain.repository.making import Making
from ...domain.repository.operations import Operation, OperationStep, StepEnded, StepOutcome
from ...domain.review.patches import SUBMODULE
from ...domain.session.landing import WorktreeReady
from ...domain.session.record import Session
from ...domain.session.work import SetUpPrinted
from ...domain.text import last_line
from ...domain.worktree import SetUpPeriod, Worktree
from ...workspace import furnishings
from ...workspace.carrying import luggage
from ...workspace.durability import flush_disk
from ...workspace.making import mending, worktrees
from ...workspace.making.local_files import LocalFiles
from ...workspace.making.seeding import open_conflicts
from ...workspace.making.spare_worktree import manifest
from ...workspace.making.spare_worktree.taking_over import TakenOver, take_over
from ...workspace.project.set_up import find_script
from ...workspace.records.repository import Records
from ...workspace.removing import removal
from ...workspace.runner import Git, GitFailed
from ...workspace.submodules import rescue_dormant_clones
from ..hub import Hub
from ..kernel.git_threads import open_records, run_git, run_in_records
from ..remotes.fetcher import Fetcher
from ..workers.live_output import live_output
from .removing import delete_files, unregister
from .seeds import SeedTaker
from .set_up import SetUps


@define(eq=False, slots=False)
class MakingSteps:
    _hub: Hub
    _set_ups: SetUps
    _fetcher: Fetcher

    async def take(self, making: Making, git: Git) -> StepEnded:
        match making.step:
            case OperationStep.EXAMINE:
                session = self._hub.directory.find(making.session)
                current = occupancy.current_worktree(session, self._hub.directory.sessions)
                if current.status == "merged" and session.work.landing and session.work.landing.commit:
                    # It starts from there if its target has gone.
                    current = evolve(current, base=session.work.landing.commit)
                is_fresh = current.status != "ready" and not (current.seed or making.only_mend)
                current, remarks = (
                    await self._fetcher.with_fresh_target(session, current, git)
                    if is_fresh
                    else (current, [])
                )
                making = await SeedTaker(self._hub).with_seed(session, evolve(making, worktree=current), git)
                ended = await run_git(_examine, git, making)
                ended = evolve(
                    ended, operation=evolve(ended.operation, remarks=(*ended.operation.remarks, *remarks))
                )
                # Its work must be within reach even if the script has to be left out.
                if ended.outcome is not StepOutcome.SKIP and not mending.is_packed(current):
                    await self._require_approval(session, making.worktree)
                elif not making.only_mend and furnishings.is_cleaned(current.path):
                    return evolve(ended, operation=await self._set_up_again(ended.operation, session, git))
                return ended
            case OperationStep.TAKE_OVER:
                return await self._take_over(making, git)
            case OperationStep.REGISTER:
                await run_git(worktrees.register, git, making.worktree, making.new_branch_at)
            case OperationStep.CHECK_OUT:
                await self._lend_seed(making, git)
                await run_git(worktrees.check_out, git, making.worktree)
                if mending.is_packed(making.worktree):
                    records = await open_records(
                        git, self._hub.folders, self._hub.directory.find(making.session)
                    )
                    await run_in_records(luggage.unpack_files, records, making.worktree)
            case OperationStep.SET_UP:
                return StepEnded(await self._set_up(making, git))
            case OperationStep.RECORD_READY:
                await self._record(making)
                left_behind = self._hub.folders.left_behind(making.worktree.path)
                await trio.to_thread.run_sync(luggage.throw_away, making.worktree, left_behind)
            case OperationStep.SET_ASIDE:
                # It was never finished, so no session has worked in it.
                removal.set_aside(making.worktree, making.id)
            case OperationStep.UNREGISTER:
                return await unregister(making, git)
            case OperationStep.DELETE:
                await delete_files(making)
        return StepEnded(making)

    async def _lend_seed(self, making: Making, git: Git) -> None:
        if making.worktree.status == "planned" and making.worktree.seed:
            records = await open_records(git, self._hub.folders, self._hub.directory.find(making.session))
            await run_in_records(Records.lend_seed, records, making.worktree.seed)
            versions = (each for clash in making.clashes for each in (clash.marked, *clash.versions) if each)
            blobs = [each.split()[1] for each in versions if not each.startswith(SUBMODULE)]
            await run_in_records(Records.lend, records, blobs)

    async def _take_over(self, making: Making, git: Git) -> StepEnded:
        """Makes a spare worktree the session's own and sets it up, or else sets it aside."""
        session, worktree = self._hub.directory.find(making.session), making.worktree
        purpose = manifest.Purpose(worktree.source, _subfolder(session, worktree))
        assert making.new_branch_at
        try:
            await self._lend_seed(making, git)
            spare = await run_git(take_over, git, worktree, making.new_branch_at, purpose)
        except (GitFailed, OSError):
            # If the fault is not the spare's, the ordinary steps will meet it too, and report it.
            spare = None
        if spare:
            return StepEnded(await self._set_up(making, git, spare))
        await self._hub.spares.discard(session.id)
        # Deleting it can take longer than a checkout, and is left until the session has started.
        removal.set_aside(worktree, making.unfit_spare_id)
        return StepEnded(making, StepOutcome.SKIP)

    async def _set_up(self, making: Making, git: Git, spare: TakenOver | None = None) -> Making:
        """Adds all that a checkout has beside its tracked files, and notes in which period that was made."""
        began = Path(making.worktree.path, ".git").stat().st_ctime_ns
        session = self._hub.directory.find(making.session)
        subfolder = _subfolder(session, making.worktree)
        copied_ahead = spare.local_files if spare else LocalFiles()
        enclosure = self._hub.environments.enclosure(
            session, self._hub.environments.of(session.id), making.worktree
        )
        worktree, complaint = await run_git(
            worktrees.furnish, git, making.worktree, enclosure, subfolder, copied_ahead
        )

        async with live_output(partial(self._show_output, session)) as on_output:
            mark, report = self._hub.environments.mark(session.id), partial(self._hub.router.tell, session.id)
            try:
                plan = await self._set_ups.run(session, worktree, mark, on_output, report)
            except Refusal as refusal:
                if not mending.is_packed(worktree):
                    raise
                # It may fail for the very work that has arrived, such as a conflict that is still open.
                plan = await self._set_ups.plan(session, worktree)
                making = evolve(making, remarks=(*making.remarks, f"On its arrival, {refusal}."))
                await run_git(furnishings.note_set_up_at, git.at(worktree.path), "a failure")
        if plan.command or plan.script:
            await run_git(furnishings.record_changes, git.at(worktree.path))
            worktree = await run_git(worktrees.with_files_copied_by_set_up, git, worktree)
        if making.clashes:
            await run_git(open_conflicts, git.at(worktree.path), making.clashes)
        if plan.command or plan.script or Path(worktree.path, ".gitmodules").exists():
            await run_git(lambda _git: flush_disk(Path(worktree.path)), git)
        is_as_pi_saw_it = (
            spare
            and not (plan.command or plan.script)
            and await trio.to_thread.run_sync(spare.suits_spare_pi, worktree, subfolder)
        )
        if not is_as_pi_saw_it:
            await self._hub.spares.discard(session.id)
        remarks = [*making.remarks, *filter(None, [complaint, plan.remark])]
        ended = await trio.to_thread.run_sync(worktrees.next_clock_tick, worktree)
        if mending.is_packed(worktree):
            remarks += await run_git(
                luggage.unpack_rest, git, worktree, self._hub.folders.left_behind(worktree.path)
            )
        worktree = evolve(worktree, status="ready", set_up=SetUpPeriod(began, ended))
        return evolve(making, worktree=worktree, remarks=tuple(remarks))

    async def _set_up_again(self, making: Operation, session: Session, git: Git) -> Operation:
        """Puts back what a cleaning took. The work may be what makes that fail, so the session goes on."""
        assert making.worktree
        tree, mark = git.at(making.worktree.path), self._hub.environments.mark(session.id)
        async with live_output(partial(self._show_output, session)) as on_output:
            try:
                report = partial(self._hub.router.tell, session.id)
                await self._set_ups.run_again(session, tree, mark, on_output, report)
            except Refusal as refusal:
                await run_git(furnishings.note_set_up_at, tree, "a failure")
                return evolve(making, remarks=(*making.remarks, f"After it was cleaned, {refusal}."))
        return making

    async def _show_output(self, session: Session, tail: str) -> None:
        await self._hub.router.tell(session.id, SetUpPrinted(last_line(tail)))

    async def _require_approval(self, session: Session, worktree: Worktree) -> None:
        """Refuses, before anything is made, if the user must first be asked about the set-up script."""
        if find_script(worktree.source) is None:
            return
        plan = await self._set_ups.plan(session, worktree)
        if plan.script and plan.needs_approval:
            raise Refusal(
                f"{plan.script.path} has not been approved.",
                Code.UNTRUSTED,
                script=plan.script.path,
                digest=plan.script.digest,
            )

    async def _record(self, making: Making) -> None:
        session = self._hub.directory.sessions.get(making.session)
        if session and (making.worktree != session.work.worktree or making.remarks):
            note = " ".join(making.remarks) or None
            await self._hub.router.ask(session.id, WorktreeReady(making.worktree, note))
            if session.work.worktree and session.work.worktree.status == "planned":
                await SeedTaker(self._hub).note_landed_meanwhile(session.id)
        # A row that shares the worktree and has not been merged must not keep an older account of it.
        for other in occupancy.sharers(session, self._hub.directory.sessions) if session else ():
            if other.work.has_ready_worktree and other.work.worktree != making.worktree:
                await self._hub.router.ask(other.id, WorktreeReady(making.worktree, None))


def _subfolder(session: Session, worktree: Worktree) -> str:
    return os.path.relpath(session.work.cwd, worktree.path)


def _examine(git: Git, making: Making) -> StepEnded:
    """Repairs a folder that is there, or decides how a new one begins."""
    worktrees.require_repository(git)
    worktree = making.worktree
    if making.only_mend:
        note = mending.mend(git, worktree) if worktree.status == "ready" else None
        return StepEnded(evolve(making, remarks=(note,) if note else ()), StepOutcome.SKIP)
    has_spare = manifest.is_there(worktree)
    if not has_spare:
        _clear_site(making)
    if Path(worktree.path).exists() and not has_spare:
        note = mending.mend(git, worktree)
        if worktree.status == "merged":
            # Version 0.1.0 could be killed halfway through removing it.
            mending.restore_missing_files(git.at(worktree.path))
        ready = evolve(worktree, status="ready")
        return StepEnded(evolve(making, worktree=ready, remarks=(note,) if note else ()), StepOutcome.SKIP)
    if worktree.status == "ready":
        mending.mend(git, worktree)
        # The submodules' clones go when the files are checked out anew.
        rescue_dormant_clones(git, worktree)
    beginning = worktrees.choose_beginning(git, worktree)
    return StepEnded(
        evolve(
            making,
            worktree=beginning.worktree,
            new_branch_at=beginning.new_branch_at,
            # If making it fails, only a branch that it made goes too.
            branch_tip=beginning.new_branch_at,
            remarks=(beginning.note,) if beginning.note else (),
        ),
        StepOutcome.SPARE_FOUND if has_spare else StepOutcome.DONE,
    )


def _clear_site(making: Making) -> None:
    """Takes away a folder that stands where the worktree belongs, and is not that worktree."""
    worktree = making.worktree
    folder = Path(worktree.path)
    # No session has worked in one that was left half made.
    if worktree.status == "planned" and folder.exists():
        removal.set_aside(worktree, making.id)
        removal.delete_set_aside(worktree)
    elif worktree.status == "merged" and folder.exists() and not mending.is_intact(worktree):
        # Something, such as an editor, has put files where it used to be.
        folder.rename(f"{folder}-leftover-{making.id}")
