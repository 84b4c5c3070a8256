"""The views of runs and of attempts, and choosing several models, on a bench with a scripted supervisor."""

import pytest
import trio
from agent_board.domain.errors import Refusal
from agent_board.domain.rows.row import AttemptView
from agent_board.domain.session.state import State
from agent_board.protocol.board_state import Recall
from agent_board.protocol.review import ReadReview
from agent_board.protocol.sessions import Act, ListRuns, PickAttempt
from agent_board.protocol.starting import DescribeCheckout, Dispatch, DispatchMany, ListAgents, ListModels
from agent_board.protocol.wire import to_json
from attrs import evolve
from support.bench import WholeBoard
from support.simulation import row

ODD = "\x1b[2J\u202e日本\n" * 500
NOTHING = {"task": "", "files": [], "text": "", "comments": [], "unseen": False, "unlisted": 0}


def run(number, asked):
    times = dict.fromkeys(("began_at", "ended_at"), "2020-01-01T00:00:00+00:00")
    absent = dict.fromkeys(("model", "check", "changes", "commit", "error"))
    return {"run": number, "asked": asked, "state": "idle", "seconds": 65, "cost": 0.5} | times | absent


def rivals(count, **fields):
    ids = [f"id{number}" for number in range(1, count + 1)]
    return [
        evolve(
            row(each, name=f"task (m{number})", model=f"p/m{number}", state=State.IDLE, **fields),
            attempt=AttemptView(number, tuple(other for other in ids if other != each), 1.0, f"m{number}"),
        )
        for number, each in enumerate(ids, 1)
    ]


async def test_passing_over_runs_reads_only_the_diff_that_is_stopped_at(bench):
    answer = trio.Event()

    async def slowly():
        await answer.wait()
        return NOTHING

    WholeBoard(bench).show(row())
    bench.answers[ListRuns] = [[run(number, f"ask {number}") for number in range(1, 41)]]
    bench.answers[ReadReview] = [slowly, Refusal("It worked in place.")]
    await bench.press("H", *["up"] * 20)
    answer.set()
    await trio.testing.wait_all_tasks_blocked()
    assert [request.run for request in bench.sent(ReadReview)] == [40, 20]
    assert all(text in bench.screen for text in ("Run 20 of 40", "ask 20", "1m 05s", "It worked in place."))


async def test_eight_attempts_scroll_sideways_and_a_pick_can_be_undone(bench):
    WholeBoard(bench).show(*rivals(8))
    bench.answers[ReadReview] = [NOTHING] * 2
    await bench.press("C")
    assert bench.screen.splitlines()[1].split() == ["▌", "m1", "│", "m2", "│", "m3", "│", "m4", "›"]
    await bench.press("left")
    assert bench.screen.splitlines()[1].split() == ["‹", "4", "│", "m5", "│", "m6", "│", "m7", "▌", "m8"]
    await bench.press("P", "enter", "u", "esc")
    assert bench.sent(PickAttempt) == [PickAttempt("id8")]
    restored = [each.session for each in bench.sent(Act) if type(each.command).__name__ == "Restore"]
    assert restored == [f"id{number}" for number in range(1, 8)]


@pytest.mark.parametrize("size", [(80, 24), (20, 6)])
@pytest.mark.parametrize("key", "HC")
async def test_odd_texts_stay_text_on_any_screen(bench, key, size):
    WholeBoard(bench).show(*(evolve(each, name=ODD, model=ODD) for each in rivals(2, last_text=ODD)))
    bench.answers |= {ListRuns: [[run(1, ODD)]], ReadReview: [NOTHING]}
    bench.size = size
    await bench.press(key, "page down")
    assert bench.navigator.top.context == {"H": "history", "C": "attempts"}[key]
    assert not {"\x1b", "\u202e"} & set(bench.screen)


async def test_several_models_are_for_one_task_and_survive_a_refusal(bench):
    board, started = WholeBoard(bench), to_json(row())
    bench.answers |= {
        Recall: [{}],
        ListAgents: [{}],
        ListModels: [{"default": "p/one", "scoped": [], "models": ["p/one", "p/two", "q/three"]}],
        DescribeCheckout: [trio.sleep_forever],
        DispatchMany: [Refusal("No."), [started]],
        Dispatch: [started],
    }
    await board.home.restore(None)
    await bench.press("i", *"go", "enter", "down", "down", *"thr,one,", "backspace", *"two,", "enter")
    assert "2 attempts: three, two" in bench.screen
    await bench.press("enter", "enter", "enter", *"next", "enter", "enter")
    sent = [[task.launch.model for task in request.tasks] for request in bench.sent(DispatchMany)]
    assert (sent, [each.task.launch.model for each in bench.sent(Dispatch)]) == (
        [["q/three", "p/two"]] * 2,
        [None],
    )
