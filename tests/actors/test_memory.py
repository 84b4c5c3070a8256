"""What waits while the machine is short of memory, and what goes on."""

import pytest
from agent_board.actors.roster import memory
from support.landing import at_rest, landing_of, queue, work
from support.scripted_pi import Gate

GIB = 1024**3


async def busy(tree):
    tree.pi.on("busy", gate := Gate())
    await tree.run("busy", read_only=True)
    await tree.reached(gate)
    return gate


async def test_a_run_waits_while_another_runs_and_idle_pis_go_first(tree, ram):
    idle = (await tree.finish("idle"))["id"]
    await busy(tree)
    ram.available = GIB
    waiting = await tree.run("next")
    await tree.until(idle, process="exited")
    await tree.clock.advance(60)
    assert tree.has(waiting, state="queued", summary="Waiting for memory, which is short")
    assert tree.row(waiting)["waiting"]["kind"] == "memory"
    ram.available = 4 * GIB
    await tree.until(waiting, state="idle", within=2)


async def test_runs_go_one_at_a_time_if_memory_stays_short(tree, ram):
    ram.available = GIB
    gate = await busy(tree)
    later = [await tree.run(f"task {number}") for number in range(3)]
    assert [tree.row(each)["state"] for each in later] == ["queued"] * 3
    gate.open()
    assert [(await tree.settled(each))["state"] for each in later] == ["idle"] * 3


async def test_a_check_and_a_landing_wait_for_memory_and_say_so(tree, repo, ram):
    ready = await work(tree, "ready")
    tree.git("config", "agent-board.check", f"echo ran >> {tree.home}/checks")
    tree.pi.on("task", task := Gate())
    session = await tree.run("task", worktree=True)
    await tree.reached(task)
    other = await busy(tree)
    ram.available = GIB
    task.open()
    await queue(tree, ready)
    await tree.until(session, activity="Its check is waiting for memory, which is short")
    await tree.until(ready, summary="Waiting to land: memory is short")
    assert not (tree.home / "checks").exists()
    other.open()
    assert (await tree.settled(session))["check"]["status"] == "passed"
    await at_rest(tree)
    assert landing_of(tree, ready)["status"] == "landed"


@pytest.mark.parametrize(
    ("limit", "cached", "is_short"), [("max", 0, False), ("1000", 0, True), ("1000", 500, False)]
)
def test_the_limit_of_a_control_group_counts_without_its_cached_files(
    ram, monkeypatch, tmp_path, limit, cached, is_short
):
    files = {"memory.max": limit, "memory.current": "950", "memory.stat": f"anon 1\ninactive_file {cached}"}
    for name, text in files.items():
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_own_groups", lambda: [(tmp_path, memory._NAMES[0])])
    assert memory.is_short() == is_short
