"""The preview of the selected session, on the whole board's views."""

import re

import pytest
from agent_board.domain.rows.row import ExtensionsView
from agent_board.domain.session.parts.usage import Usage
from agent_board.domain.session.state import State
from agent_board.domain.worktree import Changes, CheckResult, FileChange
from agent_board.protocol.sessions import Act
from agent_board.ui.home import preview_lines
from agent_board.ui.kit import markdown
from attrs import evolve
from support.bench import WholeBoard
from support.simulation import row

BESIDE, UNDER = (200, 50), (100, 30)
LONG = "\n".join(f"- item <{number}>" for number in range(300))


def idle(key, **fields):
    return evolve(row(key, state=State.IDLE), **{"name": f"task {key}", "summary": "Finished"} | fields)


def board_with(bench, size, *rows):
    board = WholeBoard(bench)
    bench.size = size
    board.show(*rows)
    return board


def items(text):
    return [int(number) for number in re.findall(r"<(\d+)>", text)]


@pytest.mark.parametrize("size", [BESIDE, UNDER])
async def test_it_shows_the_selected_session_as_it_changes_and_leaves_it_unread(bench, size):
    worked = idle(
        "a",
        last_text="It is all fixed.",
        changes=Changes(1, 7, 2, (FileChange("src/shop.py", 7, 2),)),
        check=CheckResult("passed"),
        notices=("a linter spoke",),
        background=("server: vite",),
        extensions=ExtensionsView((), ("vite",), ("info",)),
        usage=Usage(cost=1.25),
        unread=True,
    )
    board = board_with(bench, size, worked, idle("b", question="Which one?", options=("left", "right")))
    shown = ("It is all fixed.", "src/shop.py", "check passed", "a linter spoke", "server: vite", "$1.25 ·")
    assert [text for text in shown if text not in bench.screen] == []
    board.show(evolve(worked, last_text="On second thoughts."))
    assert "On second thoughts." in bench.screen
    await bench.press("down")
    assert "2  right" in bench.screen
    assert "src/shop.py" not in bench.screen
    assert bench.sent(Act) == []


async def test_a_key_hides_it_and_a_small_terminal_has_none(bench):
    board_with(bench, BESIDE, idle("a", last_text="The answer."))
    seen = ["The answer." in bench.screen]
    for _ in range(2):
        await bench.press("|")
        seen.append("The answer." in bench.screen)
    bench.size = (80, 23)
    assert [*seen, "The answer." in bench.screen] == [True, False, True, False]
    await bench.press("|")
    assert "needs a terminal of" in bench.status.latest.text


@pytest.mark.parametrize("size", [BESIDE, UNDER])
async def test_the_whole_of_a_long_answer_can_be_scrolled_through(bench, size):
    board_with(bench, size, idle("a", last_text=LONG), idle("b"))
    seen = set(items(bench.screen))
    while "↓ more" in bench.screen:
        await bench.press("ctrl d")
        seen.update(items(bench.screen))
    assert seen == set(range(300))
    await bench.press("down")
    assert items(bench.screen) == []
    await bench.press("up")
    assert items(bench.screen)[0] == 0


async def test_a_running_session_shows_its_step_and_the_end_of_its_text(bench):
    board_with(bench, BESIDE, idle("a", state=State.WORKING, activity="$ make test", last_text=LONG))
    assert "$ make test" in bench.screen
    assert items(bench.screen)[-1] == 299


async def test_the_wheel_scrolls_whichever_part_it_is_over(bench):
    board = board_with(bench, BESIDE, idle("a", last_text=LONG), idle("b"))
    assert items(bench.screen)[0] == 0
    bench.keyboard.take([("mouse press", 5, 180, 10)] * 3, [])
    assert items(bench.screen)[0] > 0
    assert board.sessions.selected.id == "a"
    bench.keyboard.take([("mouse press", 5, 20, 10)], [])
    assert board.sessions.selected.id == "b"


def test_the_part_of_an_answer_that_is_in_view_is_laid_out_as_the_whole_would_be():
    text = "\n\n".join(
        f"[link {n}](https://example.com/{'x' * 200})\n\n```py\nx = {n}\n```" for n in range(40)
    )
    whole = markdown.render(text, 60)
    for wanted in (1, 10, 45):
        _heading, *lines = preview_lines.answer(
            idle("a", last_text=text), markdown.render, 60, wanted, wanted
        )
        assert lines[:wanted] == whole[:wanted] and len(lines) < len(whole)


@pytest.mark.parametrize("state", [State.IDLE, State.WORKING])
@pytest.mark.parametrize(
    "text", ["x" * 3_000_000, "\n" * 100_000 + "end", "\x1b[31m日本\u202e" * 9000], ids="xne"
)
async def test_no_text_stops_it_or_spills_out_of_it(bench, state, text):
    board_with(bench, BESIDE, idle("a", state=state, last_text=text, name=text[:200], notes=(text,)))
    framed = [line for line in bench.screen.splitlines() if line.endswith(("│", "╮", "╯"))]
    assert len(framed) == 45
    assert "\x1b" not in bench.screen
