"""A machine on real Kubernetes. It takes minutes, so only `scripts/kubernetes` and a thorough run have it."""

import json
from contextlib import closing

import pytest
from support.kubernetes_cluster import IMAGE, KubernetesCluster
from support.rig import bash, eventually


@pytest.fixture
def cluster(rig, repo):
    with closing(KubernetesCluster(rig)) as cluster:
        cluster.start()
        yield cluster


@pytest.mark.thorough
def test_a_session_outlives_refusals_and_its_pod_and_lands_at_home(rig, repo, model, cluster):
    def waits_for(cause):
        rig.until(session, lambda row: cause in row["summary"], state="queued")

    def change_table(old, new):
        (rig.store / "config.toml").write_text((rig.store / "config.toml").read_text().replace(old, new))
        rig.cli("machine", "list")

    wait = "touch ~/entered; until [ -e ~/open ]; do sleep 0.1; done"
    model.on("Write", bash(f"echo $API_KEY > work.txt; {wait}"))
    model.on("[agent-board]", bash("echo again >> work.txt"), "Written.")
    assert "nonesuch" in rig.refused("machine", "add", "pods", "--kubernetes", "nonesuch", "--image", IMAGE)
    cluster.kubectl("create", "quota", "none", "--hard=pods=0")
    flags = ("--kubernetes", "test", "--image", "localhost/nonesuch:1", "--secret", "keys")
    assert "exceeded quota" in rig.cli("machine", "add", "pods", *flags).stderr
    session = rig.run("Write", "--on", "pods")
    waits_for("exceeded quota: none")
    cluster.kubectl("delete", "quota", "none")
    waits_for("localhost/nonesuch:1")
    change_table('"localhost/nonesuch:1"', f'"{IMAGE}"\nidle_seconds = 5')
    waits_for('secret "keys" not found')
    cluster.kubectl("create", "secret", "generic", "keys", "--from-literal=API_KEY=from-the-secret")

    eventually((cluster.volume / "entered").exists, lambda: rig.show(session))
    rig.cli("supervisor", "stop")
    cluster.kubectl("delete", *cluster.names("pods"))
    eventually(lambda: len(model.requests) == 3, "the next pod to finish the run")
    rig.until(session, state="idle", last_text="Written.")
    eventually(lambda: not cluster.names("pods"), "the pod to be given back")
    assert json.loads(rig.cli("machine", "list", "--json").stdout)[0]["idle"]
    assert "Written." in rig.cli("logs", session).stdout

    # What it prints is what it runs.
    manifest = rig.cli("machine", "manifest", "pods").stdout
    assert cluster.kubectl("diff", "--filename=-", input=manifest) == ""
    assert "has work that has not landed" in rig.refused("machine", "rm", "pods")
    assert "Its volume stays" in rig.cli("machine", "rm", "--force", "pods").stderr
    assert (cluster.names("statefulsets"), len(cluster.names("pvc"))) == ([], 1)
    rig.cli("machine", "add", "pods", "--kubernetes", "test", "--image", IMAGE)
    rig.cli("merge", session)
    assert (repo / "work.txt").read_text() == "from-the-secret\nagain\n"
    assert rig.cli("machine", "rm", "pods").stderr == ""
    eventually(lambda: not cluster.names("statefulsets,pvc,pods"), "all of it to go")
