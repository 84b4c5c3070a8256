"""The ledger, the daily budget, and how many checks run at once."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from agent_board.demo.model import call
from agent_board.domain.session import commands
from agent_board.protocol.adopting import Adopt
from agent_board.protocol.reports import Usage
from agent_board.protocol.request import new_id
from agent_board.protocol.sessions import Purge
from support.landing import merge_all, work
from support.limits import HOUR, LARGE, OTHER, all_settled, readers
from support.scripted_pi import COST, Tool


async def turns_by(tree, by, since=0):
    """Returns how many responses each group has paid for."""
    entries = await tree.ask(Usage(by, since))
    return {entry["key"]: round(entry["cost"] / COST, 6) for entry in entries}


async def test_money_stays_spent_through_kills_and_a_purge_and_is_booked_once(tree):
    session = (await tree.finish("Task"))["id"]
    await tree.kill_and_restart()
    await tree.act(session, commands.Set(model=OTHER))
    for _ in range(2):
        await tree.send(session, "Again")
        await tree.settled(session)
        await tree.kill_and_restart()
    await tree.ask(Purge(session))
    await tree.kill_and_restart()
    assert await turns_by(tree, "model") == {OTHER: 2, LARGE: 1}
    assert await turns_by(tree, "project") == {str(tree.project): 3}


async def test_a_file_that_is_adopted_again_after_a_purge_is_booked_once(tree):
    file = shutil.copy((await tree.finish("Task"))["session_file"], tree.home / "own.jsonl")
    for paid_for in (3, 4):
        session = (await tree.ask(Adopt(id=new_id(), file=str(file))))["id"]
        await tree.send(session, "Again")
        await tree.settled(session)
        await tree.ask(Purge(session))
        await tree.kill_and_restart()
        assert await turns_by(tree, "project") == {str(tree.project): paid_for}


async def test_a_store_with_no_ledger_starts_it_from_its_rows_at_their_own_dates(tree):
    await tree.finish("Task")
    await tree.leave()
    with closing(sqlite3.connect(tree.root / "board.db")) as db:
        db.executescript("DROP TABLE spenders; DROP TABLE expenses; DROP TABLE runs; PRAGMA user_version = 1")
    tree.clock.skip_wall_time(72 * HOUR)
    await tree.start()
    assert tree.parts.feed.today["cost"] == 0
    await tree.finish("Later", read_only=True)
    assert list((await turns_by(tree, "day")).values()) == [1, 1]
    assert await turns_by(tree, "model", since=tree.clock.wall_time() - HOUR) == {LARGE: 1}


async def test_children_and_summaries_count_under_their_sessions_tags(tree):
    tree.pi.summarize = lambda request: "A line" if request["kind"] == "title" else None
    tree.pi.on("Parent", call("board_delegate", task="Child"), "Done")
    parent = await tree.finish("Parent", delegate=True, tags=("night", "api"))
    untagged = await tree.finish("Plain", read_only=True, name="plain")
    total = sum(row["usage"]["cost"] for row in tree.rows()) / COST
    assert parent["usage"]["cost"] / COST < total - 1
    assert await turns_by(tree, "tag") == pytest.approx({"night": total - 1, "api": total - 1, None: 1})
    await tree.act(untagged["id"], commands.Set(tag=("later",)))
    assert (await turns_by(tree, "tag"))["later"] == 1


async def test_once_the_budget_is_spent_what_runs_finishes_and_the_rest_wait_for_room(tree):
    tree.configure(f"daily_budget = {2 * COST}\nmax_running = 1")
    tree.pi.on("Long", *[Tool(lambda _: "done")] * 3)
    long = await tree.run("Long", read_only=True)
    await tree.send(long, "Afterwards", follow_up=True)
    (later,) = await readers(tree, 1)
    await tree.clock.advance(5)
    assert len(tree.pi.requests) == 4 and tree.has(long, state="queued", pending=1)
    assert "the daily_budget of $0.02 is spent" in tree.row(later)["summary"]
    assert (await tree.finish("true", shell="true"))["state"] == "completed"
    await tree.kill_and_restart()
    await tree.clock.advance(5)
    assert len(tree.pi.requests) == 4

    tree.clock.skip_wall_time(24 * HOUR)
    assert await all_settled(tree, within=125) == {"idle", "completed"}


async def test_a_run_that_waits_for_the_budget_is_not_stopped_by_a_restart_a_day_later(tree):
    tree.configure(f"daily_budget = {COST}")
    await tree.finish("First", read_only=True)
    (session,) = await readers(tree, 1)
    await tree.clock.advance(1)
    await tree.kill()
    tree.clock.skip_wall_time(25 * HOUR)
    await tree.start()
    assert (await tree.settled(session))["state"] == "idle"


async def test_raising_the_budget_is_enough(tree):
    tree.configure(f"daily_budget = {COST}")
    await tree.finish("First", read_only=True)
    (session,) = await readers(tree, 1)
    await tree.clock.advance(100)
    assert tree.has(session, state="queued")
    (tree.root / "config.toml").write_text("daily_budget = 5")
    assert (await tree.settled(session, within=6))["state"] == "idle"


async def test_a_run_that_an_extension_starts_waits_for_the_budget(tree):
    tree.configure(f"daily_budget = {COST}")
    session = (await tree.finish("Task"))["id"]
    tree.pi.living[0].wake()
    await tree.until(session, lambda row: "daily_budget" in row["summary"], state="queued")
    assert len(tree.pi.requests) == 1
    tree.configure("daily_budget = 5")
    assert (await tree.settled(session))["state"] == "idle" and len(tree.pi.requests) == 2


async def test_checks_take_turns_without_holding_slots_or_using_up_their_time(tree):
    tree.configure("max_checks = 1\nmax_running = 2")
    gate = tree.shell_gate()
    first = await tree.run("First", read_only=True, check=gate.command)
    await tree.reached(gate)
    waiting = await readers(tree, 3, check="true", timeout=50)
    for session in waiting:
        await tree.until(session, lambda row: "max_checks" in row["summary"])
    assert (await tree.finish("No check", read_only=True))["state"] == "idle"
    await tree.act(waiting[0], commands.Stop())
    await tree.clock.advance(100)
    gate.open()
    assert await all_settled(tree, within=10) == {"idle", "stopped"}
    assert all(tree.row(session)["check"]["status"] == "passed" for session in (first, *waiting[1:]))


async def test_a_set_up_waits_its_turn_and_a_landing_does_not(tree, repo):
    tree.configure("max_checks = 1")
    ready, gate = await work(tree, "file", check="true"), tree.shell_gate()
    tree.git("config", "agent-board.setup", "true")
    await tree.run("Slow check", read_only=True, check=gate.command)
    await tree.reached(gate)
    later = await tree.run("Later", worktree=True)
    await tree.until(later, lambda row: "set-up is waiting" in row["summary"])
    tree.git("config", "agent-board.check", "true")
    assert await merge_all(tree, ready) == [None]
    gate.open()
    assert (await tree.settled(later))["state"] == "idle"
