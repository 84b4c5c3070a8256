"""Faults that no user can cause on purpose, in a supervisor that is bent to have them."""

import subprocess
import sys

import trio
from agent_board.actors.gateway.feed import Feed
from agent_board.actors.persister import Persister
from support.rig import eventually
from support.simulation import blank, row


def bent(rig, code):
    program = f"import agent_board.actors.supervisor as s, agent_board.actors.process as p, agent_board.domain.session.lifecycle as l\n{code}\n"
    program += f"p.supervise(p.Address(__import__('pathlib').Path('{rig.store}')), on_demand=True)"
    supervisor = subprocess.Popen([sys.executable, "-c", program], env=rig.env)
    eventually(rig.address.is_held)
    return supervisor


def test_a_crashing_actor_fails_its_own_session_alone(rig, model):
    bent(rig, "l._HANDLERS[l.events.ToolStarted] = lambda *_: 1 / 0")
    model.on("doomed", rig.gate().turn)
    doomed, other = rig.run("doomed"), rig.run("other")
    assert "ZeroDivisionError" in rig.until(doomed, state="failed", process="exited")["error"]
    assert rig.settled(other)["state"] == "idle"
    assert "Traceback" in rig.log()
    rig.address.log_file.unlink()


def test_a_supervisor_started_on_demand_stays_while_there_is_work_and_then_leaves(rig, model):
    supervisor = bent(rig, "s.IDLE_EXIT = 3")
    model.on("task", (gate := rig.gate()).turn)
    rig.run("task")
    gate.reached()
    try:
        supervisor.wait(4)
    except subprocess.TimeoutExpired:
        gate.open()
    assert (supervisor.wait(60), rig.processes(), len(model.requests)) == (0, [], 2)


def test_the_log_is_bounded(rig):
    flood = "import agent_board.actors.log_file as f, logging, pathlib\n"
    flood += f"f.open_log(pathlib.Path('{rig.store}/log'), echo=False)\nfor _ in range(5000): logging.info('x' * 1000)"
    subprocess.run([sys.executable, "-c", flood], check=True)
    assert 1_000_000 < sum(path.stat().st_size for path in rig.store.iterdir()) <= 2_000_000


async def test_a_client_that_does_not_read_costs_one_slot_per_row():
    feed = Feed()
    with feed.subscription() as subscription:
        subscription.watch([], only=False)
        for number in range(1000):
            feed.publish(row(last_text=f"text {number}"))
        assert subscription.next_frame().count('"last_text": "text 999"') == 1
        assert subscription.next_frame() is None


async def test_changes_that_pile_up_share_a_commit(nursery):
    commits = []
    persister = Persister(
        type("Store", (), {"write": lambda _, changes, records: commits.append(sorted(changes))})()
    )
    for key in "abab":
        persister.save_soon(blank(key))
    nursery.start_soon(persister.run)
    with trio.fail_after(60):
        await persister.save(blank("c"))
    assert commits == [["a", "b", "c"]]
