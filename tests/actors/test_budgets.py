"""A session's --budget covers all that it causes to be spent."""

from agent_board.demo.model import call
from agent_board.domain.session import commands
from agent_board.protocol.sessions import Purge
from support.scripted_pi import COST, Gate, Tool

STEP = Tool(lambda _: None)


def children_of(tree, parent):
    return [row for row in tree.rows() if row["parent"] == parent]


async def test_a_parent_that_waits_is_ended_with_its_children_and_theirs(tree):
    tree.pi.on("lead", call("board_delegate", task="middle", delegate=True))
    tree.pi.on("middle", call("board_delegate", task="leaf"))
    tree.pi.on("leaf", STEP, Gate())
    parent = await tree.run("lead", delegate=True, budget=3.5 * COST)
    row = await tree.until(parent, state="failed", process="exited")
    assert row["error"].startswith("Over budget: this run and its children cost $0.04 and --budget is $0.035")
    await tree.clock.until(lambda: not tree.pi.living)
    assert [parent in row["error"] for row in tree.rows() if row["id"] != parent] == [True, True]


async def test_children_in_the_background_spend_from_the_budget_across_a_kill(tree):
    tree.pi.on("lead", call("board_delegate", task="child", background=True), "Started")
    tree.pi.on("child", first := Gate(), STEP, Gate())
    parent = (await tree.finish("lead", delegate=True, budget=4.5 * COST))["id"]
    await tree.reached(first)
    await tree.clock.advance(5)
    await tree.kill_and_restart()
    await tree.until(parent, state="failed")
    (child,) = children_of(tree, parent)
    await tree.until(child["id"], state="failed", process="exited")

    await tree.send(child["id"], "A person has the last word")
    assert (await tree.settled(child["id"]))["state"] == "idle"
    await tree.act(parent, commands.Resume())
    assert (await tree.settled(parent))["state"] == "idle"


async def test_a_loop_of_delegations_in_the_background_ends_at_the_budget(tree):
    tree.pi.on("lead", *[call("board_delegate", task="child", background=True), "Started"] * 20)
    parent = await tree.run("lead", delegate=True, budget=10 * COST)
    await tree.until(parent, state="failed")
    await tree.clock.advance(60)
    assert len(tree.pi.requests) <= 13


async def test_a_purged_child_still_counts(tree):
    tree.pi.on("lead", call("board_delegate", task="child"), gate := Gate(), "Done")
    parent = await tree.run("lead", delegate=True, budget=3.5 * COST)
    await tree.reached(gate)
    await tree.ask(Purge(children_of(tree, parent)[0]["id"]))
    gate.open()
    assert (await tree.settled(parent))["state"] == "failed"


async def test_the_row_says_what_the_budget_cannot_see(tree):
    tree.pi.on("task", gate := Gate())
    session = await tree.run("task", budget=1)
    await tree.reached(gate)
    (pi,) = tree.pi.started
    pi.has_running(agents=["scout"])
    pi.emit("board_usage", entry={"provider": "local", "model": "free", "usage": {"input": 5}})
    row = await tree.until(session, lambda row: {"no price", "unseen cost"} <= set(row["flags"]))
    assert "Pi has no price for local/free" in row["notes"][0]


async def test_only_what_a_person_types_renews_the_budget_of_a_session_that_they_are_attached_to(tree):
    session = (await tree.finish("task", budget=2.5 * COST))["id"]
    (pi,) = tree.pi.started
    for is_typed in (False, True, False, False):
        if is_typed:
            await pi.call("may_run", {"text": "typed"})
        assert tree.row(session)["state"] == "idle"
        pi.wake()
        await tree.clock.advance(1)
    assert tree.row(session)["state"] == "failed"
