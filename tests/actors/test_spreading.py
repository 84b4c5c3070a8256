"""`--on any`, for tasks and for plans, between supervisors in one process."""

import itertools
from collections import Counter
from dataclasses import replace

import pytest
import trio
from agent_board.demo.model import call
from agent_board.domain.session import commands
from agent_board.protocol.machines import Move
from agent_board.protocol.plans import ShowPlan, SkipTask, StartPlan
from agent_board.protocol.request import with_new_ids
from agent_board.protocol.sessions import Purge
from agent_board.protocol.starting import DispatchEach
from support.linked_tree import linked_trees
from support.plans import (
    PASS,
    REVIEW,
    at_end,
    files_on,
    plan_text,
    start_request,
    statuses,
    until_status,
)
from support.scripted_pi import COST, Gate, Tool, writes
from support.thorough import IS_THOROUGH, if_thorough


@pytest.fixture
async def boxes(tree, repo, nursery, monkeypatch):
    async with linked_trees(tree, nursery, monkeypatch, "a", "b", settings="max_running = 2") as boxes:
        await tree.clock.advance(1)
        yield boxes


async def takes_a_second(_):
    await trio.sleep(1)


async def spread_plan(tree, graph, scripts=None, **top):
    for name in graph:
        tree.pi.on(f"Do {name}.", *(scripts or {}).get(name, [writes({name: "work\n"}), f"I wrote {name}."]))
    task = start_request(tree, plan_text(graph, **top)).task
    return (await tree.ask(StartPlan(replace(task, machine="any"))))["id"]


async def test_tasks_go_where_there_is_room_and_never_to_a_machine_that_is_away(tree, boxes):
    gate = Gate()
    tree.pi.on("task", *[gate] * 20)

    async def places(count):
        items = with_new_ids(map(str, range(count)))
        await tree.ask(DispatchEach(tree.dispatch("task {item}", machine="any").task, items))
        return Counter(tree.row(each)["machine"] for each in items)

    first = await tree.run("task", machine="any")
    assert tree.row(first)["machine"] == "a"
    assert await places(5) == {"a": 1, "b": 2, None: 2}
    await tree.reached(gate, 6)
    assert all(row["worktree"] for row in tree.rows())
    assert tree.row(await tree.run("step", machine="any", after=(first,)))["machine"] == "a"
    boxes[0].cut()
    await tree.clock.advance(10)
    assert await places(4) == {"b": 2, None: 2}
    gate.open()


async def test_a_plan_runs_on_every_machine_and_lands_at_its_owner(tree, boxes):
    gate, seen = Gate(), []
    # Its diff tells each reviewer from the others, which are at work at the same time.
    for name in ("one", "two", "three"):
        tree.pi.on(f"b/{name}", PASS, "Reviewed.")
    graph = {"one": [], "two": [], "three": [], "last": ["one", "two", "three"]}
    scripts = {name: [gate, writes({name: "work\n"}), f"I wrote {name}."] for name in ("one", "two", "three")}
    scripts["last"] = [
        Tool(lambda cwd: seen.extend([cwd, *(each.name for each in cwd.iterdir())])),
        "Looked.",
    ]
    plan = await spread_plan(tree, graph, scripts, review=True, accept="test -e two")
    await tree.reached(gate, 3)
    assert {row["machine"] for row in tree.rows() if row["parent"] == plan} == {"a", "b", None}
    assert "advances only while those are linked" in tree.row(plan)["notes"][-1]
    assert all(each["session"] for each in (await tree.ask(ShowPlan(plan)))["tasks"][:3])
    assert "Move a task instead" in str(await tree.refused(Move(plan, "a")))
    assert "is still on" in str(await tree.refused(Purge(plan, force=True)))

    boxes[0].cut()
    gate.open()
    await tree.until(plan, lambda _: list(statuses(tree, plan).values()).count("landed") == 2, within=60)
    await tree.kill_and_restart()
    boxes[0].is_cut = False
    row = await at_end(tree, plan)
    assert (row["plan"]["status"], row["notes"]) == ("finished", [])
    assert seen[0].is_relative_to(boxes[0].trees) or seen[0].is_relative_to(boxes[1].trees)
    assert {"one", "two", "three"} <= set(seen)
    report = await tree.ask(ShowPlan(plan))
    assert [each["review"] for each in report["tasks"][:3]] == ["passed"] * 3
    assert report["cost"] == pytest.approx(len(tree.pi.requests) * COST)
    assert [box.rows() for box in boxes] == [[], []]
    await tree.act(plan, commands.Merge())
    assert (tree.project / "three").exists()


async def test_a_task_that_is_away_asks_is_skipped_and_is_stopped_with_its_plan(tree, boxes):
    gate = Gate()
    scripts = {
        "asks": [call("board_ask", question="Which?"), writes({"asks": "work"}), "Done."],
        "slow": [gate],
    }
    plan = await spread_plan(tree, {"asks": [], "slow": []}, scripts)
    asking = await until_status(tree, plan, "asks", "asking")
    await tree.reached(gate)
    slow = await until_status(tree, plan, "slow", "running")
    assert (tree.row(asking)["machine"], tree.row(slow)["machine"]) == ("a", "b")

    boxes[1].cut()
    await tree.act(plan, commands.Stop())
    await tree.kill_and_restart()
    boxes[1].is_cut = False
    for task in (asking, slow):
        await tree.until(task, state="stopped", machine=None, within=60)
    assert tree.pi.living == []
    await tree.ask(SkipTask(plan, "slow"))
    await tree.act(plan, commands.Resume())
    assert (await at_end(tree, plan))["plan"]["status"] == "finished"
    assert "asks" in files_on(tree, plan)


