"""Nothing lost, nothing leaked, nothing stuck."""

import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest
from support.rig import COMMAND, alive, bash, eventually


def sleepers(rig):
    return rig.processes(lambda process: process.name() == "sleep" and "300" in process.cmdline())


def edit_snapshot(rig, session, path, value):
    with closing(sqlite3.connect(rig.store / "board.db")) as db, db:
        db.execute(
            "UPDATE sessions SET snapshot = json_set(snapshot, ?, ?) WHERE id = ?", (path, value, session)
        )


@pytest.mark.core
def test_stop_ends_every_process_and_keeps_unsent_replies(rig, model):
    model.on(
        "task",
        bash(
            "nohup sleep 300 & setsid sleep 300 & (trap '' TERM; env -i TEST_RIG=$TEST_RIG sleep 300) & sleep 300"
        ),
    )
    session = rig.run("task")
    eventually(lambda: len(sleepers(rig)) == 4)
    rig.cli("reply", session, "unsent")
    rig.cli("stop", session)
    assert [process.pid for process in rig.processes()] == [rig.address.pid()]
    rig.kill_supervisor()
    row = rig.show(session)
    assert (row["state"], row["process"], row["unsent"], row["error"]) == (
        "stopped",
        "exited",
        ["unsent"],
        None,
    )
    rig.cli("resume", session)
    assert rig.settled(session)["state"] == "idle"
    assert rig.said(session) == ["task", "unsent"]


def test_delete_ends_a_pi_that_does_not_cooperate(rig, model):
    model.on("task", (gate := rig.gate()).turn)
    session = rig.run("task")
    gate.reached()
    os.kill(rig.show(session)["pid"], signal.SIGSTOP)
    rig.cli("rm", session)
    assert [process.pid for process in rig.processes()] == [rig.address.pid()]


def test_reaping_leaves_a_dev_server_and_stop_ends_it(rig, model):
    rig.configure("idle_seconds = 0.2")
    model.on("serve", bash("nohup sleep 300 >/dev/null 2>&1 &"), "Serving")
    session = rig.run("serve")
    rig.until(session, state="idle", process="exited")
    assert len(sleepers(rig)) == 1
    rig.cli("reply", session, "again")
    rig.until(session, last_text="Heard: again", process="exited")
    rig.cli("stop", session)
    assert sleepers(rig) == []


@pytest.mark.parametrize("victim", ["worker", "supervisor"])
def test_an_interrupted_run_resumes_with_a_note_and_its_replies(rig, model, victim):
    model.on("task", (gate := rig.gate()).turn)
    session = rig.run("task")
    tool = gate.reached()
    for text in ("one", "two"):
        rig.cli("reply", session, text)
    if victim == "worker":
        os.kill(rig.show(session)["pid"], signal.SIGKILL)
    else:
        rig.kill_supervisor()
    row = rig.settled(session)
    assert row["state"] == "idle"
    assert row["usage"]["turns"] == 1 + len(list(filter(None, rig.said(session, "assistant"))))
    assert not alive(tool)
    said = rig.said(session)
    assert [text for text in said if "may or may not have run" not in text] == ["task", "one", "two"]
    assert len(said) == 4


def test_a_row_has_the_last_words_of_a_pi_that_crashed(rig):
    session = rig.run("task", env=rig.fake_pi("echo out of cheese >&2; exit 3"))
    assert rig.until(session, lambda row: "exited with status 3: out of cheese" in row["summary"])


def test_time_and_money_limits_fail_a_run_and_say_so(rig, model):
    model.on("slow", bash("sleep 300"))
    model.on("dear", bash("true"), bash("true"), bash("sleep 300"))
    slow, dear = rig.run("slow", "--timeout", "2"), rig.run("dear", "--budget", "0.01")
    assert "--timeout of 2 s" in rig.until(slow, state="failed", process="exited")["error"]
    assert "--budget is $0.01" in rig.until(dear, state="failed", process="exited")["error"]
    assert sleepers(rig) == []


def test_a_pi_that_is_still_starting_may_leave_by_itself(rig):
    # The real one holds this lock for a few milliseconds, and a signal then would leave it behind.
    lock = rig.agent / "models-store.json.lock"
    session = rig.run("task", env=rig.fake_pi(f'mkdir "{lock}"; cat >/dev/null; rmdir "{lock}"'))
    eventually(lock.exists)
    rig.cli("stop", session)
    assert not lock.exists()
    assert rig.show(session)["state"] == "stopped"


def test_after_a_reboot_old_work_waits_and_no_stranger_is_signalled(rig, model):
    model.on("task", (gate := rig.gate()).turn)
    session = rig.run("task")
    gate.reached()
    rig.close()
    shutil.rmtree(rig.address.runtime)
    with subprocess.Popen(["sleep", "300"], env=rig.env) as stranger:
        edit_snapshot(rig, session, "$.worker.pid", stranger.pid)
        edit_snapshot(rig, session, "$.run.seen_at", time.time() - 13 * 3600)
        assert "13 hours ago" in rig.until(session, state="stopped", process="exited")["summary"]
        model.on("resumed", bash("echo $WHO"))
        rig.cli("resume", session, env={"WHO": "the resumer"})
        assert "environment is gone" in rig.settled(session)["notes"][0]
        assert rig.said(session, "toolResult")[-1] == "the resumer\n"
        assert stranger.poll() is None
        stranger.kill()


