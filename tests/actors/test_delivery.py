"""What was accepted reaches the model exactly once, whatever dies and whatever the store does."""

from pathlib import Path

import pytest
from agent_board.demo.model import Turn
from agent_board.domain.errors import Code
from agent_board.domain.session import commands
from agent_board.protocol.sessions import Act
from agent_board.protocol.transport.frames import Lost
from support.rig import ASK
from support.scripted_pi import COST, Gate, Script

VICTIMS = ["pi", "supervisor", "stop", "restart"]


async def interrupt(tree, victim):
    if victim == "pi":
        tree.pi.living[0].die()
        await tree.clock.quiet()
        return
    await (tree.kill() if victim == "supervisor" else tree.leave(victim))
    await tree.start()


def typed(tree, session):
    """Returns the user's messages in the session file, without the board's own notes."""
    return [text for text in tree.said(session) if not text.startswith("[agent-board]")]


@pytest.mark.parametrize("victim", VICTIMS)
@pytest.mark.parametrize("point", Script.POINTS)
async def test_an_interruption_at_any_point_of_a_delivery_neither_loses_nor_repeats(tree, point, victim):
    start = tree.pi.hold("starting")
    gate = start if point == "starting" else tree.pi.hold(point)
    session = await tree.run("task")
    await tree.send(session, "reply")
    if gate is not start:
        start.open()
    await tree.reached(gate)
    if victim in ("stop", "restart"):
        # Winding down waits for a message that Pi has announced to be written.
        tree.supervisor.leave(victim)
        await tree.clock.advance(1)
        gate.open()
        await tree.gone()
        await tree.start()
    else:
        await interrupt(tree, victim)
        gate.open()
    row = await tree.until(session, state="idle", pending=0)
    assert typed(tree, session) == ["task", "reply"]
    assert row["usage"]["cost"] == pytest.approx(COST * len(tree.said(session, "assistant")))


@pytest.mark.parametrize("written", [False, True], ids=["before", "after"])
@pytest.mark.parametrize(
    ("what", "commit"), [("task", 0), ("task", 1), ("task", 2), ("reply", 0), ("reply", 1)]
)
async def test_a_kill_at_any_commit_of_a_delivery_neither_loses_nor_repeats(tree, what, commit, written):
    request = tree.dispatch("task")
    session, expected = request.task.id, ["task"]
    if what == "reply":
        await tree.ask(request)
        await tree.clock.advance(1)
        request, expected = Act(session, commands.Send("key", "reply")), ["task", "reply"]
    tree.store.block(skip=commit, written=written)
    pending = tree.begin(request)
    await tree.clock.until(lambda: tree.store.blocked)
    await tree.kill_and_restart()
    if isinstance(pending.outcome, Lost):
        await tree.ask(request)
    await tree.until(session, state="idle", pending=0, last_text=f"Heard: {expected[-1]}")
    assert tree.said(session) == expected


@pytest.mark.parametrize("victim", VICTIMS)
async def test_an_interrupted_tool_is_explained_once_and_the_replies_follow(tree, victim):
    tree.pi.on("task", gate := Gate())
    session = await tree.run("task")
    await tree.reached(gate)
    for text in ("one", "two"):
        await tree.send(session, text)
    await interrupt(tree, victim)
    await tree.until(session, state="idle")
    task, note, *replies = tree.said(session)
    assert task == "task"
    assert "may or may not have run" in note
    assert replies == ["one", "two"]


@pytest.mark.parametrize("victim", VICTIMS)
async def test_a_question_outlives_its_pi_and_its_answer_arrives_as_a_reply(tree, victim):
    tree.pi.on("paint", ASK)
    session = (await tree.finish("paint"))["id"]
    await interrupt(tree, victim)
    await tree.until(session, process="exited", state="needs_input", question="Which colour?")
    await tree.answer(session, "1")
    await tree.until(session, state="idle")
    _, answer = tree.said(session)
    assert answer.endswith("Question: Which colour?\nAnswer: red")


