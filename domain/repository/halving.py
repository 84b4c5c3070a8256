"""Decides which of the works that wait together may land, with few runs of their checks.

The works stand in a line, in the order in which they were queued. A *selection* of them, combined with the
target, must pass the checks of all its works. The whole line is tried first. If a check fails, the line is
halved until the work that breaks it is found: those ahead of it land, it is turned back, and those behind
it wait for the next round.

A forecast may name *suspects*. If the line passes without them, and each fails behind the others that are
ahead of it, that is what halving would have found. If not, the line is halved as ever.

`next_move` keeps no state. It retraces the search through the verdicts so far, and returns the first trial
that is missing, or else the decision.
"""

from collections.abc import Mapping, Sequence

from attrs import frozen

from .offers import CheckCommand

# Places in the line, from 0. The empty selection is the target by itself.
Selection = tuple[int, ...]


@frozen
class Trial:
    """One run of a check, on the target combined with a selection."""

    selection: Selection
    check: CheckCommand


@frozen
class Rejection:
    place: int
    # The trial that the work failed.
    trial: Trial
    # The target fails that check without it too.
    target_fails: bool = False


@frozen
class Decision:
    """Works that are neither landed nor rejected go on waiting."""

    land: Selection = ()
    rejections: tuple[Rejection, ...] = ()


def next_move(
    line: Sequence[Sequence[CheckCommand]], verdicts: Mapping[Trial, bool], suspects: Selection = ()
) -> Trial | Decision:
    """`line` has the checks that each work needs, and `verdicts` whether each trial so far has passed."""
    try:
        search = _Search(line, verdicts)
        return search.confirm(suspects) or search.decide()
    except _Untried as untried:
        return untried.trial


def checks_of(line: Sequence[Sequence[CheckCommand]], selection: Selection) -> list[CheckCommand]:
    """Returns each distinct check that a selection must pass."""
    return list(dict.fromkeys(check for place in selection for check in line[place]))


class _Untried(Exception):
    def __init__(self, trial: Trial) -> None:
        self.trial = trial


class _Search:
    def __init__(self, line: Sequence[Sequence[CheckCommand]], verdicts: Mapping[Trial, bool]) -> None:
        self._line = line
        self._verdicts = verdicts

    def confirm(self, suspects: Selection) -> Decision | None:
        sound = tuple(place for place in _first(len(self._line)) if place not in suspects)
        if not (suspects and sound) or self._failed_check(sound):
            return None
        rejections = []
        for place in suspects:
            selection = (*(each for each in sound if each < place), place)
            check = self._failed_check(selection)
            # If no other work has passed that check, the target itself may fail it.
            if check is None or check not in checks_of(self._line, sound):
                return None
            rejections.append(Rejection(place, Trial(selection, check)))
        return Decision(sound, tuple(rejections))

    def decide(self) -> Decision:
        length = len(self._line)
        rejections: tuple[Rejection, ...] = ()
        while check := self._failed_check(_first(length)):
            length = self._works_ahead_of_failure(check, length)
            if self._passes(_first(length), check):
                rejections = (Rejection(length, Trial(_first(length + 1), check)),)
            elif length == 0:
                return self._look_for_a_fix(check)
            else:
                # It fails already with works that need not pass it. They land, and the next round sees to it.
                rejections = ()
        return Decision(_first(length), rejections)

    def _works_ahead_of_failure(self, check: CheckCommand, failing: int) -> int:
        """Halves a front of the line that fails a check. Returns the place of the work that it fails from."""
        # A front that has no work with this check can't fail it.
        sound = next(place for place, checks in enumerate(self._line) if check in checks)
        while failing - sound > 1:
            middle = (sound + failing) // 2
            if self._passes(_first(middle), check):
                sound = middle
            else:
                failing = middle
        return sound

    def _look_for_a_fix(self, check: CheckCommand) -> Decision:
        """Tries each work alone on a target that fails by itself, as halving can't tell them apart."""
        rejections = []
        for place, checks in enumerate(self._line):
            if check not in checks:
                continue
            alone = (place,)
            if not self._passes(alone, check):
                rejections.append(Rejection(place, Trial(alone, check), target_fails=True))
            elif other := self._failed_check(alone):
                rejections.append(Rejection(place, Trial(alone, other)))
            else:
                return Decision(land=alone)
        return Decision(rejections=tuple(rejections))

    def _failed_check(self, selection: Selection) -> CheckCommand | None:
        checks = checks_of(self._line, selection)
        return next((check for check in checks if not self._passes(selection, check)), None)

    def _passes(self, selection: Selection, check: CheckCommand) -> bool:
        trial = Trial(selection, check)
        if trial not in self._verdicts:
            raise _Untried(trial)
        return self._verdicts[trial]


def _first(count: int) -> Selection:
    return tuple(range(count))