@pytest.mark.parametrize("is_linked", [if_thorough(True), False])
async def test_a_plans_budget_holds_for_a_task_that_is_away(tree, boxes, is_linked):
    gate = Gate()
    plan = await spread_plan(
        tree, {"long": []}, {"long": [gate, *[Tool(takes_a_second)] * 5, "Done."]}, budget=3 * COST
    )
    await tree.reached(gate)
    if not is_linked:
        boxes[0].cut()
    gate.open()
    await tree.clock.advance(60)
    assert len(tree.pi.requests) == (3 if is_linked else 2)
    boxes[0].is_cut = False
    assert "budget of $0.03 is spent" in (await at_end(tree, plan))["question"]
    assert len(tree.pi.requests) == 3
    await tree.act(plan, commands.Set(budget=1))
    assert (await at_end(tree, plan))["plan"]["status"] == "finished"


async def test_a_spread_task_runs_and_lands_once_whichever_write_a_kill_follows(tree, boxes):
    for number in itertools.count(0, 1 if IS_THOROUGH else 8):
        name = f"t{number}"
        plan = await spread_plan(tree, {name: []})
        tree.store.block(skip=number, written=True)
        await tree.clock.until(lambda: tree.store.blocked or tree.row(plan)["state"] == "idle", within=60)  # noqa: B023
        was_struck = tree.store.blocked
        await tree.kill_and_restart()
        assert (await at_end(tree, plan))["error"] is None
        (task,) = (row["id"] for row in tree.rows() if row["parent"] == plan)
        assert sum(each.startswith("Do ") for each in tree.said(task)) == 1
        assert name in files_on(tree, plan)
        if not was_struck:
            break
    assert number > 5


async def test_a_reviewer_that_is_away_waits_at_home_for_the_plans_budget(tree, boxes):
    tree.pi.on(REVIEW, *[Tool(takes_a_second)] * 3, PASS, "Reviewed.")
    plan = await spread_plan(tree, {"one": []}, review=True, budget=3 * COST)
    assert "is spent" in (await at_end(tree, plan))["question"]
    await tree.clock.advance(60)
    assert (len(tree.pi.requests), [box.rows() for box in boxes]) == (3, [[], []])
    await tree.act(plan, commands.Set(budget=1))
    assert (await at_end(tree, plan))["plan"]["status"] == "finished"


async def test_what_is_lent_to_a_task_that_is_away_is_not_spent_here_too(tree, boxes):
    gate = Gate()
    scripts = {name: [gate, *[Tool(takes_a_second)] * 30, "Done."] for name in "xyz"}
    plan = await spread_plan(tree, {name: [] for name in "xyz"}, scripts, budget=20 * COST)
    await tree.reached(gate, 3)
    for box in boxes:
        box.cut()
    gate.open()
    await tree.clock.advance(60)
    assert "2 out of reach" in tree.row(plan)["summary"]
    # Each may overshoot by the request that is under way.
    assert 20 <= len(tree.pi.requests) <= 23


@pytest.mark.parametrize("state", ["stopped", "working"])
async def test_the_last_of_the_commands_that_were_kept_for_a_task_holds(tree, boxes, state):
    gate = Gate()
    plan = await spread_plan(tree, {"slow": []}, {"slow": [gate] * 3})
    await tree.reached(gate)
    task = await until_status(tree, plan, "slow", "running")
    boxes[0].cut()
    await tree.clock.advance(5)
    assert "It is on a, which is away" in (await tree.act(plan, commands.Stop()))["notes"][-1]
    if state == "stopped":
        await tree.send(task, "Too late")
    await tree.act(plan, commands.Stop() if state == "stopped" else commands.Resume())
    boxes[0].is_cut = False
    await tree.clock.advance(60)
    assert (tree.row(plan)["state"], tree.row(task)["state"]) == (state, state)


async def test_a_plan_is_merged_without_a_task_that_is_away_whose_work_can_follow(tree, boxes):
    gate = Gate()
    plan = await spread_plan(tree, {"slow": [], "quick": []}, {"slow": [writes({"slow": "work"}), gate]})
    await until_status(tree, plan, "quick", "landed")
    slow = await until_status(tree, plan, "slow", "running")
    step = await tree.finish("step", after=(await until_status(tree, plan, "quick", "landed"),))
    assert (step["state"], step["error"]) == ("idle", None)
    boxes[0].cut()
    await tree.ask(SkipTask(plan, "slow"))
    await at_end(tree, plan)
    await tree.act(plan, commands.Merge())
    boxes[0].is_cut = False
    await tree.until(slow, lambda row: row["worktree"]["target"] == "main", machine=None, within=60)
    await tree.act(slow, commands.Merge())
    assert {"slow", "quick"} <= {each.name for each in tree.project.iterdir()}
