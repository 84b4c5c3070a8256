"""The main job through the verbs, with real Pi."""

import json
import signal
import stat
import subprocess
import threading
from pathlib import Path

import pytest
from agent_board.demo.model import Turn, call
from support.rig import ASK, alive, bash, eventually


@pytest.mark.core
@pytest.mark.no_short_cuts
def test_a_task_runs_with_real_tools_and_adds_up_its_usage(rig, model):
    model.on("greet", call("write", path="hi.txt", content="hi"), bash("cat hi.txt"), "Wrote **hi.txt**.")
    session = rig.run("greet the world", "--tag", "demo")
    assert "idle" in rig.cli("wait", session).stdout
    row = json.loads(rig.cli("show", session, "--json").stdout)
    assert (rig.project / "hi.txt").read_text() == "hi"
    assert (row["name"], row["summary"], row["model"]) == (
        "greet the world",
        "Wrote hi.txt.",
        "scripted/large",
    )
    assert (row["process"], row["pending"], row["error"], row["tags"]) == ("alive", 0, None, ["demo"])
    expected = {"input": 3000, "output": 300, "cache_read": 0, "cache_write": 0, "cost": 0.0135, "turns": 3}
    assert row["usage"] == pytest.approx(expected)
    assert Path(row["session_file"]).parent == rig.agent / "sessions" / "agent-board"
    assert rig.entries(session)[0]["id"] == row["session_id"]
    assert "> greet the world\n\nwrite hi.txt" in (logs := rig.cli("logs", session).stdout)
    assert "$ cat hi.txt\n    hi\n" in logs
    assert "greet the world" in rig.cli("list").stdout
    assert "3 turns" in rig.cli("show", "greet the world").stdout


@pytest.mark.core
def test_replies_steer_in_order_and_follow_ups_wait_for_the_run(rig, model):
    gate = rig.gate()
    model.on("task", gate.turn, bash("true"), bash("true"), "Finished")
    session = rig.run("task")
    gate.reached()
    rig.cli("reply", session, "later", "--follow-up")
    rig.cli("reply", session, "first")
    rig.cli("reply", session, "-", input="second")
    row = rig.until(session, state="working", pending=3)
    assert row["summary"].startswith("$ echo")
    assert row["unsent"] == ["later", "first", "second"]
    gate.open()
    assert rig.settled(session)["pending"] == 0
    assert rig.said(session) == ["task", "first", "second", "later"]
    assert model.requests[1].user_texts[-1] == "first"
    assert rig.said(session, "assistant")[-2:] == ["Finished", "Heard: later"]


@pytest.mark.core
def test_everything_is_there_after_a_restart_and_a_reply_revives_with_history(rig, model):
    before = rig.finish("remember 42")
    rig.cli("supervisor", "stop")
    assert not rig.processes()
    assert rig.rows() == [before | {"process": "exited", "pid": None}]
    rig.cli("reply", before["id"][:4], "what was it")
    assert rig.settled(before["id"])["usage"]["turns"] == 2
    assert model.requests[-1].user_texts == ["remember 42", "what was it"]


def test_pi_lists_the_session_by_name_and_continue_passes_it_over(rig):
    session = rig.finish("task", "--name", "--first name")["id"]
    rig.extension("""pi.registerCommand("ls", { handler: async () => {
        const { SessionManager } = await import("@earendil-works/pi-coding-agent");
        console.error("NAMES", JSON.stringify((await SessionManager.listAll()).map((s) => s.name))); } });""")

    def own_pi(*arguments):
        options = {"env": rig.env, "cwd": rig.project, "stdin": subprocess.DEVNULL, "capture_output": True}
        return subprocess.run([rig.pi, *arguments], text=True, **options)

    assert 'NAMES ["--first name"]' in own_pi("-p", "/ls").stderr
    rig.cli("stop", session)
    rig.cli("rename", session, "renamed while exited")
    assert 'NAMES ["renamed while exited"]' in own_pi("-p", "/ls").stderr
    own_pi("-c", "-p", "mine")
    assert rig.model.requests[-1].user_texts == ["mine"]
    rig.cli("reply", session, "again")
    rig.settled(session)
    assert rig.model.requests[-1].user_texts == ["task", "again"]


@pytest.mark.core
def test_a_provider_error_fails_the_row_until_a_reply_succeeds(rig, model):
    model.on("task", Turn("bad key", status=401), Turn("bad request", status=400))
    session = rig.run("task")
    assert "bad key" in rig.refused("wait", session)
    rig.cli("resume", session)
    row = rig.settled(session)
    assert (row["state"], row["usage"]["turns"]) == ("failed", 0)
    assert "bad request" in row["error"]
    assert "bad request" in row["summary"]
    rig.cli("reply", session, "again")
    row = rig.settled(session)
    assert (row["state"], row["error"]) == ("idle", None)


def test_pis_own_retry_is_shown_as_work(rig, model):
    rig.pi_settings(retry={"baseDelayMs": 50_000})
    model.on("busy", Turn("overloaded", status=500))
    assert rig.until(rig.run("busy"), lambda row: "Retrying" in row["summary"])["state"] == "working"


