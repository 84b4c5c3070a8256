import copy
import sys
from operator import attrgetter
from typing import get_args

import pytest
from agent_board.domain.errors import Refusal
from agent_board.domain.rows.groups import is_news
from agent_board.domain.session import commands
from agent_board.domain.session.delivery import UserMessage
from agent_board.domain.session.inputs import HANDLING, Event
from agent_board.domain.session.lifecycle import apply_input
from agent_board.domain.session.news_and_mail import MailArrived
from agent_board.domain.session.parts.conversation import Dialog, Response
from agent_board.domain.session.parts.usage import Usage
from agent_board.domain.session.progress import DialogOpened, Noted, ToolEnded, ToolStarted
from agent_board.domain.session.recovery import Died, Recover
from agent_board.domain.session.state import State
from agent_board.domain.session.summaries import Summarized
from agent_board.domain.session.transition import Context
from hypothesis import given, settings
from hypothesis import strategies as st
from support.simulation import Simulation

MOVES = ["work"] * 8 + [
    "tool",
    "error",
    "reply",
    "reply",
    "follow",
    "kill",
    "unheard",
    "crash",
    "stop",
    "resume",
    "wait",
]


@pytest.fixture
def running():
    simulation = Simulation()
    simulation.send("task")
    simulation.get_going()
    return simulation


@settings(max_examples=400)
@given(st.lists(st.sampled_from(MOVES), min_size=10, max_size=70))
def test_whatever_happens_each_reply_is_recorded_once_and_in_order(moves):
    sim, sent = Simulation(), {"reply": ["reply first"], "follow": []}
    sim.send("reply first")
    for number, move in enumerate(moves):
        stopped, spawns = sim.session.state is State.STOPPED, sim.spawns
        if move in sent:
            sent[move].append(f"{move} {number}")
            for _ in range(2):
                sim.send(sent[move][-1], move == "follow")
        elif move in ("work", "tool", "error", "unheard"):
            stop = {"tool": "tools", "error": "error"}.get(move, "done")
            sim.work(Response("text", stop, "boom" if stop == "error" else None), heard=move != "unheard")
        elif move == "kill" and sim.alive:
            sim.apply(Died("killed"))
        elif move == "crash" and sim.session.active:
            sim.apply(Recover())
        elif move == "stop":
            sim.apply(commands.Stop())
            assert (sim.alive, sim.session.state.settled) == (False, True)
        elif move == "resume" and sim.session.state in (State.STOPPED, State.FAILED):
            sim.apply(commands.Resume())
        elif move == "wait":
            sim.wait()
        if stopped and move not in (*sent, "resume"):
            assert (sim.session.state, sim.spawns) == (State.STOPPED, spawns)
        assert (sim.row.error is not None) == (sim.row.state is State.FAILED)
    sim.settle()
    while sim.row.pending:
        sim.apply(commands.Resume())
        sim.settle()
    for kind, texts in sent.items():
        assert [text for text in sim.recorded if text.startswith(kind)] == texts


@pytest.mark.parametrize("event", [commands.Stop(), Died("x"), Noted("a", "b"), ToolStarted("1", "x")])
def test_a_transition_leaves_its_input_alone(running, event):
    before = copy.deepcopy(running.session)
    after, _ = apply_input(running.session, event, Context(1, 1, running.settings))
    assert running.session == before != after


def test_ten_restarts_are_the_most_even_with_progress_in_between(running):
    for _ in range(10):
        running.work(Response("", "tools"))
        running.apply(Died("Pi exited: segfault"))
        running.get_going()
    running.apply(Died("Pi exited: segfault"))
    assert running.row.error == "Gave up after 10 restarts. Pi exited: segfault"


def test_an_answer_that_was_recorded_before_the_crash_is_not_asked_for_again(running):
    running.work(Response("All done", "done"), heard=False)
    running.settle()
    assert (running.recorded, running.row.last_text, running.spawns) == (["task"], "All done", 1)


