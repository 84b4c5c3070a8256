"""No text, however odd or long, stops a view from opening, and none is hidden in silence."""

import json
import re

import pytest
import trio.testing
import urwid
from agent_board.domain.rows.stream import LiveOutput, Thought
from agent_board.domain.session.state import State
from agent_board.domain.team.vocabulary import USER
from agent_board.domain.worktree import CheckResult
from agent_board.pi.transcript import ToolCall
from agent_board.ui.cards.lanes import card_in_full
from agent_board.ui.kit import markdown
from agent_board.ui.kit.cpu_budget import CpuBudget
from agent_board.ui.kit.lines import LONGEST_TEXT, clipped, first_lines, fit, wrap
from agent_board.ui.rows import details
from agent_board.ui.transcript import blocks
from attrs import evolve
from support.bench import open_conversation
from support.odd_texts import HUGE_TEXTS, ODD_TEXTS
from support.simulation import row

urwid.set_encoding("utf-8")


def seen(lines, width=80):
    """What a reader sees of these lines, with a word that was broken over two of them made whole."""
    return "".join("".join(text for _, text in fit(line, width)).strip() for line in lines)


@pytest.mark.parametrize("name", ODD_TEXTS)
def test_odd_markdown_hides_nothing(name):
    assert "NEEDLE" in seen(markdown.render(ODD_TEXTS[name], 80))


def test_a_deep_list_is_still_a_list_until_the_screen_is_too_narrow_for_it():
    text = ODD_TEXTS["list 12 deep"]
    assert seen(markdown.render(text, 80)).endswith("• NEEDLE")
    assert seen(markdown.render(text, 24), 24).endswith("NEEDLE")


def test_one_block_that_does_not_fit_leaves_the_others_formatted():
    text = f"**before**\n\n{ODD_TEXTS['surplus cell']}\n\n- after"
    assert seen(markdown.render(text, 80)) == "before|a|b||-|-||1|2|NEEDLE|• after"


@pytest.mark.parametrize("name", HUGE_TEXTS)
def test_a_huge_text_is_laid_out_in_part_and_says_so(name):
    lines = markdown.render(HUGE_TEXTS[name](), 80)
    assert sum(len(text) for line in lines for _, text in line) < 2 * LONGEST_TEXT
    assert re.search(r"[\d,]{9,} characters left out.*NEEDLE", seen(lines))


def test_clipping_counts_what_it_leaves_out_and_only_does_so_once():
    once = clipped("x" * 100_000)
    assert f"{100_000 - once.count('x'):,} characters left out" in once
    assert clipped(once) == once


def test_whatever_cuts_a_text_marks_the_cut():
    assert seen([[("", "\x00" * 1000 + "hidden")]]) == "…"
    assert seen(first_lines(wrap([("", "a\nb\nc\nd")], 80), 3)) == "ab… 2 more lines"


def test_work_that_never_ends_uses_up_its_budget():
    budget = CpuBudget(0.01)
    assert budget.attempt(lambda: re.fullmatch("(a+)+", "a" * 100 + "!") or "finished") is None
    assert budget.attempt(lambda: "quick") is None
    assert CpuBudget(60).attempt(lambda: "quick") == "quick"


@pytest.mark.parametrize(
    ("call", "notice"),
    [
        (ToolCall("", "bash", {"command": "x"}, "success", "line\n" * 10**6), "999995 earlier lines"),
        (ToolCall("", "write", {"content": "line\n" * 10**6}, "success"), "999990 more lines"),
        (ToolCall("", "edit", {}, "success", diff="+" + "x" * 10**7), "more lines"),
        (ToolCall("", "run", {}, nested=[ToolCall("", "ls", {})] * 10**5), "99992 earlier calls"),
    ],
    ids=["output", "write", "edit", "nested"],
)
def test_a_huge_tool_call_makes_a_small_box_that_says_what_it_leaves_out(call, notice):
    lines = blocks.tool_call(call, 80, expanded=False)
    assert len(lines) < 60
    assert notice in seen(lines)
    assert len(blocks.tool_call(call, 80, expanded=True)) < LONGEST_TEXT


async def test_a_huge_answer_opens_in_the_transcript_while_it_streams_and_once_it_is_recorded(
    bench, tmp_path
):
    huge, file = HUGE_TEXTS["one line"](), tmp_path / "s"
    file.touch()
    view = await open_conversation(bench, row(state=State.IDLE), file)
    view.set_stream(LiveOutput(Thought(huge, 0, 1), True, huge))
    assert b"NEEDLE" in b"".join(view.render((80, 24)).text)
    view.set_stream(LiveOutput())
    file.write_text(json.dumps({"type": "message", "message": {"role": "assistant", "content": huge}}) + "\n")
    await view.catch_up()
    assert b"NEEDLE" in b"".join(view.render((80, 24)).text)


async def test_of_many_huge_answers_only_those_in_view_are_laid_out_and_all_can_be_reached(bench, tmp_path):
    messages = ({"role": "assistant", "content": f"<{number}> " + "x" * 40_000} for number in range(6))
    (tmp_path / "s").write_text(
        "".join(json.dumps({"type": "message", "message": m}) + "\n" for m in messages)
    )
    view = await open_conversation(bench, row(state=State.IDLE), tmp_path / "s")

    def shown():
        return re.findall(rb"<(\d)>", b"".join(view.render((120, 100)).text))

    for action in ("page_up", "page_down"):
        if action == "page_down":
            await view.go_to_start()
        reached = set(shown())
        assert view.total < 2 * 40_000 // 120
        for _ in range(24):
            view.move(action)
            await trio.testing.wait_all_tasks_blocked()
            reached.update(shown())
        assert len(reached) == 6


@pytest.mark.parametrize("field", ["last_text", "question", "error", "notes", "options", "check"])
def test_peek_shows_the_end_of_any_huge_field_and_says_what_it_leaves_out(field):
    huge = HUGE_TEXTS["one line"]()
    fields = {
        "notes": {"notes": (huge,)},
        "options": {"question": "Which?", "options": (huge, *["option"] * 100_000)},
        "check": {"check": CheckResult("failed", huge)},
    }.get(field, {field: huge})
    session = evolve(row(), **fields)
    sections = [*details.results(session, 80, "M"), details.standing(session, "", 80)]
    lines = [line for section in sections for line in section]
    assert len(lines) < 1000
    assert re.search(r"… [\d,]+ (earlier|characters left out).*NEEDLE", seen(lines))


def test_a_card_with_huge_texts_shows_the_end_of_each():
    huge = HUGE_TEXTS["one line"]()
    card = {"number": 1, "holder": None, "verdict": None, "awaits": None, "signer": USER}
    lines = card_in_full(card | {"title": huge, "note": huge, "plan": huge}, None, 80)
    assert len(lines) < 3000
    assert seen(lines).count("left out") == 3
    assert seen(lines).count("NEEDLE") == 3
