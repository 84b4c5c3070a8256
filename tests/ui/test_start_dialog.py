"""What the Start dialog asks for: a worktree by default, and what it offers to put in one."""

from types import SimpleNamespace

import pytest
import trio
from agent_board.domain.errors import Refusal
from agent_board.domain.ports import PortBlock
from agent_board.domain.scheduling.confinement import Sandbox, require_room
from agent_board.protocol.board_state import Recall, Remember
from agent_board.protocol.starting import (
    DescribeCheckout,
    Dispatch,
    DispatchEach,
    DispatchMany,
    ListAgents,
    ListModels,
    OfferSetUp,
    SaveSetUp,
)
from agent_board.protocol.wire import to_json
from attrs import evolve
from support.bench import WholeBoard
from support.simulation import blank, row

CLEAN = {"has_commit": True, "uncommitted": 0, "check": None, "sandbox": False}
DIRTY = CLEAN | {"uncommitted": 3}


@pytest.fixture
async def board(bench):
    bench.answers |= {
        Dispatch: [to_json(row())] * 3,
        DescribeCheckout: [trio.sleep_forever] * 9,
        ListAgents: [{}] * 3,
        ListModels: [{"default": None, "scoped": [], "models": []}] * 3,
    }
    return WholeBoard(bench)


def tasks(bench):
    return [request.task for request in bench.sent(Dispatch)]


async def test_a_task_prefers_a_worktree_without_waiting_for_git_and_a_command_does_not(bench, board):
    await bench.press("i", *"go", "enter", "enter", *"!ls", "enter", "enter")
    assert [(task.prefer_worktree, task.worktree) for task in tasks(bench)] == [(True, None), (False, None)]


async def test_outside_git_the_dialog_says_that_the_task_works_in_place(bench, board):
    bench.answers[DescribeCheckout] = [CLEAN | {"has_commit": False}] * 9
    await bench.press("i", *"go", "enter")
    assert "Isolation    in place" in bench.screen
    assert "Changes" not in bench.screen


async def test_changes_are_brought_along_for_one_task_even_if_it_is_refused_at_first(bench, board):
    bench.answers[DescribeCheckout] = [DIRTY] * 9
    bench.answers[Dispatch][0] = Refusal("No.")
    await bench.press("i", *"go", "enter")
    assert "leave behind  3 uncommitted files" in bench.screen
    await bench.press("up", "enter", "enter", "enter")
    assert "bring along" in bench.screen
    await bench.press("enter", *"next", "enter", "enter")
    assert [task.bring_changes for task in tasks(bench)] == [True, True, False]


@pytest.mark.parametrize("isolation", ["auto", "in place"])
async def test_a_remembered_choice_is_kept(bench, board, isolation):
    bench.answers[Recall] = [{"choices": {"isolation": isolation}}]
    await board.home.restore(None)
    await bench.press("i", *"go", "enter")
    assert f"Isolation    {isolation}" in bench.screen


@pytest.mark.parametrize(
    ("keys", "saved"),
    [
        (["y"], ("uv sync", "make test")),
        (["n"], ("", "")),
        (["e", *" -q", "enter", "c", "ctrl u", "enter", "y"], ("uv sync -q", "")),
    ],
)
async def test_a_set_up_is_offered_once_and_saved_before_the_task_starts(bench, board, keys, saved):
    bench.answers[OfferSetUp] = [{"command": "uv sync", "lock_files": ["uv.lock"], "check": "make test"}] * 9
    await bench.press("i", *"!ls", "enter", "enter", *"go", "enter", "enter")
    assert "Going by uv.lock" in bench.screen
    assert "uv sync" in bench.screen and "make test" in bench.screen
    await bench.press("esc", "enter", "enter", *keys, *"next", "enter", "enter")
    sent = [
        each.task.prompt if isinstance(each, Dispatch) else each for each in bench.sent(Dispatch | SaveSetUp)
    ]
    assert sent == ["ls", SaveSetUp("/p", *saved), "go", "next"]


async def test_a_task_that_is_typed_before_git_has_answered_still_gets_the_offer(bench, board):
    has_looked = trio.Event()

    async def slowly(_request):
        await has_looked.wait()
        return {"command": None, "lock_files": [], "check": "make test"}

    bench.handlers[OfferSetUp] = slowly
    await bench.press("i", *"go", "enter", "enter", "enter")
    has_looked.set()
    await bench.press("focus in", "y")
    assert (bench.sent(SaveSetUp), len(tasks(bench))) == ([SaveSetUp("/p", None, "make test")], 1)


async def test_an_answer_that_cannot_be_saved_is_reported_and_keeps_the_task(bench, board):
    bench.answers[OfferSetUp] = [{"command": "uv sync", "lock_files": ["uv.lock"], "check": None}] * 9
    bench.answers[SaveSetUp] = [Refusal("Read-only.")]
    await bench.press("i", *"go", "enter", "enter", "y")
    assert (bench.status.latest.text, tasks(bench)) == ("Read-only.", [])
    await bench.press("enter", "enter")
    assert [task.prompt for task in tasks(bench)] == ["go"]


