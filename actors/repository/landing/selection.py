"""Finds out which members of a batch may land, by combining them and running checks on the result.

Nothing here touches the target or a session's worktree, so it can be cut short and begun again at any time.
"""

from collections.abc import Callable, Collection, Mapping, Sequence

from attrs import evolve, frozen

from ....domain.errors import Refusal
from ....domain.failure import Failure
from ....domain.repository import halving, landing_texts
from ....domain.repository.forecasting import Forecasting
from ....domain.repository.halving import Decision, Rejection, Selection, Trial
from ....domain.repository.merging import Batch, Merging
from ....domain.repository.offers import CheckCommand, Link, TurnedBack
from ....domain.repository.queue import Activity
from ....domain.rows.lookup import find
from ....domain.session.parts.fence import Sandbox
from ....domain.session.record import Session
from ....domain.session.work import AwaitsTurn
from ....domain.text import one_line
from ....workspace.comparison.combining import Conflict
from ....workspace.landing.commit_maker import CommitMaker, Tip
from ....workspace.runner import Git, GitFailed
from ...kernel.git_threads import run_git
from ...workers.live_output import live_output
from .checking import CheckJob, CheckResult, LandingChecker
from .passes import Passed, PassedChecks

# Rows are shown a running check's output no more often than this.
_SHOW_SECONDS = 0.25
_OUTPUT_SHOWN = 2000


class Line:
    """The members of a batch that can be combined with their target, and the commits that combine them."""

    def __init__(self, target: Tip, makers: Callable[[Merging], CommitMaker]) -> None:
        self.merges: list[Merging] = []
        self._makers = makers
        self._tips: dict[Selection, Tip] = {(): target}

    def add(self, merge: Merging) -> TurnedBack | None:
        """Puts a merge at the end of the line, or returns why it does not combine with what is there."""
        self.merges.append(merge)
        try:
            self.tip_of(tuple(range(len(self.merges))))
            return None
        except Conflict as conflict:
            reason = landing_texts.conflict(merge, conflict.files, conflict.base)
        except GitFailed as error:
            text = f"Nothing was merged: {error}. Put that right, then merge again."
            reason = TurnedBack(merge.id, Failure(text, error.code))
        except Refusal as refusal:
            reason = TurnedBack(merge.id, Failure.of(refusal))
        self.merges.pop()
        return reason

    def tip_of(self, selection: Selection) -> Tip:
        """Returns the target combined with a selection. It runs git only the first time it is asked."""
        if selection not in self._tips:
            merge = self.merges[selection[-1]]
            self._tips[selection] = self._makers(merge).extend(self.tip_of(selection[:-1]), merge)
        return self._tips[selection]

    def link_of(self, selection: Selection) -> Link:
        before, after = self._tips[selection[:-1]], self._tips[selection]
        is_transplanted = after.is_transplanted and after is not before
        return Link(self.merges[selection[-1]].id, before.commit, after.commit, is_transplanted)

    @property
    def adds_nothing(self) -> bool:
        """True if there are merges in the line, and the target has the files of all of them already."""
        return bool(self.merges) and len({tip.tree for tip in self._tips.values()}) == 1


async def line_up(line: Line, merges: Sequence[Merging], git: Git) -> TurnedBack | None:
    """Fills the line, or returns why its first merge is turned back.

    A later one that does not combine is only left out. What it clashes with may itself be turned back, so
    it is judged when it comes first.
    """

    def fill(_git: Git) -> TurnedBack | None:
        for merge in merges:
            if (reason := line.add(merge)) and not line.merges:
                return reason
            # It needs no check, and so should not wait for that of the others.
            if line.adds_nothing:
                break
        return None

    return await run_git(fill, git)


@frozen
class Selected:
    """The merges that may land, and the tip that they make. Those that are not turned back go on waiting."""

    merges: tuple[Merging, ...]
    links: tuple[Link, ...]
    tip: Tip
    # The commands of the checks that the tip has passed.
    passed: tuple[str, ...]
    turned_back: tuple[TurnedBack, ...]


