"""The operation that combines and checks a target's ready work ahead, and lands none of it.

Its passes are remembered as any landing's are, so the real one need not run them again.
"""

from collections.abc import Iterable, Sequence

from attrs import Factory, frozen

from ..errors import Code
from ..failure import Failure
from ..session.parts.landing import Forecast
from ..session.record import Session
from ..text import one_line
from ..worktree import Worktree
from .merging import Merging
from .offers import TurnedBack
from .operations import DONE, FAILED, Needs, Operation, OperationStep, Rule, StepOutcome

# Of a target's ready rows, so many at the top of the list are forecast.
MOST_ROWS = 200

_FORECASTING = {
    OperationStep.SELECT: Rule(
        Needs.NOTHING,
        {DONE: None, StepOutcome.NOWHERE_TO_CHECK: OperationStep.REGISTER, FAILED: None},
        stoppable=True,
    ),
    OperationStep.REGISTER: Rule(Needs.WORKTREE_LIST, {DONE: OperationStep.SELECT, FAILED: None}),
}


@frozen(kw_only=True)
class Forecasting(Operation):
    """Its `session` and `worktree` are those of its first member."""

    RULES = _FORECASTING

    kind: str = "forecasting"
    step: OperationStep = OperationStep.SELECT
    worktree: Worktree
    # The ids of the sessions, in the order in which they would be queued, and of those that failed last time.
    members: tuple[str, ...]
    suspects: tuple[str, ...] = ()
    # By the session's id: its forecast, and the fingerprint of the files that this is for.
    found: dict[str, Forecast] = Factory(dict)
    fingerprints: dict[str, str | None] = Factory(dict)

    @property
    def worktrees(self) -> tuple[Worktree, ...]:
        """It only reads the sessions' own."""
        return ()

    def interruption(self, cause: str) -> Failure:
        return Failure(f"The forecast was cut short, as {cause}.", Code.INTERRUPTED)


def has_real_landing(operations: Iterable[Operation]) -> bool:
    """True if any is a merge or may need the landing worktree. A forecast gives way to those."""
    real = (each for each in operations if not isinstance(each, Forecasting))
    return any(isinstance(each, Merging) or each.may_need_landing_worktree for each in real)


def forecast_of(turned_back: TurnedBack, ahead: Sequence[Session]) -> Forecast:
    """Words why a landing would turn work back, behind the sessions that would land `ahead` of it."""
    failure, details = turned_back.failure, turned_back.failure.details
    if failure.code is Code.CONFLICT:
        files = set(details["files"])
        rivals = [
            one_line(each.name, 40)
            for each in ahead
            if each.work.changes and files.intersection(file.path for file in each.work.changes.paths)
        ]
        other = f"{one_line(', '.join(rivals))}, ahead of it," if rivals else details["target"]
        return Forecast("conflict", f"It conflicts with {other} in {one_line(', '.join(details['files']))}.")
    if failure.code is not Code.CHECK_NOT_PASSED:
        return Forecast("fails", failure.text)
    check = f"`{one_line(details['command'])}`"
    if details["target_fails"]:
        cause = f"{check} fails with it, as on {details['target']} by itself."
    else:
        cause = f"{check} fails with it on {details['target']}{', behind other ready work' if ahead else ''}."
    return Forecast("fails", f"{cause}\n{details['output']}".strip())