async def test_a_dialog_after_a_failure_does_not_turn_it_into_a_success(tree, nursery):
    tree.pi.on("task", Turn("bad key", status=401))
    session = (await tree.finish("task"))["id"]
    nursery.start_soon(tree.pi.living[0].open_dialog, "confirm", "Rate it?")
    await tree.until(session, question="Rate it?")
    await tree.answer(session, "yes")
    assert "bad key" in (await tree.until(session, state="failed"))["error"]


async def test_a_message_that_pi_announces_and_never_writes_fails_the_row_and_is_kept(tree):
    tree.pi.hold("announced")
    row = await tree.finish("task")
    assert "could not write" in row["error"]
    assert row["unsent"] == ["task"]


async def test_a_lost_file_or_directory_fails_the_row_and_keeps_the_reply(tree):
    (folder := tree.project / "sub").mkdir()
    row = await tree.finish("task", cwd=str(folder))
    await tree.act(row["id"], commands.Stop())
    folder.rmdir()
    await tree.send(row["id"], "kept")
    assert "directory" in (await tree.settled(row["id"]))["error"]
    folder.mkdir()
    Path(row["session_file"]).unlink()
    await tree.act(row["id"], commands.Resume())
    row = await tree.settled(row["id"])
    assert "session file" in row["error"]
    assert row["unsent"] == ["kept"]


async def test_nothing_is_acknowledged_shown_or_started_before_it_is_on_disk(tree):
    tree.store.block()
    pending = tree.begin(tree.dispatch("task"))
    await tree.clock.advance(60)
    assert (pending.done, tree.rows(), tree.pi.started) == (False, [], [])
    tree.store.release()
    await tree.until((await pending.result())["id"], state="idle")


async def test_a_blocked_store_does_not_hold_up_what_a_running_session_shows(tree):
    tree.pi.on("task", first := Gate(), second := Gate())
    session = await tree.run("task")
    await tree.reached(first)
    tree.store.block()
    await tree.clock.until(lambda: tree.store.blocked)
    first.open()
    await tree.reached(second)
    assert tree.row(session)["usage"]["turns"] == 2


async def test_a_refused_dispatch_or_reply_leaves_no_trace_and_holds_no_slot(tree):
    tree.configure("max_running = 1")
    session = (await tree.finish("task"))["id"]
    reply = Act(session, commands.Send("key", "reply"))
    tree.store.full = True
    for request in (tree.dispatch("refused"), reply):
        assert (await tree.refused(request)).code is Code.STORE_FAILED
    await tree.clock.advance(10)
    assert [(row["state"], row["pending"]) for row in tree.rows()] == [("idle", 0)]
    tree.store.full = False
    assert (await tree.finish("other"))["state"] == "idle"
    await tree.ask(reply)
    await tree.until(session, last_text="Heard: reply")
    assert [said[-1] for said in tree.pi.requests] == ["task", "other", "reply"]


async def test_a_prompt_waits_in_the_open_while_the_store_fails(tree):
    gate = tree.pi.hold("starting")
    session = await tree.run("task")
    tree.store.full = True
    gate.open()
    await tree.clock.advance(30)
    assert "Waiting to deliver" in tree.row(session)["summary"]
    assert tree.pi.requests == []
    tree.store.full = False
    await tree.until(session, state="idle")
    assert tree.said(session) == ["task"]


async def test_a_stop_works_while_the_store_fails_and_is_stored_once_it_can_be(tree):
    tree.pi.on("task", gate := Gate())
    session = await tree.run("task")
    await tree.reached(gate)
    tree.store.full = True
    assert (await tree.act(session, commands.Stop()))["state"] == "stopped"
    assert tree.pi.living == []
    await tree.clock.advance(60)
    tree.store.full = False
    await tree.clock.advance(2)
    await tree.kill_and_restart()
    await tree.clock.advance(60)
    assert (tree.row(session)["state"], len(tree.pi.started)) == ("stopped", 1)


async def test_a_supervisor_whose_store_fails_can_still_be_stopped(tree):
    tree.pi.on("task", gate := Gate(), "Finished")
    session = await tree.run("task")
    await tree.reached(gate)
    tree.store.full = True
    await tree.leave()
    await tree.start()
    await tree.until(session, state="idle", last_text="Finished")
    assert typed(tree, session) == ["task"]
