"""Each view and action built alone, with a scripted supervisor and no terminal."""

import trio
import trio.testing
from agent_board.domain.errors import Code, Refusal
from agent_board.domain.rows.row import OpenDialog
from agent_board.domain.session import commands
from agent_board.protocol.board_state import Recall, Remember
from agent_board.protocol.sessions import Act
from agent_board.protocol.starting import DescribeCheckout, Dispatch, ListAgents, ListModels
from agent_board.protocol.surroundings import ListPaths
from agent_board.protocol.teams import Teamwork
from agent_board.protocol.wire import to_json
from agent_board.ui.cards.view import CardsView
from agent_board.ui.context.memory import Memory
from agent_board.ui.context.requests import MOST_UNANSWERED, Requests
from agent_board.ui.context.session_list import SessionList
from agent_board.ui.home.keyboard import LONGEST_PASTE
from agent_board.ui.home.row_list import RowList
from agent_board.ui.kit.dialogs import Prompt
from agent_board.ui.reply.reply_box import ReplyBox
from agent_board.ui.start.task_input import TaskInput
from agent_board.ui.transcript.job_output import JobOutputView
from attrs import evolve
from support.bench import SIZE, WholeBoard, unused
from support.simulation import row


def open_task_input(bench):
    context = WholeBoard(bench).context
    bench.answers |= {
        kind: [trio.sleep_forever] * 9 for kind in (DescribeCheckout, ListAgents, ListModels, ListPaths)
    }
    context.home.act("new")
    return context.part(TaskInput)


async def test_trust_is_offered_by_the_refusals_code_whatever_its_words(bench):
    untrusted = Refusal("Reworded.", Code.UNTRUSTED, agent="poet", source="/p/poet.md")
    bench.answers[Dispatch] = [Refusal("No. Read it, then add --trust."), untrusted, to_json(row())]
    view = open_task_input(bench)
    await bench.press(*"@poet go", "enter", "enter")
    assert (bench.navigator.top, view.editor.value, bench.status.latest.kind) == (view, "@poet go", "error")
    await bench.press("enter", "enter")
    assert "The agent poet comes from /p/poet.md" in bench.screen
    await bench.press("y")
    assert [request.task.trust for request in bench.sent(Dispatch)] == [False, False, True]
    assert view.editor.is_empty


async def test_looking_through_earlier_tasks_leaves_the_draft_alone(bench):
    bench.answers[Dispatch] = [to_json(row())]
    view = open_task_input(bench)
    await bench.press(*"first", "enter", "enter", *"draft", "up")
    assert view.editor.value == "first"
    await bench.press("down")
    assert view.editor.value == "draft"


async def test_a_refused_reply_returns_to_the_draft_of_its_own_session(bench):
    bench.answers[Act] = [Refusal("No.")]
    box = ReplyBox(bench.new_context(), row("a"))
    box.editor.value = "for a"
    box.send(follow_up=False)
    box.switch_to(row("b"))
    await trio.testing.wait_all_tasks_blocked()
    assert (box.editor.value, bench.status.latest.text) == ("", "No.")
    box.switch_to(row("a"))
    assert box.editor.value == "for a"


async def test_text_begun_before_a_dialog_opened_does_not_answer_it(bench):
    asking = evolve(row(), dialog=OpenDialog("d", "confirm"), options=("Yes", "No"))
    bench.answers[Act] = [to_json(asking)] * 2
    box = ReplyBox(bench.new_context(), row())
    for _ in range(2):
        box.editor.value = "yes"
        box.refresh(asking)
        box.send(follow_up=False)
        await trio.testing.wait_all_tasks_blocked()
    assert [type(request.command) for request in bench.sent(Act)] == [commands.Send, commands.Answer]


async def test_space_peeks_at_a_session_but_unfolds_a_heading(bench):
    board = WholeBoard(bench)
    board.show(row("a"))
    await bench.press("z")
    assert board.sessions.selected is None
    await bench.press(" ", " ")
    assert not board.sessions.folded
    assert bench.navigator.top.context == "peek"


