"""Letters at the list: which are commands, and which begin a task."""

import string

import pytest
import trio
import trio.testing
from agent_board.domain.session import commands
from agent_board.domain.session.state import State
from agent_board.protocol.adopting import ListAdoptable
from agent_board.protocol.review import ReadReview
from agent_board.protocol.sessions import Act
from agent_board.protocol.starting import Fork
from agent_board.ui.home.word_starts import WORD_SECONDS
from support.bench import WholeBoard
from support.simulation import row


@pytest.fixture
async def board(bench):
    board = WholeBoard(bench)
    board.show(*(row(key, state=State.IDLE, unread=True) for key in "abc"))
    board.sessions.move(1)
    return board


async def let_pass(seconds, clock):
    """Lets time go by in steps, as one wait may lead to another."""
    for _ in range(round(seconds / 0.01)):
        clock.jump(0.01)
        await trio.testing.wait_all_tasks_blocked()


@pytest.mark.parametrize("selecting", [False, True])
async def test_a_word_begins_a_task_and_changes_nothing_whatever_its_first_letter(bench, board, selecting):
    sessions, bench.answers[ListAdoptable] = board.sessions, [[], []]
    bench.answers[ReadReview] = [trio.sleep_forever] * 2
    await bench.press(*(["m", " "] if selecting else []))

    def arrangement():
        return (
            sessions.cursor,
            sessions.grouping,
            set(sessions.folded),
            sessions.marked and [*sessions.marked],
        )

    before, depth = arrangement(), len(bench.navigator.views)
    for text in (
        *(f"{letter}dd tests" for letter in string.ascii_letters),
        "A test",
        "i'm",
        "k8s",
        "k-means",
        "été",
    ):
        await bench.type(text)
        top = bench.navigator.top
        assert (top.context, top.editor.value, len(bench.navigator.views)) == ("input", text, depth + 1)
        await bench.press("ctrl c", "esc")
        assert arrangement() == before, text
    assert bench.sent(Act | Fork) == []
    assert not bench.navigator.quitting.is_set()


async def test_a_letter_that_changes_a_session_waits_for_a_word_that_does_not_come(bench, board, mock_clock):
    await bench.type("d")
    await let_pass(WORD_SECONDS - 0.03, mock_clock)
    assert bench.sent(Act) == []
    await let_pass(0.06, mock_clock)
    assert bench.sent(Act) == [Act("b", commands.MarkDone())]


async def test_a_key_that_types_nothing_lets_the_waiting_letter_act_first(bench, board):
    await bench.type(["d", "down"])
    assert (bench.sent(Act), board.sessions.selected.id) == ([Act("b", commands.MarkDone())], "c")


async def test_a_waiting_letter_is_dropped_if_its_session_goes(bench, board, mock_clock):
    await bench.type("d")
    board.sessions.update([], ["b"])
    await let_pass(2 * WORD_SECONDS, mock_clock)
    assert bench.sent(Act) == []


async def test_moving_never_waits_and_is_no_word(bench, board):
    visited = []
    for key in "jkkj":
        await bench.type(key)
        visited.append(board.sessions.selected.id)
    await bench.type(" ")
    assert (visited, bench.navigator.top.context) == (["c", "b", "a", "b"], "peek")


async def test_a_word_is_added_to_the_draft_and_a_prefix_may_follow_the_key_at_once(bench, board):
    await bench.type(["i", *"!ls", "esc", *"docs"])
    assert bench.navigator.top.editor.value == "!ls docs"
