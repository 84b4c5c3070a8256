"""What the Start dialog asks for: a worktree by default, and what it offers to put in one."""

import pytest
import trio
from agent_board.domain.errors import Refusal
from agent_board.domain.ports import PortBlock
from agent_board.protocol.messages import (
    DescribeCheckout,
    Dispatch,
    ListAgents,
    ListModels,
    OfferSetUp,
    Recall,
    SaveSetUp,
)
from agent_board.protocol.wire import to_json
from attrs import evolve
from support.bench import Board
from support.simulation import row

DIRTY = {"has_commit": True, "uncommitted": 3}


@pytest.fixture
async def board(bench):
    bench.answers |= {
        Dispatch: [to_json(row())] * 3,
        DescribeCheckout: [trio.sleep_forever] * 9,
        ListAgents: [{}] * 3,
        ListModels: [{"default": None, "scoped": [], "models": []}] * 3,
    }
    return Board(bench)


def tasks(bench):
    return [request.task for request in bench.sent(Dispatch)]


async def test_a_task_prefers_a_worktree_without_waiting_for_git_and_a_command_does_not(bench, board):
    await bench.press("i", *"go", "enter", "enter", *"!ls", "enter", "enter")
    assert [(task.prefer_worktree, task.worktree) for task in tasks(bench)] == [(True, None), (False, None)]


async def test_outside_git_the_dialog_says_that_the_task_works_in_place(bench, board):
    bench.answers[DescribeCheckout] = [{"has_commit": False, "uncommitted": 0}] * 9
    await bench.press("i", *"go", "enter")
    assert ("Isolation  in place" in bench.screen, "Changes" in bench.screen) == (True, False)


async def test_changes_are_brought_along_for_one_task_even_if_it_is_refused_at_first(bench, board):
    bench.answers[DescribeCheckout] = [DIRTY] * 9
    bench.answers[Dispatch][0] = Refusal("No.")
    await bench.press("i", *"go", "enter")
    assert "leave behind  3 uncommitted files" in bench.screen
    await bench.press("up", "enter", "enter", "enter")
    assert "bring along" in bench.screen
    await bench.press("enter", *"next", "enter", "enter")
    assert [task.bring_changes for task in tasks(bench)] == [True, True, False]


@pytest.mark.parametrize(
    ("remembered", "isolation"),
    [
        ({"isolation": "auto"}, "worktree"),
        ({"isolation": "in place"}, "in place"),
        ({"isolation": "auto", "version": 2}, "auto"),
    ],
)
async def test_a_remembered_choice_is_kept_but_not_the_earlier_default(bench, board, remembered, isolation):
    bench.answers[Recall] = [{"choices": remembered}]
    await board.wiring.restore(None)
    await bench.press("i", *"go", "enter")
    assert f"Isolation  {isolation}" in bench.screen


@pytest.mark.parametrize(
    ("keys", "saved"), [(["y"], "uv sync"), (["n"], ""), (["e", *" -q", "enter"], "uv sync -q")]
)
async def test_a_set_up_is_offered_once_and_saved_before_the_task_starts(bench, board, keys, saved):
    bench.answers[OfferSetUp] = [{"command": "uv sync", "lock_files": ["uv.lock"]}] * 9
    await bench.press("i", *"!ls", "enter", "enter", *"go", "enter", "enter")
    assert ("Going by uv.lock" in bench.screen, "uv sync" in bench.screen) == (True, True)
    await bench.press("esc", "enter", "enter", *keys, *"next", "enter", "enter")
    sent = [
        each.task.prompt if isinstance(each, Dispatch) else each for each in bench.sent(Dispatch | SaveSetUp)
    ]
    assert sent == ["ls", SaveSetUp("/p", saved), "go", "next"]


async def test_an_answer_that_cannot_be_saved_is_reported_and_keeps_the_task(bench, board):
    bench.answers[OfferSetUp] = [{"command": "uv sync", "lock_files": ["uv.lock"]}] * 9
    bench.answers[SaveSetUp] = [Refusal("Read-only.")]
    await bench.press("i", *"go", "enter", "enter", "y")
    assert (bench.status.latest.text, tasks(bench)) == ("Read-only.", [])
    await bench.press("enter", "enter")
    assert [task.prompt for task in tasks(bench)] == ["go"]


async def test_peek_shows_a_sessions_ports(bench, board):
    board.show(evolve(row(), ports=PortBlock(20010)))
    await bench.press(" ")
    assert "ports 20010-20019" in bench.screen
