"""What happens to a session because time passes."""

from itertools import pairwise

import trio
from agent_board.demo.model import Turn
from agent_board.domain.session import commands
from agent_board.protocol.starting import Prewarm
from pytest import approx
from support.rig import ASK
from support.scripted_pi import STALL, THINK, Die, Gate


def gaps_between_starts(tree):
    return [later.started_at - earlier.started_at for earlier, later in pairwise(tree.pi.started)]


async def test_a_start_that_hangs_fails_at_its_deadline_and_keeps_the_prompt(tree):
    tree.pi.hold("starting")
    session = await tree.run("task")
    assert await tree.clock.seconds_until(lambda: tree.has(session, state="failed")) == approx(45)
    row = await tree.until(session, process="exited")
    assert "did not start within 45 s" in row["error"]
    assert row["unsent"] == ["task"]
    assert (len(tree.pi.started), tree.pi.living) == (1, [])


async def test_starts_that_hang_hold_up_another_for_three_seconds_at_most(tree):
    tree.configure("max_running = 1000")
    tree.pi.hold("starting")
    turns = tree.parts.workers.starts.value
    for _ in range(turns + 1):
        await tree.run("task")
    await tree.clock.quiet()
    assert len(tree.pi.started) == turns
    assert await tree.clock.seconds_until(lambda: len(tree.pi.started) > turns) == approx(3, abs=0.1)


async def test_a_model_may_think_for_as_long_as_pi_waits_for_it(tree):
    tree.pi.on("task", THINK)
    session = await tree.run("task")
    await tree.until(session, lambda row: "quiet for 60 min" in row["summary"], within=3700)
    assert len(tree.pi.started) == 1


async def test_a_hung_pi_is_restarted_with_growing_pauses_and_then_fails(tree):
    tree.pi.on("task", *[STALL] * 5)
    row = await tree.settled(await tree.run("task"), within=3600)
    assert row["error"] == "Gave up after 3 restarts. Pi hung: it was silent for 300 s."
    assert gaps_between_starts(tree) == approx([300.5, 301, 302], abs=0.1)


async def test_a_pi_that_always_crashes_fails_for_good(tree):
    tree.pi.on("task", *[Die(3, "out of cheese")] * 5)
    session = await tree.run("task")
    assert "out of cheese" in (await tree.until(session, state="failed"))["error"]
    assert gaps_between_starts(tree) == approx([0.5, 1, 2], abs=0.1)
    await tree.leave()
    await tree.start()
    await tree.clock.advance(3600)
    assert (tree.row(session)["state"], len(tree.pi.started)) == ("failed", 4)


async def test_a_completed_turn_resets_the_pauses_between_restarts(tree):
    (step := Gate()).open()
    tree.pi.on("task", Die(), Die(), step, Die(), "Finished")
    assert (await tree.finish("task"))["last_text"] == "Finished"
    assert gaps_between_starts(tree) == approx([0.5, 1, 0.5], abs=0.1)


async def test_a_silent_tool_is_no_stall_and_the_row_says_how_long_it_has_been_quiet(tree):
    tree.pi.on("task", gate := Gate())
    session = await tree.run("task")
    await tree.reached(gate)
    await tree.clock.advance(3600)
    assert tree.row(session)["summary"].startswith("quiet for 60 min")
    assert len(tree.pi.started) == 1


async def test_a_sleeping_machine_counts_towards_neither_a_stall_nor_a_timeout(tree):
    tree.pi.on("task", STALL)
    session = await tree.run("task", timeout=1000)
    await tree.clock.advance(1)
    tree.clock.suspend_machine(8 * 3600)
    await tree.clock.advance(290)
    assert (tree.row(session)["state"], len(tree.pi.started)) == ("working", 1)
    assert (await tree.settled(session, within=20))["state"] == "idle"


async def test_the_wait_before_pis_own_retry_is_no_stall(tree):
    tree.pi.on("task", STALL)
    session = await tree.run("task")
    await tree.clock.advance(1)
    (pi,) = tree.pi.started
    pi.emit("auto_retry_start", attempt=1, maxAttempts=3, delayMs=400_000, errorMessage="overloaded")
    await tree.until(session, summary="Retrying (1 of 3): overloaded")
    assert await tree.clock.seconds_until(lambda: not pi.alive) == approx(400 + 300)


async def test_a_timeout_counts_neither_time_in_the_queue_nor_time_at_a_question(tree):
    tree.configure("max_running = 1")
    tree.pi.on("ahead", ahead := Gate())
    tree.pi.on("task", before := Gate(), ASK, Gate())
    await tree.run("ahead")
    session = await tree.run("task", timeout=100)
    await tree.clock.advance(500)
    ahead.open()
    await tree.reached(before)
    await tree.clock.advance(30)
    before.open()
    await tree.clock.advance(500)
    await tree.answer(session, "red")
    assert await tree.clock.seconds_until(lambda: tree.has(session, state="failed")) == approx(70, abs=0.1)
    assert "--timeout of 100 s" in (await tree.until(session, process="exited"))["error"]


async def test_a_timeout_goes_on_counting_after_a_restart(tree):
    tree.pi.on("task", gate := Gate(), gate)
    session = await tree.run("task", timeout=100)
    await tree.reached(gate)
    await tree.clock.advance(40)
    await tree.leave()
    await tree.clock.advance(500)
    await tree.start()
    assert await tree.clock.seconds_until(lambda: tree.has(session, state="failed")) == approx(60, abs=0.1)


async def test_an_idle_pi_is_ended_ten_minutes_after_its_last_run(tree):
    session = (await tree.finish("task"))["id"]
    await tree.clock.advance(599)
    await tree.send(session, "again")
    await tree.until(session, last_text="Heard: again", state="idle")
    assert await tree.clock.seconds_until(lambda: tree.has(session, process="exited")) == approx(600, abs=0.1)
    assert (tree.row(session)["state"], len(tree.pi.started), tree.pi.living) == ("idle", 1, [])


async def test_a_pi_with_an_open_question_is_not_ended_as_idle(tree):
    tree.pi.on("task", ASK)
    session = (await tree.finish("task"))["id"]
    await tree.clock.advance(24 * 3600)
    assert tree.has(session, state="needs_input", process="alive")


async def test_only_the_four_latest_idle_pis_stay_warm(tree):
    sessions = [(await tree.finish(f"task {number}"))["id"] for number in range(6)]
    await tree.clock.quiet()
    assert [pi.plan.session_id for pi in tree.pi.living] == sessions[2:]


async def test_a_supervisor_at_rest_sets_no_timer(tree):
    tree.pi.on("fails", Turn("no", status=400))
    await tree.finish("fails")
    await tree.act((await tree.finish("task"))["id"], commands.MarkDone())
    await tree.clock.advance(601)
    assert trio.lowlevel.current_statistics().seconds_to_next_deadline == float("inf")


async def test_a_spare_pi_takes_the_task_that_it_was_started_for(tree):
    request = tree.dispatch("task")
    await tree.ask(Prewarm(request.task))
    await tree.clock.advance(119)
    await tree.ask(request)
    await tree.clock.advance(60)
    assert tree.has(request.task.id, state="idle", pid=tree.pi.started[0].pid)


async def test_a_spare_pi_that_is_not_used_ends_after_two_minutes(tree):
    await tree.ask(Prewarm(tree.dispatch("task").task))
    await tree.clock.quiet()
    assert await tree.clock.seconds_until(lambda: not tree.pi.living) == approx(120)
    assert tree.rows() == []
