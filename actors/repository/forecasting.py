"""The steps that check a target's ready work ahead. Their order is in domain/repository/forecasting.py."""

from collections.abc import Sequence

from attrs import define, evolve

from ...domain.errors import Refusal
from ...domain.repository import landing_texts
from ...domain.repository.forecasting import Forecasting, forecast_of
from ...domain.repository.merging import Merging
from ...domain.repository.offers import CheckCommand, TurnedBack, has_confined_work, offer_of
from ...domain.repository.operations import OperationStep, StepEnded
from ...domain.session import commands
from ...domain.session.parts.landing import Forecast
from ...domain.session.record import Session
from ...workspace.hooks import has_own_post_checkout, without_hooks
from ...workspace.landing import target_branch
from ...workspace.landing.commit_maker import TrialCommitMaker, tip_at
from ...workspace.making import mending, worktrees
from ...workspace.project.git_config import saved_check
from ...workspace.publishing import committing
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git, run_git_for_each
from .landing.checking import LandingChecker
from .landing.passes import PassedChecks
from .landing.selection import Line, Selector, line_up


@define(eq=False, slots=False)
class ForecastingSteps:
    _hub: Hub
    _checker: LandingChecker
    _passes: PassedChecks

    async def take(self, forecasting: Forecasting, git: Git) -> StepEnded:
        sessions = self._hub.directory.sessions
        members = [sessions[each] for each in forecasting.members if each in sessions]
        if forecasting.step is OperationStep.REGISTER:
            for is_confined in {
                has_confined_work(each, sessions) or worktrees.was_confined(each.work.worktree)
                for each in members
                if each.work.worktree
            }:
                await self._checker.make_worktree(forecasting, git, is_confined=is_confined)
            return StepEnded(forecasting)
        folders = [each.work.worktree for each in members if each.work.worktree]
        fingerprints = await run_git_for_each(committing.fingerprint, without_hooks(git), folders)
        by_id = {session.id: each for session, each in zip(members, fingerprints, strict=True)}
        found = await self._forecast(forecasting, members, git)
        return StepEnded(evolve(forecasting, found=found, fingerprints=by_id))

    async def _forecast(
        self, forecasting: Forecasting, members: Sequence[Session], git: Git
    ) -> dict[str, Forecast]:
        """Plays the batches that would land the members, if they were queued together."""
        found: dict[str, Forecast] = {}
        waiting = []
        for session in members:
            try:
                waiting += [merge] if (merge := await self._merge_of(session, git)) else []
            except Refusal as refusal:
                found[session.id] = Forecast("fails", str(refusal))
        before, _ = await run_git(target_branch.locate_target, git, forecasting.worktree)
        tip, maker = await run_git(tip_at, git, before), TrialCommitMaker(git)
        command = await run_git(saved_check, git)
        turned_back: list[TurnedBack] = []
        while waiting:
            line = Line(tip, lambda _merge: maker)
            if reason := await line_up(line, waiting, git):
                turned_back.append(reason)
            else:
                selector = Selector(
                    forecasting,
                    line,
                    git,
                    repository_check=CheckCommand(command) if command else None,
                    suspects=forecasting.suspects,
                    checker=self._checker,
                    passes=self._passes,
                    sessions=self._hub.directory.sessions,
                    show=lambda _activity: None,
                )
                selected = await selector.select()
                passes = Forecast("passes", landing_texts.passed(selected.passed))
                found |= {each.session: passes for each in selected.merges}
                turned_back += (
                    selected.turned_back
                    if tip.commit == before
                    else map(_blaming_no_target, selected.turned_back)
                )
                tip = selected.tip
            over = {*found, *(each.merge for each in turned_back)}
            waiting = [each for each in waiting if each.id not in over]
        # The check may need what that hook makes, which a forecast has gone without.
        is_unsure = bool(turned_back) and await run_git(has_own_post_checkout, git)
        for each in turned_back:
            if not (is_unsure and each.failure.details.get("target_fails")):
                ahead = members[: [member.id for member in members].index(each.merge)]
                landing = [one for one in ahead if one.id in found and found[one.id].status == "passes"]
                found[each.merge] = forecast_of(each, landing)
        return found

    async def _merge_of(self, session: Session, git: Git) -> Merging | None:
        """Returns the merge that the session's would be once it was queued, under the session's own id."""
        worktree = session.work.worktree
        if worktree is None or not mending.is_intact(worktree):
            return None
        tip = await run_git(committing.as_if_committed, without_hooks(git), worktree)
        if tip is None:
            return None
        offer = offer_of(
            session, self._hub.directory.sessions, tip, was_confined=worktrees.was_confined(worktree)
        )
        return Merging(
            id=session.id,
            session=session.id,
            worktree=worktree,
            request=commands.Merge(),
            call="",
            offer=offer,
        )


def _blaming_no_target(turned_back: TurnedBack) -> TurnedBack:
    """What failed without the work was not the target, but that with other ready work."""
    details = {**turned_back.failure.details, "target_fails": False}
    return evolve(turned_back, failure=evolve(turned_back.failure, details=details))
