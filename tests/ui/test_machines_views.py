"""The board with other machines: their rows, their list, moving, and keys that never wait for one."""

import pytest
import trio
from agent_board.domain.errors import Code, Refusal
from agent_board.domain.rows.filters import parse_filter
from agent_board.domain.rows.on_machines import as_shown
from agent_board.domain.rows.remote_facts import remote_facts
from agent_board.domain.rows.row import StaleView
from agent_board.domain.session.state import State
from agent_board.protocol.machines import Move, RemoveMachine, StopMachine
from agent_board.protocol.sessions import Act, FindDirectory
from agent_board.protocol.starting import DescribeCheckout, Dispatch, ListAgents, ListModels, Prewarm
from agent_board.protocol.wire import to_json
from agent_board.ui.start.defaults import TaskDefaults
from attrs import evolve
from support.bench import WholeBoard
from support.simulation import row

AWAY = StaleView("2020-01-02T12:00:00.000+00:00", "it has fallen silent")


def machine(name, **fields):
    link = {
        "ssh": name,
        "through": f"ssh {name}",
        "idle": False,
        "connected": True,
        "reason": None,
        "last_seen": None,
    }
    return {"name": name, "sessions": 1, "running": 0} | link | fields


def on(name, key="a", away=None):
    here = evolve(row(key, state=State.IDLE), name=f"Task {key}")
    return as_shown(here, name, "/p", away, (), is_held=False) if name else here


@pytest.fixture
async def board(bench):
    bench.machines = [machine("box"), machine("lab", connected=False, reason="no route")]
    return WholeBoard(bench)


async def test_a_row_names_its_machine_and_says_when_that_was_last_seen(bench, board):
    board.show(on("box", away=AWAY), on(None, "b"))
    (line,) = (line for line in bench.screen.splitlines() if "Task a" in line)
    assert "last seen Jan 0" in line
    assert " box " in line
    board.sessions.select("a")
    await bench.press(" ")
    assert "on box" in bench.screen
    assert "box is away, and was last seen at Jan 0" in bench.screen


def test_a_silent_git_remote_is_not_taken_for_an_absent_machine():
    assert [label for label, _ in remote_facts(evolve(on("box"), stale=AWAY))] == ["Offline"]


@pytest.mark.parametrize(("term", "found"), [("on:BOX", "a"), ("on:here", "c"), ("on:", "abc"), ("on:b", "")])
def test_the_filter_takes_a_machines_whole_name(term, found):
    rows = [on("box"), on("box2", "b"), on(None, "c")]
    assert "".join(each.id for each in filter(parse_filter(term), rows)) == found


async def test_the_start_dialog_has_a_machine_only_if_there_is_one(bench, board):
    bench.machines = []
    await bench.press("i", *"go", "enter")
    assert "Machine" not in bench.screen


async def test_the_chosen_machine_is_remembered_and_gets_any_model_that_is_typed(bench, board):
    bench.answers |= {
        Dispatch: [to_json(row())] * 2,
        DescribeCheckout: [trio.sleep_forever] * 9,
        ListAgents: [{}],
        ListModels: [{"default": "ours/big", "scoped": [], "models": ["ours/big"]}],
    }
    defaults = board.context.part(TaskDefaults)
    await defaults.load_offers()
    await bench.press("i", *"go", "enter", "down", "down", "right")
    assert "Machine      box" in bench.screen
    assert "ours/big" not in bench.screen
    await bench.press("down", *"big", "enter", "enter")
    defaults.recall()
    bench.asked.clear()
    await bench.press(*"again", "enter", "enter")
    (task,) = (request.task for request in bench.sent(Dispatch))
    assert (task.machine, task.launch.model) == ("box", "big")
    assert not any(request.task for request in bench.sent(Prewarm))


async def test_several_are_moved_and_a_refusal_is_told_with_what_did_move(bench, board):
    async def move(request):
        if request.session == "b":
            raise Refusal("It has a terminal attached.")

    bench.handlers[Move] = move
    board.show(on(None), on(None, "b"))
    await bench.press("m", "a", "O", "enter")
    assert set(bench.sent(Move)) == {Move("a", "box"), Move("b", "box")}
    assert bench.status.latest.text == "Moved “Task a” to box. It has a terminal attached."


async def test_moving_without_a_machine_says_how_to_add_one(bench, board):
    bench.machines = []
    board.show(on(None))
    await bench.press("O")
    assert bench.navigator.top is board.home
    assert "N adds one" in bench.status.latest.text


async def test_the_machines_are_listed_stopped_and_removed_but_not_with_work_unasked(bench, board):
    bench.answers[RemoveMachine] = [Refusal("No.", Code.WOULD_DESTROY, sessions=["a"])] * 2 + [
        ["Never delivered: hello"]
    ]
    await bench.press("N", "s", "y", "down")
    assert bench.sent(StopMachine) == [StopMachine("box")]
    assert "Through ssh lab; away: no route." in bench.screen
    await bench.press("x", "enter", "enter")
    assert bench.sent(RemoveMachine) == [RemoveMachine("lab")]
    await bench.press("x", "enter", "f")
    assert bench.sent(RemoveMachine)[-1] == RemoveMachine("lab", force=True)
    assert "Never delivered: hello" in bench.status.latest.text


async def test_the_wait_for_a_shell_on_a_frozen_machine_can_be_given_up(bench, board):
    bench.answers[FindDirectory] = [trio.sleep_forever]
    board.show(on("box"))
    await bench.press("ctrl o")
    assert "Reaching box" in bench.screen
    await bench.press("esc")
    assert bench.navigator.top is board.home


async def test_a_frozen_machine_holds_up_no_command_for_a_session_elsewhere(bench, board):
    async def act(_):
        await trio.sleep_forever()

    bench.handlers[Act] = act
    board.show(on("box"), on("lab", "b"), on(None, "c"))
    await bench.press("m", "a", "d")
    assert {request.session for request in bench.sent(Act)} == {"a", "b", "c"}


async def test_typing_a_reply_for_a_machine_that_is_away_brings_no_error(bench, board):
    bench.answers[Prewarm] = [Refusal("box is away.", Code.UNREACHABLE, machine="box")]
    board.show(on("box", away=AWAY))
    await bench.press("r", *"hi")
    assert bench.sent(Prewarm)
    assert bench.status.latest is None
