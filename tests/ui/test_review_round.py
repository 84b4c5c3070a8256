"""Which rows the review round stops at."""

import pytest
from agent_board.domain.rows.row import WorktreeView
from agent_board.domain.session.parts.landing import Landing
from agent_board.domain.session.state import State
from agent_board.domain.worktree import Changes, FileChange
from agent_board.ui.review.round import ReviewRound
from attrs import evolve
from support.bench import WholeBoard
from support.simulation import row


def worked(key, path="/shared", **fields):
    worktree = WorktreeView(path, "board/work", "base", "main", "ready")
    changes = Changes(1, 2, 0, (FileChange("a.py", 2, 0),))
    return evolve(row(key, state=State.IDLE), worktree=worktree, changes=changes, **fields)


def stops(bench, *rows):
    sessions, shown = WholeBoard(bench).sessions, []
    sessions.update(rows)
    review_round = ReviewRound(sessions, lambda subject, _round: shown.append(subject.row))
    goes_on = review_round.begin()
    while goes_on:
        goes_on = review_round.go_on_from(shown[-1])
    return sorted(each.id for each in shown)


async def test_rows_that_share_a_worktree_are_one_stop_at_a_row_that_takes_comments(bench):
    rows = worked("apart", "/apart"), worked("job", command="make"), worked("one"), worked("two")
    assert stops(bench, *rows) in (["apart", "one"], ["apart", "two"])


@pytest.mark.parametrize("fields", [{"landing": Landing("queued", position=1)}, {"state": State.WORKING}])
async def test_a_worktree_is_no_stop_while_another_row_lands_or_changes_it(bench, fields):
    assert stops(bench, worked("one"), worked("two", **fields)) == []
