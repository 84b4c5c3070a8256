"""How a supervisor winds down, and what the next one makes of what it left."""

import pytest
import trio
from agent_board.domain.session import commands
from pytest import approx
from support.rig import ASK
from support.scripted_pi import STALL, Gate


async def test_a_supervisor_started_on_demand_leaves_ten_minutes_after_its_last_work(tree):
    tree.supervisor.leave_when_idle()
    await tree.clock.advance(599)
    tree.pi.on("task", gate := Gate())
    session = await tree.run("task")
    await tree.clock.advance(3600)
    gate.open()
    await tree.until(session, state="idle")
    assert await tree.clock.seconds_until(lambda: tree.farewell) == approx(600, abs=0.1)
    assert (tree.farewell, tree.pi.living) == ("stop", [])


async def test_an_open_question_keeps_the_supervisor_there(tree):
    tree.supervisor.leave_when_idle()
    tree.pi.on("task", ASK)
    await tree.finish("task")
    await tree.clock.advance(24 * 3600)
    assert tree.farewell is None


async def test_a_connected_client_keeps_the_supervisor_there(tree):
    tree.supervisor.leave_when_idle()
    async with tree.connection():
        await tree.clock.advance(3600)
        assert tree.farewell is None
    assert await tree.clock.seconds_until(lambda: tree.farewell) == approx(600)


async def test_a_restart_waits_for_the_running_tool_and_starts_nothing_meanwhile(tree):
    tree.pi.on("task", gate := Gate(), "Finished")
    session = await tree.run("task")
    await tree.reached(gate)
    tree.supervisor.leave("restart")
    await tree.clock.advance(29)
    await tree.send(session, "meanwhile", follow_up=True)
    late = await tree.run("late")
    gate.open()
    assert await tree.clock.seconds_until(lambda: tree.supervisor is None) < 0.1
    assert (tree.farewell, len(tree.pi.requests)) == ("restart", 1)
    await tree.start()
    await tree.until(late, state="idle")
    await tree.until(session, state="idle")
    _, note, reply = tree.said(session)
    assert "Nothing was cut off" in note
    assert reply == "meanwhile"


async def test_a_restart_cuts_off_a_tool_after_thirty_seconds_and_says_so_to_the_model(tree):
    tree.pi.on("task", gate := Gate())
    session = await tree.run("task")
    await tree.reached(gate)
    tree.supervisor.leave("restart")
    assert await tree.clock.seconds_until(lambda: tree.supervisor is None) == approx(30, abs=0.1)
    await tree.start()
    await tree.until(session, state="idle")
    assert "may or may not have run" in tree.said(session)[1]


@pytest.mark.parametrize("turn", [STALL, ASK], ids=["model", "question"])
async def test_a_restart_waits_for_nothing_but_tools(tree, turn):
    tree.pi.on("task", turn)
    await tree.run("task")
    await tree.clock.advance(1)
    tree.supervisor.leave("restart")
    assert await tree.clock.seconds_until(lambda: tree.supervisor is None) < 0.1


async def test_a_stop_cuts_a_restarts_wait_short(tree):
    tree.pi.on("task", gate := Gate())
    await tree.run("task")
    await tree.reached(gate)
    tree.supervisor.leave("restart")
    await tree.clock.advance(5)
    began = trio.current_time()
    await tree.leave("stop")
    assert tree.farewell == "stop"
    assert trio.current_time() - began < 0.1


@pytest.mark.parametrize(("hours", "state"), [(11.9, "idle"), (12.1, "stopped")])
async def test_interrupted_work_is_resumed_by_itself_only_within_twelve_hours(tree, hours, state):
    tree.pi.on("task", gate := Gate())
    session = await tree.run("task")
    await tree.reached(gate)
    await tree.clock.advance(1)
    await tree.kill()
    tree.clock.skip_wall_time(hours * 3600)
    await tree.start()
    row = await tree.settled(session)
    assert (row["state"], "12 hours ago" in row["summary"]) == (state, state == "stopped")


async def test_the_twelve_hours_count_from_the_kill_even_after_a_long_silence(tree):
    tree.pi.on("task", gate := Gate())
    session = await tree.run("task")
    await tree.reached(gate)
    await tree.clock.advance(2 * 3600)
    await tree.kill()
    tree.clock.skip_wall_time(11 * 3600)
    await tree.start()
    assert (await tree.settled(session))["state"] == "idle"


async def test_a_session_under_which_the_supervisor_keeps_dying_is_failed_until_it_is_resumed(tree):
    tree.pi.on("task", *[gate := Gate()] * 11)
    session = await tree.run("task")
    for crashes in range(1, 12):
        await tree.reached(gate, crashes)
        await tree.clock.advance(1)
        await tree.kill_and_restart()
    assert "supervisor kept crashing" in (await tree.settled(session))["error"]
    await tree.act(session, commands.Resume())
    assert (await tree.settled(session))["state"] == "idle"