def test_a_session_that_is_selected_during_a_search_is_drawn_although_it_is_no_hit():
    sessions = SessionList()
    sessions.update([row("hit"), row("newcomer")])
    sessions.show_search_hits("word", {"hit": "the word in context"})
    sessions.select("newcomer")
    drawn = b"".join(RowList(sessions, on_mouse=unused, has_keys=lambda: True).render(SIZE).text)
    assert b"the word in context" in drawn
    assert b"newcomer" in drawn


async def test_a_long_jobs_output_says_how_much_came_before(bench, tmp_path):
    (tmp_path / "out").write_text("line\n" * 30_000 + "10%\r100%\n")
    job = evolve(row(), command="make", output_file=str(tmp_path / "out"))
    bench.output_file = job.output_file
    bench.navigator.open(JobOutputView(bench.new_context(), job))
    await trio.testing.wait_all_tasks_blocked()
    assert "100%" in bench.screen
    assert "10%" not in bench.screen
    await bench.press("home")
    assert "50,009 earlier bytes" in bench.screen


async def test_signing_work_that_failed_its_review_asks_first(bench):
    card = {"number": 1, "title": "Fix", "lane": "review", "verdict": "NEEDS_FIX", "awaits": "review"}
    card |= {"repo": "/p", "signer": "user", "holder": None, "offered_to": None, "note": None, "plan": None}
    context = bench.new_context()
    context.cards.all, bench.answers[Teamwork] = [card], [card | {"lane": "done"}]
    view = CardsView(context)
    view.start_at(None, "/p/src")
    bench.navigator.open(view)
    await bench.press("y")
    assert "Sign without a pass?" in bench.screen
    assert bench.asked == []
    await bench.press("y")
    (signed,) = bench.sent(Teamwork)
    assert (signed.cwd, signed.request.action, signed.request.force) == ("/p", "review", True)


async def test_only_the_latest_value_is_saved_and_it_wins_over_the_stored_one(bench):
    bench.answers[Recall] = [{"draft": "stored", "grouping": "tag"}]
    memory = Memory(bench.requests)
    for text in ("a", "ab", "abc"):
        memory.remember("draft", text)
    await memory.load()
    await memory.save()
    assert (memory.get("draft"), memory.get("grouping")) == ("abc", "tag")
    assert bench.sent(Remember) == [Remember("draft", "abc")]


async def test_requests_past_the_limit_are_refused_until_the_others_are_answered(nursery):
    answered, refusals = trio.Event(), []
    requests = Requests(lambda _: answered.wait(), nursery, refusals.append, lambda: None)
    for _ in range(MOST_UNANSWERED + 1):
        requests.send(Recall())
    await trio.testing.wait_all_tasks_blocked()
    answered.set()
    await trio.testing.wait_all_tasks_blocked()
    await requests.ask(Recall())
    assert len(refusals) == 1


async def test_a_paste_past_the_limit_is_dropped_whole_and_the_next_one_arrives(bench):
    prompt = Prompt(bench.navigator, unused, "Title", unused)
    bench.navigator.open(prompt)
    bench.keyboard.take(["begin paste", "x"], b"\x1b[200~" + b"x" * LONGEST_PASTE)
    bench.keyboard.take(["x", "end paste"], b"x\x1b[201~")
    assert prompt.editor.value == ""
    assert "over 8 MiB" in bench.status.latest.text
    bench.keyboard.take(["begin paste", "a", "enter", "b", "end paste"], b"\x1b[200~a\rb\x1b[201~")
    assert prompt.editor.value == "a\nb"


async def test_a_draft_that_was_typed_without_a_supervisor_is_saved_when_one_is_back(bench, mock_clock):
    mock_clock.autojump_threshold = 0
    memory = Memory(bench.requests)
    bench.requests.offline_reason = "Reconnecting…"
    memory.remember("draft", "typed offline")
    await trio.sleep(5)
    bench.requests.offline_reason = None
    bench.answers[Remember] = [Refusal("Gone again.", Code.UNREACHABLE), None, None]
    for _ in range(2):
        memory.save_soon()
        await trio.sleep(5)
    memory.remember("draft", "typed on")
    await trio.sleep(5)
    assert [each.value for each in bench.sent(Remember)] == ["typed offline", "typed offline", "typed on"]