def test_how_a_run_ends_decides_the_state_and_the_exit_status(rig, model):
    model.on("long", Turn("It was going so w", finish="length"))
    model.on("choose", "Which should I use?\n\n1. SQLite\n2. Postgres")
    model.on("offer", "Fixed `a ? b : c`. Would you like me to add tests?")
    assert "cut off" in rig.cli("run", "long", "--wait", status=1).stderr
    rig.cli("run", "offer", "--wait")
    session = rig.cli("run", "choose", "--wait", status=3).stdout.strip()
    row = rig.show(session)
    assert (row["question"], row["options"]) == ("Which should I use?", ["SQLite", "Postgres"])
    rig.cli("answer", session, "2")
    assert rig.settled(session)["question"] is None
    assert rig.said(session)[-1] == "Postgres"


def test_streaming_text_is_pushed_and_wait_can_time_out(rig, model):
    model.on("task", Turn("Half way there", hold=(hold := threading.Event())))
    with rig.start("events") as events:
        session = rig.run("task")
        pushed = map(json.loads, events.stdout)
        assert next(row for row in pushed if row["summary"] == "Half way there")["state"] == "working"
        rig.cli("wait", session, "--timeout", "0.1", status=124)
        with rig.start("logs", "-f", session) as logs:
            assert logs.stdout.readline() == "> task\n"
            hold.set()
            assert "Half way there" in logs.stdout.read()
        assert next(row for row in pushed if row["state"] != "working")["state"] == "idle"
        events.terminate()


def test_rows_can_be_managed(rig):
    session = rig.finish("task")["id"]
    for verb, field, value in [
        ("pin", "pinned", True),
        ("unpin", "pinned", False),
        ("done", "state", "completed"),
    ]:
        rig.cli(verb, session)
        assert rig.show(session)[field] == value
    rig.cli("rm", session)
    assert rig.rows() == []
    assert rig.rows("--all")[0]["archived"]
    assert "restore" in rig.refused("reply", session, "hello")
    rig.cli("restore", session)
    (row,) = rig.rows("s:Done")
    assert Path(row["session_file"]).exists()
    rig.cli("rm", "--purge", session)
    assert not Path(row["session_file"]).exists()
    rig.kill_supervisor()
    assert rig.rows("--all") == []


def test_text_stays_text(rig, model):
    prompts = [
        "--help $(touch x) @file '; DROP TABLE sessions; --",
        "!ls \u2028 é 日本 \x1b]0;title\x07\x1b[31m",
    ]
    session = rig.finish(prompts[0])["id"]
    rig.cli("reply", session, prompts[1])
    rig.settled(session)
    assert rig.said(session) == prompts
    assert "\x1b" not in "".join(
        rig.cli(*verb).stdout for verb in (["list"], ["show", session], ["logs", session])
    )


def test_the_largest_prompt_arrives_whole(rig):
    rig.pi_settings(compaction={"enabled": False})
    prompt = "é" * (2 * 1024 * 1024)
    session = rig.run("-", input=prompt)
    assert rig.settled(session)["state"] == "idle"
    assert rig.said(session) == [prompt]


def test_strange_records_from_pi_end_no_session(rig):
    noise = ["not json", "[1]", '{"type":"new"}', '{"type":"message_end","message":7}', '{"type":{},"id":[]}']
    env = rig.fake_pi("".join(f"echo '{line}'\n" for line in noise) + 'printf "\\377\\n"; exec "$PI" "$@"')
    assert rig.finish("task", env=env)["state"] == "idle"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_the_foreground_supervisor_logs_states_and_stops_cleanly(rig, number):
    with rig.start("--no-ui") as supervisor:
        assert "Supervising" in supervisor.stdout.readline()
        assert "already runs" in rig.refused("--no-ui")
        row = rig.finish("task")
        supervisor.send_signal(number)
        output = supervisor.stdout.read()
    assert supervisor.returncode == 0
    assert f"{row['id']} working" in output
    assert f"{row['id']} idle" in output
    assert not alive(row["pid"])


def test_verbs_that_race_to_start_the_supervisor_share_one(rig):
    assert json.loads(rig.cli("supervisor", "status", "--json").stdout)["running"] is False
    assert not rig.processes()
    racers = [rig.start("list", "--json") for _ in range(4)]
    assert [(racer.communicate()[0], racer.returncode) for racer in racers] == [("[]\n", 0)] * 4
    pid = json.loads(rig.cli("supervisor", "status", "--json").stdout)["pid"]
    eventually(lambda: [process.pid for process in rig.processes()] == [pid])


def test_the_store_is_private_and_holds_no_secret(rig):
    rig.finish("task", env={"SOME_API_KEY": "hunter2"})
    for folder in (rig.store, rig.address.runtime):
        for path in (folder, *folder.rglob("*")):
            assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path
    assert not any(b"hunter2" in path.read_bytes() for path in rig.store.rglob("*") if path.is_file())
    supervisor = next(process for process in rig.processes() if process.pid == rig.address.pid())
    assert supervisor.net_connections("inet") == []


def test_the_notify_command_works_with_no_board(rig, model):
    rig.configure(f"notify = 'cat >> {rig.home}/news'")
    model.on("task", ASK, "Fine", Turn("no", status=400))
    session = rig.finish("task")["id"]
    rig.cli("answer", session, "1")
    rig.settled(session)
    rig.cli("reply", session, "more")
    news = rig.home / "news"
    eventually(lambda: news.exists() and news.read_text().count("\n") == 3)
    assert [json.loads(line)["state"] for line in news.read_text().splitlines()] == [
        "needs_input",
        "idle",
        "failed",
    ]
