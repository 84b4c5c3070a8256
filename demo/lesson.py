"""The demo's lesson: a line that says what to do next.

Its step is worked out from the rows at every paint, and its words from the open view and the keys in force.
So the user may do things in any order, and a step whose session has been deleted is passed over.
"""

import re
from collections.abc import Mapping

from attrs import frozen

from ..domain.rows.badges import is_merged, is_queued, is_turned_back, was_sent_back
from ..domain.rows.groups import is_ready
from ..domain.rows.row import Row
from ..domain.session.state import State
from ..domain.text import one_line
from ..ui.home.guide_line import Advice, Sight
from ..ui.kit.lines import Line
from ..ui.kit.navigation import View
from ..ui.landing.dialog import MergeDialog
from ..ui.review.view import ReviewView
from ..ui.rows.landing_lines import can_be_resolved
from . import script

_STEPS = _ANSWER, _COMMENT, _LAND_TWO, _LAND_THIRD, _RESOLVE = range(1, 6)
# In a text, `{action}` stands for the key that the action has in the open view, `[y]` for a key that can't
# be rebound, and `{row}` for the name of the step's session.
_PLACEHOLDER = re.compile(r"(\{\w+\}|\[\w\])")
_LONGEST_NAME = 22
_SELECT = "Select {row} with {up} and {down}."


@frozen(kw_only=True)
class _Step:
    """Something to do or to wait for, with a text for each view in which it can be done."""

    number: int | None
    # The session that it is about.
    row: Row | None = None
    # These go by the names that `_place` gives. Except in the list, they are for a view of the step's own
    # session. The text for "any" is shown everywhere.
    texts: Mapping[str, str]
    # The list shows this until the step's session is selected, if the step needs that.
    unselected: str | None = None
    # Any other view shows this, after the way back.
    goal: str


class Lesson:
    def __init__(self, ids: Mapping[script.DemoTask, str]) -> None:
        """`ids` has the session that was started for each of the script's tasks."""
        self._ids = ids
        # A row shows that it was sent comments, or turned back, only until the next thing happens to it.
        self._has_commented = False
        self._has_seen_refusal = False

    def advise(self, sight: Sight) -> Advice:
        step = self._step(sight)
        label = f"{step.number}/{len(_STEPS)}" if step.number else "Done"
        return Advice(label, _filled_in(_text_for(step, sight), step, sight))

    def _step(self, sight: Sight) -> _Step:
        rows, selected = sight.sessions.rows, sight.sessions.selected
        asker = rows.get(self._ids[script.CURRENCY])
        writers = [rows[self._ids[task]] for task in script.WRITERS if self._ids[task] in rows]
        self._has_commented |= any(script.AFTER_COMMENTS in (row.last_text or "") for row in writers)
        self._has_seen_refusal |= any(map(is_turned_back, writers))

        if not sight.sessions.loaded or (asker and _has_yet_to_ask(asker)):
            return _waiting(_ANSWER, "Real Pi sessions are starting. One will have a question for you.")
        if asker and asker.state is State.NEEDS_INPUT:
            return _answering(asker)
        untried = [row for row in writers if is_ready(row) and row.landing is None]
        if untried and not (self._has_commented or self._has_seen_refusal):
            if busy := next((row for row in writers if row.mid_run and row.last_text), None):
                return _waiting(_COMMENT, "{row} is at work.", busy)
            return _commenting(selected if selected in untried else untried[0])
        step = self._landing_step(writers, selected)
        plan = next((row for row in rows.values() if row.plan and not is_merged(row)), None)
        return (
            _trying_plan(plan)
            if step is _END and plan and (is_ready(plan) or plan.mid_run or not plan.is_started_plan)
            else step
        )

    def _landing_step(self, writers: list[Row], selected: Row | None) -> _Step:
        """Returns the step that follows the review, or that waits for work to review."""
        landed = sum(map(is_merged, writers))
        untried = [row for row in writers if is_ready(row) and not is_queued(row) and not is_turned_back(row)]
        # Of two sessions that clash, the later is turned back, so one of them is kept for last.
        first_two = [row for row in untried if row.id != self._ids[script.TEA]]
        queued = [row for row in writers if is_queued(row)]
        number = _LAND_TWO if landed < 2 else _LAND_THIRD
        if self._has_seen_refusal:
            number = _RESOLVE

        if first_two:
            row = selected if selected in first_two else first_two[0]
            return _landing(row, is_first=not (landed or queued))
        if queued:
            text = "The queue checks the work together with main. Only a pass lands."
            return _waiting(number, text)
        if busy := next((row for row in writers if row.mid_run), None):
            if was_sent_back(busy):
                return _waiting(_RESOLVE, "{row} has main's changes now, and is making a fix.", busy)
            return _waiting(number if self._has_commented else _COMMENT, "{row} is at work.", busy)
        if untried:
            return _landing_the_last(untried[0])
        if fixed := next((row for row in writers if was_sent_back(row) and is_ready(row)), None):
            return _landing_the_fix(fixed)
        if refused := next((row for row in writers if is_ready(row) and can_be_resolved(row)), None):
            return _resolving(refused)
        return _END


def _has_yet_to_ask(row: Row) -> bool:
    is_starting = row.state in (State.QUEUED, State.WORKING)
    return is_starting and script.BEFORE_QUESTION.startswith(row.last_text or "")


