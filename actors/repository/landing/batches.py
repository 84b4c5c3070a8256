"""The steps of a batch, which lands queued merges together.

Their order is in domain/repository/operations.py.
"""

from collections.abc import Callable, Mapping, Sequence

from attrs import define, evolve

from ....domain.errors import Refusal
from ....domain.failure import Failure
from ....domain.repository import landing_texts, occupancy
from ....domain.repository.merging import Batch, Merging
from ....domain.repository.offers import CheckCommand, TurnedBack
from ....domain.repository.operations import OperationStep, StepEnded, StepOutcome
from ....domain.repository.queue import Activity
from ....domain.worktree import Target, Worktree
from ....workspace.landing import target_branch
from ....workspace.landing.checkout_update.plan import InTheWay, TargetMoved, Update, differences
from ....workspace.landing.checkout_update.staging import stage
from ....workspace.landing.commit_maker import CommitMaker, tip_at
from ....workspace.project.git_config import saved_check
from ....workspace.publishing import committing
from ....workspace.runner import Git
from ...kernel.git_threads import run_git, run_git_for_each
from ...roster.directory import Directory
from ..journal import Journal
from ..queue_progress import QueueProgress
from .checking import LandingChecker
from .passes import PassedChecks
from .selection import Line, Selector, line_up

# Gives the variables of whoever asked for a merge.
VariablesOf = Callable[[Merging], Mapping[str, str]]


@define(eq=False, slots=False)
class BatchSteps:
    _directory: Directory
    _journal: Journal
    _progress: QueueProgress
    _checker: LandingChecker
    _passes: PassedChecks
    # Gives the sessions that a forecast for a repository's target has seen fail.
    _suspects_for: Callable[[str, Target], list[str]]

    async def take(self, batch: Batch, git: Git, variables_of: VariablesOf) -> StepEnded:
        try:
            return await self._take(batch, git, variables_of)
        except TargetMoved:
            return StepEnded(batch, StepOutcome.TARGET_MOVED)

    async def _take(self, batch: Batch, git: Git, variables_of: VariablesOf) -> StepEnded:
        match batch.step:
            case OperationStep.SELECT:
                try:
                    return await self._select(batch, git, variables_of)
                except target_branch.NoTarget as cause:
                    reasons = await run_git(_without_target, git, self._members(batch, git), cause)
                    return StepEnded(_turning_back(batch, reasons), StepOutcome.SKIP)
            case OperationStep.REGISTER:
                for is_confined in {
                    each.offer.is_confined for each in self._members(batch, git) if each.offer
                }:
                    await self._checker.make_worktree(batch, git, is_confined=is_confined)
            case OperationStep.STAGE:
                return await self._stage(batch, git)
            case OperationStep.WAIT_FOR_WRITER:
                await self._wait_for_writer(batch, git)
            case OperationStep.SWAP:
                await run_git(target_branch.advance, git, batch.worktree, batch.checkout, _update(batch))
                return StepEnded(evolve(batch, landed=True))
            case OperationStep.ROLL_BACK:
                # The branch may turn out to have moved already.
                if not await run_git(target_branch.roll_back, git, batch.checkout, _update(batch)):
                    return StepEnded(evolve(batch, landed=True, failure=None))
        return StepEnded(batch)

    async def _select(self, batch: Batch, git: Git, variables_of: VariablesOf) -> StepEnded:
        merges = self._members(batch, git)
        before, checkout = await run_git(target_branch.locate_target, git, batch.worktree)
        command = await run_git(saved_check, git)
        # Or all would be combined twice.
        if (offer := merges[0].offer) and not merges[0].request.force and (command or offer.checks):
            self._checker.require_worktree(batch, git, is_confined=offer.is_confined)
        makers = {each.call: CommitMaker(git.in_environment(variables_of(each))) for each in merges}
        tip = evolve(await run_git(tip_at, git, before), landed=self._just_landed(git))
        merges = list(map(self._with_landed_seeds, merges))
        line = Line(tip, lambda merge: makers[merge.call])
        if reason := await line_up(line, merges, git):
            return StepEnded(_turning_back(batch, [reason]), StepOutcome.SKIP)
        if batch.worktree.target.remote and not line.adds_nothing:
            first = line.merges[0]
            failure = Failure.of(landing_texts.not_for_merging(first.session, first.worktree))
            return StepEnded(_turning_back(batch, [TurnedBack(first.id, failure)]), StepOutcome.SKIP)
        with self._progress.showing(str(git.folder), batch.id) as show:
            selector = Selector(
                batch,
                line,
                git,
                repository_check=CheckCommand(command) if command else None,
                suspects=self._suspects_for(str(git.folder), batch.worktree.target),
                checker=self._checker,
                passes=self._passes,
                sessions=self._directory.sessions,
                show=show,
            )
            selected = await selector.select()
        # After a long check, even a failure may be out of date.
        if await run_git(target_branch.locate_target, git, batch.worktree) != (before, checkout):
            raise TargetMoved
        if await run_git(saved_check, git) != command:
            # The members go on waiting, for a batch with the new check.
            return StepEnded(batch, StepOutcome.SKIP)
        batch = evolve(
            batch,
            checkout=checkout,
            members=(
                *(each.merge for each in selected.links),
                *(each.merge for each in selected.turned_back),
            ),
            links=selected.links,
            sources=tuple(each.worktree for each in selected.merges),
            passed=selected.passed,
            turned_back=selected.turned_back,
        )
        return StepEnded(batch, StepOutcome.DONE if selected.links else StepOutcome.SKIP)

    async def _stage(self, batch: Batch, git: Git) -> StepEnded:
        """Looks at everything once more, now that no run can start in the worktrees or the checkout."""
        merges = self._members(batch, git)[: len(batch.links)]
        if changed := await self._changed_since_queued(merges, git):
            return StepEnded(_turning_back(batch, changed), StepOutcome.SKIP)
        update = _update(batch)
        if update.before == update.after:
            return StepEnded(evolve(batch, landed=True), StepOutcome.SKIP)
        if batch.checkout is None:
            return StepEnded(batch)
        if writer := occupancy.writer_in(batch.checkout, self._directory.active.values()):
            failure = Failure.of(occupancy.in_use_by(writer))
            if impatient := [TurnedBack(each.id, failure) for each in merges if each.request.wait]:
                return StepEnded(_turning_back(batch, impatient), StepOutcome.SKIP)
            return StepEnded(batch, StepOutcome.WRITER_AT_WORK)
        seeds = [seed for each in batch.sources for seed in each.seeds]
        try:
            await run_git(stage, git.at(batch.checkout), update, seeds)
        except InTheWay as in_the_way:
            if blocked := await run_git(_blocked_members, git, batch, in_the_way.details["files"]):
                return StepEnded(_turning_back(batch, blocked), StepOutcome.SKIP)
            raise
        return StepEnded(batch)

    async def _changed_since_queued(self, merges: Sequence[Merging], git: Git) -> list[TurnedBack]:
        fingerprints = await run_git_for_each(committing.fingerprint, git, [each.worktree for each in merges])
        changed = []
        for merge, fingerprint in zip(merges, fingerprints, strict=True):
            assert merge.offer
            session = self._directory.active.get(merge.session) or self._directory.sessions.get(merge.session)
            if session is None or session.mid_run or session.family.endings != merge.offer.runs_ended:
                cause = "the session has run again since it was queued"
            elif user := occupancy.runner_in_worktree(session, self._directory.active.values()):
                cause = f"{user.id} ({user.name}) is running in its worktree"
            elif fingerprint != merge.offer.fingerprint:
                cause = "its files have changed since it was queued"
            else:
                continue
            changed.append(TurnedBack(merge.id, merge.interruption(cause)))
        return changed

    async def _wait_for_writer(self, batch: Batch, git: Git) -> None:
        directory = self._directory
        with self._progress.showing(str(git.folder), batch.id) as show:
            while writer := occupancy.writer_in(batch.checkout, directory.active.values()):
                show(Activity(f"Waiting to land: {writer.id} ({writer.name}) is writing in {batch.checkout}"))
                await directory.changed.next.wait()

    def _just_landed(self, git: Git) -> tuple[tuple[Worktree, str], ...]:
        merges = (each for each in self._journal.of(str(git.folder)) if isinstance(each, Merging))
        return tuple((each.worktree, each.link.after) for each in merges if each.link and not each.reverts)

    def _with_landed_seeds(self, merge: Merging) -> Merging:
        """Adds what has landed since the merge was queued."""
        session = self._directory.sessions.get(merge.session)
        if not (session and session.work.worktree):
            return merge
        return evolve(merge, worktree=evolve(merge.worktree, landed_seeds=session.work.worktree.landed_seeds))

    def _members(self, batch: Batch, git: Git) -> list[Merging]:
        merges = {each.id: each for each in self._journal.of(str(git.folder)) if isinstance(each, Merging)}
        return [merges[member] for member in batch.members]