def test_a_long_tool_is_quiet_and_no_stall(running):
    running.apply(ToolStarted("1", "$ make"))
    running.wait(3600)
    assert (running.row.summary, running.spawns) == ("quiet for 60 min · $ make", 1)


def test_waiting_for_an_answer_counts_towards_no_limit():
    sim = Simulation(timeout=100)
    sim.send("task")
    sim.get_going()
    sim.wait(60)
    sim.apply(DialogOpened(Dialog("d", "ask", "Which?")))
    sim.wait(100_000)
    sim.apply(commands.Answer("k", "this"))
    sim.wait(39)
    assert sim.row.state is State.WORKING
    sim.wait(2)
    assert "Timed out" in sim.row.error


def test_a_follow_up_is_held_when_the_run_fails(running):
    running.send("later", follow_up=True)
    running.work(Response("", "error", "boom"))
    assert (running.row.state, running.row.unsent) == (State.FAILED, ("later",))


@pytest.mark.parametrize(
    "ending",
    [Response("Fine", "done"), Response("Which one?\n1. a\n2. b", "done"), Response("", "error", "boom")],
)
def test_a_done_mark_is_taken_back_whole_and_is_no_news(running, ending):
    running.work(ending)
    running.apply(Summarized("summary", running.session.summary.digest_ticket, "A summary", Usage()))
    before = running.row
    for _ in range(2):
        running.apply(commands.MarkDone())
    done = running.row
    running.apply(commands.Reopen())
    fields = attrgetter("state", "error", "question", "options", "summary")
    assert fields(running.row) == fields(before)
    assert not is_news(done, running.row)


def test_a_done_mark_that_a_reply_has_replaced_is_not_taken_back(running):
    running.work(Response("", "error", "boom"))
    running.apply(commands.MarkDone())
    running.send("try again")
    running.settle()
    with pytest.raises(Refusal, match="no done mark"):
        running.apply(commands.Reopen())
    assert (running.row.state, running.row.error) == (State.IDLE, None)


def test_someone_elses_message_is_not_taken_for_ours(running):
    running.send("ours")
    running.file.append("an extension's")
    running.apply(UserMessage())
    running.apply(Died("killed"))
    running.settle()
    assert running.recorded.count("ours") == 1


def test_the_outbox_has_a_limit(running):
    for number in range(100):
        running.send(f"reply {number}")
    with pytest.raises(Refusal, match="100 undelivered"):
        running.send("one more")


def test_summaries_are_throttled_and_give_way_to_newer_state(running):
    def asked():
        return running.session.worker.summary_after

    running.apply(ToolStarted("1", "$ make"))
    running.wait(14)
    assert asked() == 15
    running.wait(100)
    assert asked() == 30
    ticket = running.session.summary.digest_ticket
    running.apply(Summarized("summary", ticket, "Building", running.session.conversation.usage))
    assert running.row.summary.endswith("$ make")
    running.apply(ToolEnded("1"))
    assert running.row.summary == "Building"
    running.work()
    running.apply(Summarized("summary", ticket, "Still building", running.session.conversation.usage))
    assert running.row.summary == "Fine"


def test_mail_wakes_a_listener_only_so_often_between_replies(running):
    def wakes():
        for number in range(100):
            running.settle()
            try:
                running.apply(MailArrived(f"{len(running.file)}", "hello", listening=True, from_user=False))
            except Refusal:
                return number
        return None

    assert wakes() == 5
    running.send("a person")
    assert wakes() == 5


def test_every_input_has_a_handler():
    events = {
        kind
        for kind in Event.__subclasses__()
        if kind is getattr(sys.modules[kind.__module__], kind.__name__)
    }
    # A purge is no transition, and a merge goes to the repository's actor.
    unhandled = {*get_args(commands.Command), *events} - HANDLING.keys()
    assert {kind.__name__ for kind in unhandled} - {"Purged"} == {"Merge", "Unmerge"}