def _waiting(number: int, text: str, row: Row | None = None) -> _Step:
    return _Step(number=number, row=row, texts={"any": text}, goal="")


def _answering(row: Row) -> _Step:
    texts = {
        "list": "This session has a question for you. Press {peek} to answer it.",
        "peek": "Type the number of an option, and press {submit}.",
    }
    unselected = f"A session has a question. {_SELECT}"
    return _Step(number=_ANSWER, row=row, texts=texts, unselected=unselected, goal="answer a question")


def _commenting(row: Row) -> _Step:
    texts = {
        "list": "Each session has worked in a worktree of its own. Press {review} to review.",
        "diff": "Go to a line with {down}, and press {comment} to comment on it.",
        "unsent": "Press {send_comments} to send your comments to the session, as one reply.",
        "comment": "Write anything you like, and press {submit}.",
    }
    return _Step(number=_COMMENT, row=row, texts=texts, goal="review the work that is ready")


def _landing(row: Row, *, is_first: bool) -> _Step:
    if is_first:
        text, unselected = "Land two sessions. Press {merge} to merge this one.", f"Land two. {_SELECT}"
    else:
        text, unselected = "Press {merge} to land this one too.", f"Land another. {_SELECT}"
    merge = "This is what will land, and the check that it must pass. Press [y]."
    texts = {"list": text, "diff": text, "merge": merge}
    return _Step(number=_LAND_TWO, row=row, texts=texts, unselected=unselected, goal="land {row}")


def _landing_the_last(row: Row) -> _Step:
    text = "This passes its check alone. Will it with the others? Press {merge}."
    texts = {"list": text, "diff": text, "merge": "Press [y], and watch its row."}
    unselected = f"One is left. {_SELECT}"
    return _Step(number=_LAND_THIRD, row=row, texts=texts, unselected=unselected, goal="merge {row}")


def _resolving(row: Row) -> _Step:
    texts = {
        "list": "Turned back! Press {peek} to see why, then {merge} to have it fixed.",
        "peek": "It fails a test that has landed since. Press {back} to go on.",
        "diff": "This was turned back, so main still passes. {merge} offers a fix.",
        "merge": "Press [r] to send the failure back to the session.",
    }
    unselected = f"One was turned back. {_SELECT}"
    return _Step(number=_RESOLVE, row=row, texts=texts, unselected=unselected, goal="have {row} fixed")


def _landing_the_fix(row: Row) -> _Step:
    texts = {
        "list": "A fix never lands by itself. Press {review} to review it.",
        "diff": "Does the fix look right? Press {merge} to land it.",
        "merge": "Press [y].",
    }
    return _Step(number=_RESOLVE, row=row, texts=texts, goal="review the fix")


def _trying_plan(row: Row) -> _Step:
    """Returns what to do with the plan, which is an extra for whoever has finished the lesson."""
    if row.mid_run:
        texts = {"any": "Each task is checked, reviewed and landed on the plan's own branch."}
    elif row.is_started_plan:
        texts = {
            "list": "The plan has finished, and main has not moved. Press {diff} to review it.",
            "diff": "{next_task} shows it task by task, and {merge} lands it all.",
            "merge": "Press [y].",
        }
    else:
        texts = {
            "list": "Press {attach} to read this plan for a whole feature.",
            "draft": "Press {approve} to approve it.",
        }
    unselected = f"{{quit}} quits. Or try a plan. {_SELECT}"
    return _Step(number=None, row=row, texts=texts, unselected=unselected, goal="try a plan")


_END = _Step(
    number=None,
    texts={"list": "{quit} quits. For real work, run this in your project, without “demo”."},
    goal="try the board on your own project",
)


def _place(step: _Step, view: View) -> str:
    """Names where the user is. That is the view's context, unless the step needs to know more."""
    if isinstance(view, MergeDialog):
        return "merge"
    if isinstance(view, ReviewView) and view.has_unsent_comments and "unsent" in step.texts:
        return "unsent"
    return view.context


def _text_for(step: _Step, sight: Sight) -> str:
    """Returns what to do from where the user is, which may first be to get to the step's session."""
    sessions = sight.sessions
    place = _place(step, sight.view)
    is_on_row = step.row is None or sessions.selected == step.row
    if "any" in step.texts:
        return step.texts["any"]
    if place == "list":
        if step.row and step.row not in sessions.visible():
            return f"{{back}} clears the filter. Next: {step.goal}."
        return step.unselected if step.unselected and not is_on_row else step.texts["list"]
    if is_on_row and place in step.texts:
        return step.texts[place]
    return f"Press {{back}} to go back. Next: {step.goal}."


def _filled_in(text: str, step: _Step, sight: Sight) -> Line:
    line: Line = []
    for part in _PLACEHOLDER.split(text):
        if part == "{row}":
            assert step.row
            line.append(("", f"“{one_line(step.row.name, _LONGEST_NAME)}”"))
        elif not _PLACEHOLDER.fullmatch(part):
            line.append(("", part))
        elif part.startswith("["):
            line.append(("ask", part[1:-1]))
        else:
            line.append(("ask", sight.keymap.first_label(sight.view.context, part[1:-1])))
    return line