def _turning_back(batch: Batch, turned_back: Sequence[TurnedBack]) -> Batch:
    """Returns the batch with nothing to land. Its other members wait for the next one."""
    return evolve(batch, links=(), turned_back=tuple(turned_back))


def _blocked_members(git: Git, batch: Batch, in_the_way: Sequence[str]) -> list[TurnedBack]:
    """Returns the members that change one of these uncommitted files of the user's."""
    assert batch.checkout
    blocked = []
    for link in batch.links:
        if files := differences(git, link.before, link.after).keys() & in_the_way:
            blocked.append(TurnedBack(link.merge, Failure.of(InTheWay(files, git.at(batch.checkout).folder))))
    return blocked


def _update(batch: Batch) -> Update:
    assert batch.worktree.target
    branches = " ".join(each.branch for each in batch.sources)
    return Update(
        batch.id,
        batch.worktree.target.branch,
        batch.links[0].before,
        batch.links[-1].after,
        f"merge {branches}",
    )


def _without_target(git: Git, merges: Sequence[Merging], cause: Refusal) -> list[TurnedBack]:
    """Turns each merge back with a remedy that names where its own work is."""
    reasons = []
    for merge in merges:
        assert merge.offer
        branch, tip = merge.worktree.branch, merge.offer.tip
        # The session may have left its branch behind for another.
        holder = branch if git.commit(f"refs/heads/{branch}") == tip else tip
        text = f"{cause} {landing_texts.remedy_without_target(merge, holder)}"
        reasons.append(TurnedBack(merge.id, Failure(text, cause.code)))
    return reasons