async def fill(bench, **texts):
    """Types into each named field of the open dialog, and confirms it."""
    for field, text in texts.items():
        while f"❯ {field.title()}" not in bench.screen:
            await bench.press("down")
        bench.navigator.top.paste(text)
        if field != "items":
            await bench.press("enter")


def details(task):
    return task.name, task.tags, task.launch.check, task.sandbox


async def test_name_tags_check_and_confinement_outlast_a_refusal_and_are_for_one_task(bench, board):
    bench.answers[Dispatch][0] = Refusal("No.")
    await bench.press("i", *"go", "enter")
    await fill(bench, name=" Two\nlines ", tags="a, b\nc,,a", check="make test", confinement="on")
    await bench.press("esc", "enter", "enter", "enter", "enter", *"next", "enter", "enter")
    given = ("Two lines", ("a", "b", "c"), "make test", True)
    assert list(map(details, tasks(bench))) == [given, given, (None, (), None, None)]
    assert "make test" not in str(bench.sent(Remember))


async def test_typing_at_a_field_adds_to_it_and_a_command_has_no_check(bench, board):
    await bench.press("i", *"!ls", "enter", "up", "up", *"a", "enter", "up", "up", *"b", "enter")
    assert "Check" not in bench.screen
    await bench.press("up", "right", "down", "enter")
    assert list(map(details, tasks(bench))) == [(None, ("a", "b"), None, True)]


@pytest.mark.parametrize(
    ("field", "text", "reason"),
    [
        ("name", "n" * 201, "over 200"),
        ("tags", "a," + "t" * 201, "over 200"),
        ("check", "a\0b", "plain text"),
    ],
    ids=["name", "tags", "check"],
)
async def test_a_refused_field_keeps_its_text(bench, board, field, text, reason):
    await bench.press("i", *"go", "enter")
    await fill(bench, **{field: text})
    assert reason in bench.screen
    assert bench.navigator.top.editor.value == text


async def test_the_fullest_dialog_fits_and_shows_what_the_settings_give(bench, board):
    bench.answers[DescribeCheckout] = [DIRTY | {"check": "make test", "sandbox": True}] * 9
    await bench.press("i", *"{item}", "enter")
    assert "Check        make test" in bench.screen
    await fill(bench, isolation="in place")
    for text in ("Start a session", "Items", "Confinement  on", "needs a worktree", "╰"):
        assert text in bench.screen


@pytest.mark.parametrize(
    ("checkout", "remedy"),
    [(CLEAN, {"confinement": "off"}), (CLEAN | {"has_commit": False}, {"isolation": "read-only"})],
)
async def test_a_confined_writer_with_no_worktree_is_held_in_the_dialog(bench, board, checkout, remedy):
    bench.answers[DescribeCheckout] = [checkout | {"sandbox": True}] * 9
    await bench.press("i", *"go", "enter")
    await fill(bench, isolation="in place")
    await bench.press("enter")
    assert "turn confinement off" in bench.screen.replace("│", "")
    assert tasks(bench) == []
    await fill(bench, **remedy)
    await bench.press("enter")
    assert len(tasks(bench)) == 1


async def test_items_and_attempts_each_get_the_fields(bench, board):
    bench.answers |= {
        Recall: [{}],
        ListModels: [{"default": None, "scoped": [], "models": ["p/one", "p/two"]}],
        DispatchEach: [to_json(row())],
        DispatchMany: [[to_json(row())]],
    }
    await board.home.restore(None)
    fields = {"name": "N", "tags": "t", "check": "c", "confinement": "off"}
    await bench.press("i", *"go", "enter")
    await fill(bench, model="one,two", **fields)
    await bench.press("enter", *"{item}", "enter")
    await fill(bench, items="a\nb", model="one,two", **fields)
    await bench.press("enter")
    assert "Items don't go with several models" in bench.screen
    await fill(bench, model="one")
    await bench.press("enter")
    ((many,), (each,)) = bench.sent(DispatchMany), bench.sent(DispatchEach)
    assert list(map(details, (*many.tasks, each.task))) == [("N", ("t",), "c", False)] * 3


async def test_peek_shows_a_sessions_ports(bench, board):
    board.show(evolve(row(), ports=PortBlock(20010)))
    await bench.press(" ")
    assert "ports 20010-20019" in bench.screen


CONFINED = evolve(blank(), sandbox=Sandbox())
REPOSITORY = SimpleNamespace(root="/p", repo="/p", head="abc")


@pytest.mark.parametrize(
    "refuse",
    [
        lambda: require_room(CONFINED, None, None),
        lambda: require_room(CONFINED, REPOSITORY, False),
    ],
    ids=["outside git", "in place"],
)
async def test_a_refusal_names_fields_and_not_flags(bench, board, refuse):
    with pytest.raises(Refusal, match="--") as refused:
        refuse()
    bench.answers[Dispatch][0] = refused.value
    await bench.press("i", *"go", "enter", "enter")
    assert "--" not in bench.status.latest.text
