"""What becomes of the tree when one of its tasks crashes."""

from itertools import pairwise
from pathlib import Path

import pytest
import trio
from agent_board.actors import persister
from agent_board.actors.kernel.supervision import open_tree
from agent_board.actors.supervisor import CHILDREN
from agent_board.demo.model import call
from agent_board.domain.errors import Code
from agent_board.domain.session import commands
from agent_board.domain.session.inputs import HANDLING, Handling, Stored
from agent_board.domain.session.progress import ToolStarted
from agent_board.protocol.board_state import Remember
from agent_board.protocol.sessions import Act
from agent_board.protocol.watching import Show
from support.scripted_pi import Gate, ScriptedWorker

pytestmark = pytest.mark.crashes

ESSENTIAL = ([0, 0.1, 1], True)
KEEPS_TRYING = ([0, 1, 10, 10], False)
ONCE = ([], False)
# For each child, the pauses before its restarts in the first 25 seconds, and whether the supervisor ends.
EXPECTED = {
    "persister": ESSENTIAL,
    "notifier": KEEPS_TRYING,
    "workers": ONCE,
    "sessions": KEEPS_TRYING,
    "admission": ESSENTIAL,
    "repositories": KEEPS_TRYING,
    "starts": ONCE,
    "watchers": KEEPS_TRYING,
    "budgets": KEEPS_TRYING,
    "upstreams": KEEPS_TRYING,
    "teams": KEEPS_TRYING,
    "reviewers": KEEPS_TRYING,
    "plans": KEEPS_TRYING,
    "courier": KEEPS_TRYING,
    "machines": KEEPS_TRYING,
    "slurm": ESSENTIAL,
    "keep awake": KEEPS_TRYING,
    "requests": ONCE,
    "sockets": ([], True),
    "idle watch": KEEPS_TRYING,
}


def crash(*_, **__):
    raise ZeroDivisionError("on purpose")


def crash_once(monkeypatch, owner, name):
    original = getattr(owner, name)

    def first_call(*_, **__):
        monkeypatch.setattr(owner, name, original)
        crash()

    monkeypatch.setattr(owner, name, first_call)


@pytest.mark.parametrize("child", CHILDREN)
async def test_a_child_that_always_crashes_meets_its_policy(clock, child):
    starts, gave_up = [], trio.Event()

    async def doomed():
        starts.append(trio.current_time())
        crash()

    async with open_tree(CHILDREN, gave_up.set) as branches:
        branches[child].start(doomed)
        await clock.advance(25)
    pauses = [round(later - earlier, 3) for earlier, later in pairwise(starts)]
    assert (pauses, gave_up.is_set()) == EXPECTED[child]


async def test_crashes_that_are_over_a_minute_apart_do_not_add_up(clock):
    starts, gave_up = [], trio.Event()

    async def unsteady():
        starts.append(trio.current_time())
        await trio.sleep(61)
        crash()

    async with open_tree(CHILDREN, gave_up.set) as branches:
        branches["persister"].start(unsteady)
        await clock.advance(620)
    assert len(starts) == 11
    assert not gave_up.is_set()


async def test_the_children_stop_one_at_a_time_from_the_last_to_the_first(clock):
    steps = []

    async def child(name):
        try:
            await trio.sleep_forever()
        finally:
            steps.append(f"{name} is stopping")
            with trio.CancelScope(shield=True):
                await clock.ticks(5)
            steps.append(f"{name} has stopped")

    async with open_tree(CHILDREN, crash) as branches:
        for name, branch in branches.items():
            branch.nursery.start_soon(child, name)
        await clock.quiet()
    assert steps == [
        f"{name} {step}" for name in reversed(CHILDREN) for step in ("is stopping", "has stopped")
    ]


async def test_a_crashing_session_actor_fails_its_own_session_alone(tree, monkeypatch, caplog):
    tree.pi.on("other", gate := Gate(), "Unharmed")
    other = await tree.run("other")
    await tree.reached(gate)
    monkeypatch.setitem(HANDLING, ToolStarted, Handling(crash, Stored.SOON))
    tree.pi.on("doomed", Gate())
    doomed = await tree.run("doomed")
    assert "ZeroDivisionError" in (await tree.until(doomed, state="failed", process="exited"))["error"]
    gate.open()
    await tree.until(other, state="idle", last_text="Unharmed")
    assert [pi.plan.session_id for pi in tree.pi.living] == [other]
    assert "Traceback" in caplog.text
    await tree.act(doomed, commands.Resume())
    await tree.until(doomed, state="idle")


