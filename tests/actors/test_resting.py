"""When the hub asks for a pod and gives it back. The cluster is scripted; tests/e2e/test_kubernetes.py has a real one."""

import pytest
import trio
from agent_board.actors.machines.kubernetes import StatefulSet
from agent_board.actors.machines.pipes import Unreachable
from agent_board.domain.session import commands
from agent_board.protocol.machines import ListMachines, RemoveMachine
from agent_board.protocol.sessions import Purge
from support.linked_tree import LinkedTree
from support.scripted_pi import Gate, writes


class Cluster:
    replicas, trouble, has_volume = 0, None, True


@pytest.fixture
async def cluster(tree, repo, nursery, monkeypatch):
    cluster, pod = Cluster(), LinkedTree(tree, nursery, monkeypatch, "pods")

    async def start(_self, _report):
        cluster.replicas = 1
        if cluster.trouble:
            raise Unreachable("pods", cluster.trouble)

    async def stop(_self):
        cluster.replicas = 0

    async def delete(_self, *, with_volume):
        cluster.replicas, cluster.has_volume = 0, not with_volume

    for method in (start, stop, delete):
        monkeypatch.setattr(StatefulSet, method.__name__, method)
    try:
        pod.pi = tree.pi
        await pod.start()
        tree.configure('[machines.pods]\nkubernetes = "test"\nimage = "any"')
        yield cluster
    finally:
        with trio.CancelScope(shield=True):
            await pod.close()


async def test_a_pod_is_kept_for_its_work_and_given_back_when_it_has_none(tree, cluster):
    gate = Gate()
    tree.pi.on("task", gate, writes({"work": "work"}), "Done.")
    session = await tree.run("task", machine="pods")
    await tree.clock.advance(700)
    assert cluster.replicas == 1
    gate.open()
    assert 300 <= await tree.clock.seconds_until(lambda: not cluster.replicas) < 310
    await tree.kill_and_restart()
    await tree.clock.advance(100)
    assert (cluster.replicas, tree.row(session)["stale"]) == (0, None)
    assert [(each["connected"], each["idle"]) for each in await tree.ask(ListMachines())] == [(False, True)]

    await tree.send(session, "More")
    await tree.until(session, last_text="Heard: More")
    await tree.clock.until(lambda: not cluster.replicas, within=700)
    assert "has work that has not landed" in str(await tree.refused(RemoveMachine("pods")))
    assert "Its volume stays" in (await tree.ask(RemoveMachine("pods", force=True)))[0]
    assert (cluster.replicas, cluster.has_volume) == (0, True)


@pytest.mark.parametrize("is_purged", [True, False])
async def test_a_volume_is_deleted_only_if_it_has_no_session_at_all(tree, cluster, is_purged):
    session = (await tree.finish("task", machine="pods"))["id"]
    if is_purged:
        await tree.ask(Purge(session))
    await tree.clock.until(lambda: not cluster.replicas, within=700)
    await tree.ask(RemoveMachine("pods"))
    assert cluster.has_volume is not is_purged


async def test_a_refusal_is_on_the_row_and_is_tried_again_only_while_a_task_waits(tree, cluster):
    cluster.trouble = "exceeded quota"
    session = await tree.run("task", machine="pods")
    await tree.clock.advance(1000)
    assert (tree.row(session)["summary"], cluster.replicas) == ("Waiting for pods: exceeded quota", 1)
    await tree.act(session, commands.Stop())
    await tree.clock.until(lambda: not cluster.replicas, within=60)
    assert (await tree.ask(ListMachines()))[0]["reason"] == "exceeded quota"
    cluster.trouble = None
    await tree.act(session, commands.Resume())
    await tree.until(session, last_text="Heard: task", machine="pods")


async def test_a_task_for_any_machine_goes_elsewhere_if_the_cluster_refuses(tree, cluster):
    await tree.finish("first", machine="pods")
    await tree.clock.until(lambda: not cluster.replicas, within=700)
    cluster.trouble, gate = "exceeded quota", Gate()
    tree.pi.on("task", *[gate] * 9)
    sessions = [await tree.run("task", machine="any") for _ in range(9)]
    await tree.until(sessions[-1], lambda row: row["waiting"]["kind"] == "slot", machine=None)
    assert cluster.replicas == 1