class Selector:
    """One search through one line."""

    def __init__(
        self,
        operation: Batch | Forecasting,
        line: Line,
        git: Git,
        *,
        repository_check: CheckCommand | None,
        suspects: Collection[str],
        checker: LandingChecker,
        passes: PassedChecks,
        sessions: Mapping[str, Session],
        show: Callable[[Activity], None],
    ) -> None:
        """`suspects` are the sessions that are thought to fail."""
        self._operation = operation
        self._suspects = tuple(place for place, each in enumerate(line.merges) if each.session in suspects)
        self._line = line
        self._git = git
        self._checker = checker
        self._passes = passes
        self._sessions = sessions
        self._show = show
        self._checks = [
            () if line.adds_nothing else _checks_needed(merge, repository_check) for merge in line.merges
        ]
        self._results: dict[Trial, CheckResult] = {}

    async def select(self) -> Selected:
        while True:
            verdicts = {trial: result.passed for trial, result in self._results.items()}
            move = halving.next_move(self._checks, verdicts, self._suspects)
            if isinstance(move, Decision):
                return self._decided(move)
            self._results[move] = await self._try(move)

    async def _try(self, trial: Trial) -> CheckResult:
        project, check = str(self._git.folder), trial.check
        try:
            tip = await run_git(lambda _git: self._line.tip_of(trial.selection), self._git)
        except Conflict as conflict:
            return CheckResult(False, f"By itself it conflicts in {one_line(', '.join(conflict.files))}.")
        job = self._job(trial, tip)
        passed = Passed(tip.tree, await self._checker.set_up_of(job, self._git), check)
        if self._passes.has(project, passed):
            return CheckResult(True)
        result = await self._run_in_view(job, self._describe(trial))
        if result.passed:
            await self._passes.add(project, passed)
        return result

    def _job(self, trial: Trial, tip: Tip) -> CheckJob:
        """Returns the check to run for a trial.

        The target by itself is checked as the first work is, so that the two results can be compared.
        """
        merges = [self._line.merges[place] for place in trial.selection or (0,)]
        session = self._session_for(trial.check, merges[0])
        offers = [each.offer for each in merges if each.offer]
        if session.sandbox is None and any(each.is_confined for each in offers):
            session = evolve(session, sandbox=Sandbox())
        if any(each.is_fenced for each in offers):
            session = evolve(session, fence=evolve(session.fence, is_on=True))
        return CheckJob(self._operation, tip.commit, trial.check, session)

    def _session_for(self, check: CheckCommand, first: Merging) -> Session:
        """Returns the session in whose environment a check runs."""
        if check.owner is None or check.owner in self._sessions:
            return find(self._sessions, check.owner or first.session)
        # It belonged to a later step of a chain, which has been purged since.
        merge = next(each for each in self._line.merges if each.offer and check in each.offer.checks)
        return find(self._sessions, merge.session)

    async def _run_in_view(self, job: CheckJob, text: str) -> CheckResult:
        """Runs a check while the members' rows show its output."""

        async def show_output(tail: str) -> None:
            self._show(Activity(text, tail[-_OUTPUT_SHOWN:]))

        async def show_wait(_: AwaitsTurn) -> None:
            self._show(Activity("Waiting to land: memory is short"))

        async with self._checker.slots.taken_by_landing(show_wait):
            await show_output("")
            async with live_output(show_output, _SHOW_SECONDS) as on_output:
                return await self._checker.run(job, self._git, on_output)

    def _describe(self, trial: Trial) -> str:
        target, count, total = self._operation.worktree.target, len(trial.selection), len(self._line.merges)
        if count == 0:
            what = f"{target} by itself"
        elif count < total:
            what = f"{count} of {total} on {target}"
        else:
            what = f"on {target}" if total == 1 else f"{total} together on {target}"
        return f"Checking {what}: {one_line(trial.check.command)}"

    def _decided(self, decision: Decision) -> Selected:
        land, merges = decision.land, self._line.merges
        return Selected(
            tuple(merges[place] for place in land),
            tuple(self._line.link_of(land[: count + 1]) for count in range(len(land))),
            self._line.tip_of(land),
            tuple(check.command for check in halving.checks_of(self._checks, land)),
            tuple(map(self._turned_back, decision.rejections)),
        )

    def _turned_back(self, rejection: Rejection) -> TurnedBack:
        trial = rejection.trial
        if rejection.target_fails and trial.check.owner is None:
            trial = Trial((), trial.check)
        return landing_texts.failed_check(
            self._line.merges[rejection.place], rejection, self._results[trial].output
        )


def _checks_needed(merge: Merging, repository_check: CheckCommand | None) -> tuple[CheckCommand, ...]:
    assert merge.offer
    return () if merge.request.force else (*filter(None, [repository_check]), *merge.offer.checks)