async def test_a_command_that_crashes_its_actor_is_refused_and_the_one_behind_it_is_served(tree, monkeypatch):
    session = (await tree.finish("task"))["id"]
    monkeypatch.setitem(HANDLING, commands.Pin, Handling(crash, Stored.SOON))
    refusal, row = await tree.ask_at_once(
        Act(session, commands.Pin(True)), Act(session, commands.Rename("new"))
    )
    assert (refusal.code, row["name"], row["state"]) == (Code.INTERNAL, "new", "failed")


async def test_a_dispatch_that_crashes_its_actor_is_refused_and_starts_nothing(tree, monkeypatch):
    monkeypatch.setitem(HANDLING, commands.Send, Handling(crash, Stored.SOON))
    assert (await tree.refused(tree.dispatch("task"))).code is Code.INTERNAL
    await tree.clock.advance(60)
    assert (tree.pi.started, tree.parts.directory.active) == ([], {})


@pytest.mark.parametrize("method", ["_start", "_attend"])
async def test_a_crashing_worker_fails_its_own_session_alone(tree, monkeypatch, method):
    crash_once(monkeypatch, ScriptedWorker, method)
    assert "ZeroDivisionError" in (await tree.finish("doomed"))["error"]
    assert (await tree.finish("other"))["state"] == "idle"
    assert len(tree.pi.living) == 1


async def test_a_worker_that_crashes_as_it_shuts_down_does_not_leave_its_session_waiting(tree, monkeypatch):
    tree.pi.on("task", gate := Gate())
    session = await tree.run("task")
    await tree.reached(gate)
    crash_once(monkeypatch, ScriptedWorker, "_shut_down")
    tree.pi.living[0].die()
    await tree.until(session, lambda row: row["state"] != "working", process="exited")


async def test_a_crashing_courier_is_restarted_and_still_brings_the_result(tree, monkeypatch):
    tree.pi.on("lead", call("board_delegate", task="child", background=True), "Started")
    tree.pi.on("child", gate := Gate(), "The answer is 42")
    parent = (await tree.finish("lead", delegate=True))["id"]
    crash_once(monkeypatch, tree.parts.courier, "delegations_of")
    gate.open()
    await tree.clock.advance(10)
    assert sum("is 42" in text for text in tree.said(parent)) == 1


async def test_queued_runs_still_start_after_admission_has_crashed(tree, monkeypatch):
    tree.configure("max_running = 1")
    tree.pi.on("first", gate := Gate())
    await tree.run("first")
    second = await tree.run("second")
    await tree.reached(gate)
    crash_once(monkeypatch, tree.parts.router, "nudge")
    gate.open()
    await tree.until(second, state="idle")


async def test_a_crashing_persister_refuses_the_writes_in_hand_and_keeps_what_has_happened(tree, monkeypatch):
    tree.pi.on("task", gate := Gate())
    session = await tree.run("task")
    await tree.reached(gate)
    crash_once(monkeypatch, persister, "_merged")
    assert (await tree.refused(Remember("draft", "lost"))).code is Code.INTERNAL
    await tree.clock.advance(3)
    (stored,), _ = tree.store.load()
    assert stored == tree.parts.directory.sessions[session]


async def test_a_persister_that_keeps_crashing_ends_the_supervisor_and_the_next_carries_on(tree, monkeypatch):
    tree.pi.on("task", gate := Gate(), "Finished")
    session = await tree.run("task")
    await tree.reached(gate)
    with monkeypatch.context() as patch:
        patch.setattr(persister, "_merged", crash)
        tree.begin(Act(session, commands.Stop()))
        await tree.gone()
    assert tree.farewell == "gave up"
    await tree.start()
    await tree.until(session, state="idle", last_text="Finished")


async def test_a_crashing_request_is_refused_and_its_connection_goes_on(tree, monkeypatch):
    session = (await tree.finish("task"))["id"]
    crash_once(monkeypatch, tree.parts.feed, "json_of")
    async with tree.connection() as exchange:
        assert (await exchange(Show(session)))["code"] == "internal"
        assert (await exchange(Show(session)))["result"]["state"] == "idle"


@pytest.mark.crashes
async def test_the_work_of_a_session_whose_actor_crashed_is_recorded_and_can_be_merged(
    tree, repo, monkeypatch
):
    tree.pi.on("task", gate := Gate())
    session = await tree.run("task", worktree=True)
    await tree.reached(gate)
    Path(tree.row(session)["cwd"], "new.txt").write_text("new\n")
    monkeypatch.delitem(HANDLING, commands.Pin)
    await tree.refused(Act(session, commands.Pin(True)))
    await tree.until(session, state="failed")
    await tree.act(session, commands.Merge())
    assert (repo / "new.txt").exists()
