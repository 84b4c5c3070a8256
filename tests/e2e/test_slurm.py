"""A machine on real Slurm: its job comes and goes with its work, and outlives its node and its time limit."""

import json
import subprocess

from support.rig import bash, eventually


def listed(rig):
    return json.loads(rig.cli("machine", "list", "--json").stdout)[0]


def change_table(rig, old, new):
    file = rig.store / "config.toml"
    file.write_text(file.read_text().replace(old, new))
    return rig.cli("machine", "connect", "hpc")


def running_job(slurm, *earlier):
    def found():
        jobs = slurm.jobs().items()
        return next((job for job, (state, _) in jobs if state == "RUNNING" and job not in earlier), None)

    return eventually(found, slurm.jobs)


def test_a_task_is_kept_through_a_refusal_and_the_queue_and_the_job_is_given_back(rig, repo, model, slurm):
    model.on("Write", bash(f"echo $SLURM_JOB_ID > job.txt; touch '{repo}/stray'"), "Written.")
    added = rig.cli("machine", "add", "hpc", "--slurm", "--partition=nonesuch")
    assert "invalid partition" in added.stderr
    started = rig.cli("run", "--on", "hpc", "Write")
    session = started.stdout.strip()
    assert "Waiting for the cluster: sbatch: error: invalid partition" in started.stderr
    assert (rig.show(session)["machine"], rig.show(session)["waiting"]["kind"]) == ("hpc", "cluster")
    assert "The cluster gives no job" in rig.cli("exec", session, "--", "true", status=None).stderr

    slurm.open_partition(False)
    change_table(rig, '"--partition=nonesuch"', '"--partition=main"\nidle_seconds = 1')
    rig.until(session, lambda row: "is pending (PartitionDown)" in row["summary"])
    rig.cli("machine", "stop", "hpc")
    assert slurm.jobs() == {}

    # With no hub, nothing of ours stays on the login node, and the job still does the work.
    rig.cli("machine", "connect", "hpc")
    (job,) = eventually(slurm.jobs)
    rig.cli("supervisor", "stop")
    eventually(lambda: not rig.processes(lambda each: "agent_board" in " ".join(each.cmdline())))
    slurm.open_partition()
    eventually(lambda: not slurm.jobs(), "the job to end")

    # Its work can be read and landed without another.
    slurm.open_partition(False)
    rig.until(session, state="idle", last_text="Written.", flags=[], stale=None)
    assert (listed(rig)["connected"], listed(rig)["idle"]) == (True, True)
    assert f"+{job}" in rig.cli("diff", session).stdout
    assert slurm.jobs() == {}
    visit = rig.start("exec", session, "--", "printenv", "SLURM_JOB_ID", stderr=subprocess.PIPE)
    assert "Waiting for the cluster: job" in visit.stderr.readline()
    visit.kill()
    visit.communicate()
    eventually(lambda: not slurm.jobs(), "the job to be cancelled")
    visit = rig.start("exec", session, "--", "printenv", "SLURM_JOB_ID", stderr=subprocess.DEVNULL)
    (second,) = eventually(slurm.jobs)
    slurm.open_partition()
    assert visit.communicate()[0].strip() == second
    rig.cli("merge", session)
    assert (repo / "job.txt").read_text().strip() == job
    assert not (repo / "stray").exists()
    # The two stores share Pi's folder of sessions.
    assert rig.said(session) == ["Write"]
    rig.cli("machine", "rm", "hpc")
    eventually(lambda: not slurm.jobs(), "the job to end")


def test_a_session_outlives_its_node_and_its_time_limit_and_lands_at_home(rig, repo, model, slurm):
    first, second = rig.gate("first"), rig.gate("second")
    note = "echo $SLURM_JOB_ID $SLURMD_NODENAME $LISTED >> jobs.txt"
    step = bash(f"{note}; {second.command}; echo whole >> jobs.txt")
    model.on(
        "Write",
        bash(f"head -c 300000 /dev/urandom > noise; {note}; {first.command}"),
        step,
        bash(note),
        "Written.",
    )
    model.on("[agent-board]", step, bash(note), "Written.")
    rig.cli("machine", "add", "hpc", "--slurm", "--time=1", "--env", "LISTED")
    session = rig.run("Write", "--on", "hpc", env={"LISTED": "crossed"})
    first.reached()
    rig.until(session, state="working", stale=None)
    ((job, (_, node)),) = slurm.jobs().items()
    slurm.kill_node(node)
    rig.until(session, lambda row: f"Waiting for the cluster: job {job}" in row["summary"])

    second.reached()
    rig.cli("supervisor", "stop")
    eventually(lambda: len(slurm.jobs()) == 2, "the job to queue its successor")
    second.open()
    successor = running_job(slurm, job)
    row = rig.until(session, state="idle", last_text="Written.")
    assert "paused between steps" in model.requests[-1].user_texts[-1]
    assert row["flags"] == []
    assert listed(rig)["idle"] is False
    rig.cli("merge", session)
    other = "n2" if node == "n1" else "n1"
    assert (repo / "jobs.txt").read_text().splitlines() == [
        f"{job} {node} crossed",
        f"{job} {other} crossed",
        "whole",
        f"{successor} {other} crossed",
    ]
    assert (repo / "noise").stat().st_size == 300_000


def test_jobs_that_keep_failing_are_not_submitted_for_ever(rig, repo, slurm):
    job = "#!/bin/sh\\necho No account here; exit 1"
    real = (rig.home / "bin/sbatch").rename(rig.home / "sbatch")
    rig.script("sbatch", f'printf "{job}" | exec {real} "$@"')
    rig.cli("machine", "add", "hpc", "--slurm", "")
    session = rig.run("task", "--on", "hpc")
    rig.until(session, lambda row: "3 jobs in a row ended early: No account here" in row["summary"])
    real.rename(rig.home / "bin/sbatch")
    rig.cli("machine", "connect", "hpc")
    rig.until(session, last_text="Heard: task")