def test_a_session_keeps_its_dispatchers_environment(rig, model):
    rig.cli("list", env={"WHO": "supervisor", "ONLY_SUPERVISOR": "leak"})
    for cue in ("task", "again"):
        model.on(cue, bash('echo "$WHO$ONLY_SUPERVISOR $(umask) $PATH"'), "Done")
    session = rig.finish("task", env={"WHO": "dispatcher"}, umask=0o027)["id"]
    rig.kill_supervisor()
    rig.cli("reply", session, "again", env={"WHO": "replier"})
    assert rig.settled(session)["notes"] == []
    for output in rig.said(session, "toolResult"):
        assert output.startswith("dispatcher 0027 ")
        assert output.endswith(rig.env["PATH"] + "\n")


def test_a_row_says_when_the_project_was_not_trusted(rig):
    rig.extension("", rig.project / ".pi")
    assert "untrusted" in rig.finish("one")["notes"][0]
    rig.trust({rig.project: True})
    assert not any("untrusted" in note for note in rig.finish("two")["notes"])


def test_restart_lets_the_running_tool_finish(rig, model):
    model.on("task", (gate := rig.gate()).turn, "Finished")
    session = rig.run("task")
    gate.reached()
    before = rig.address.pid()
    with rig.start("wait", session) as waiting, rig.start("supervisor", "restart") as restart:
        eventually(lambda: "once running tools have finished" in rig.log())
        rig.cli("reply", session, "meanwhile", "--follow-up")
        gate.open()
        assert (restart.wait(), waiting.wait()) == (0, 0)
    assert rig.address.pid() != before
    assert rig.said(session, "toolResult") == ["through\n"]
    _, note, reply = rig.said(session)
    assert "Nothing was cut off" in note
    assert reply == "meanwhile"


def test_a_foreground_supervisor_restarts_in_place(rig):
    with rig.start("--no-ui") as supervisor:
        supervisor.stdout.readline()
        assert f"pid {supervisor.pid}" in rig.cli("supervisor", "restart").stdout
        rig.cli("supervisor", "stop")
        assert "Supervising" in supervisor.stdout.read()


def test_a_logout_that_removes_the_runtime_folder_loses_nothing(rig):
    session = rig.finish("task")["id"]
    pid = rig.address.pid()
    shutil.rmtree(rig.address.runtime)
    rig.cli("stop", session)
    rig.cli("reply", session, "again")
    assert (rig.settled(session)["state"], rig.address.pid()) == ("idle", pid)


def test_a_supervisor_started_inside_a_session_outlives_it(rig, model):
    inner = {"AGENT_BOARD_ROOT": str(rig.home / "inner")}
    model.on("task", bash(f"AGENT_BOARD_ROOT={inner['AGENT_BOARD_ROOT']} {COMMAND} list"))
    rig.cli("stop", rig.finish("task")["id"])
    assert "Running" in rig.cli("supervisor", "status", env=inner).stdout


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs Linux to limit a running process")
def test_a_full_disk_refuses_requests_and_spares_running_sessions(rig, model):
    model.on("task", (gate := rig.gate()).turn, "Finished")
    session = rig.run("task")
    gate.reached()
    supervisor = psutil.Process(rig.address.pid())
    supervisor.rlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    assert "disk space" in rig.refused("reply", session, "refused")
    assert "space" in rig.refused("run", "refused")
    gate.open()
    assert rig.settled(session)["last_text"] == "Finished"
    # The same supervisor, although it could not record that its work was finished.
    assert "disk space" in rig.refused("reply", session, "refused")
    supervisor.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    rig.cli("supervisor", "stop")
    assert [(row["state"], row["pending"]) for row in rig.rows()] == [("idle", 0)]


def test_units_run_this_supervisor_and_hold_no_keys(rig):
    for kind in ("systemd", "launchd"):
        unit = rig.cli("supervisor", "unit", "--format", kind, env={"SOME_API_KEY": "hunter2"}).stdout
        assert "--no-ui" in unit
        assert str(rig.store) in unit
        assert "hunter2" not in unit


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere only the environment carries the mark")
def test_stop_finds_orphans_that_cleared_their_environment(rig, model):
    model.on("task", bash("setsid env -i TEST_RIG=$TEST_RIG sleep 300 >/dev/null 2>&1 &"))
    session = rig.finish("task")["id"]
    eventually(lambda: sleepers(rig))
    rig.cli("stop", session)
    assert sleepers(rig) == []


def test_extension_commands_neither_move_the_session_nor_end_a_wait_early(rig):
    rig.extension("""pi.registerCommand("fresh", { handler: (_, ctx) => ctx.newSession() });
        pi.registerCommand("review", { handler: async () => pi.sendUserMessage("look closely") });
        pi.on("before_agent_start", () => new Promise((done) => setTimeout(done, 700)));""")
    session = rig.finish("task")["id"]
    for text in ("/fresh", "once", "/review"):
        rig.cli("reply", session, text)
        rig.cli("wait", session)
    assert rig.said(session, "assistant") == ["Heard: task", "Heard: once", "Heard: look closely"]


def test_a_start_that_hangs_has_a_deadline(rig):
    rig.configure("start_seconds = 0.1")
    row = rig.finish("task", env=rig.fake_pi("cat >/dev/null"))
    assert "did not start within 0.1 s" in row["error"]
