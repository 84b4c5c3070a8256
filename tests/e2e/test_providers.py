"""Real Pi against providers' own wire formats, long silences, and what Pi records of costs."""

import json
import os
import signal
import subprocess
import threading
import time
from datetime import datetime
from pathlib import Path

import pytest
from agent_board.demo.model import Turn, call
from agent_board.domain.session import commands
from agent_board.protocol.request import new_id
from agent_board.protocol.sessions import Act
from support.providers import BEDROCK_VARIABLES, FAILS, cases, serving_errors
from support.rig import ASK, NEWEST_PI, OLDEST_PI, bash, eventually
from support.thorough import if_thorough

HEADLESS, HOSTED = {}, {"AGENT_BOARD_FORCE_PTY": "1"}
both_workers = pytest.mark.parametrize("env", [HEADLESS, HOSTED], ids=["headless", "hosted"])
# A Pi with a server in the background is kept through a wait, which saves a start for each error.
KEEP_PI = 'pi.on("agent_start", () => pi.events.emit("agent-board:background", { id: "s", kind: "server", running: true }));'


def outcome(row):
    """Returns the seconds until a row's next try, or `FAILS`, and what it says."""
    if row["state"] == "failed":
        return FAILS, row["error"]
    return datetime.fromisoformat(row["retry_at"]).timestamp() - time.time(), row["limit"]["reason"]


@pytest.mark.parametrize(
    ("pi_version", "env"),
    [(NEWEST_PI, HEADLESS), (NEWEST_PI, HOSTED), if_thorough(OLDEST_PI, HEADLESS)],
    ids=["headless", "hosted", "oldest"],
)
def test_each_error_of_six_wire_formats_is_waited_out_or_fails_at_once(rig, env):
    rig.pi_settings(retry={"enabled": False})
    rig.extension(KEEP_PI)
    wrong, began = {}, time.time()
    with serving_errors() as server:
        server.install(rig.agent, errors := cases())
        session = rig.finish("task", env=env | BEDROCK_VARIABLES)["id"]
        for name, server.case in errors.items():
            case, model, asked = server.case, f"{name}/m", time.time()
            rig.ask(Act(session, commands.Set(model=model)))
            if rig.show(session)["state"] in ("idle", "failed"):
                rig.ask(Act(session, commands.Send(new_id(), "Go on")))
            wait, said = outcome(
                rig.until(
                    session,
                    lambda row, model=model: (
                        row["error"] or (row["retry_at"] and row["limit"]["model"] == model)
                    ),
                )
            )
            # A time of day was named when the cases were made.
            slack = time.time() - (began if case.wait == 7200 else asked) + 1
            is_in_time = (
                wait is FAILS if case.wait is FAILS else wait is not FAILS and -1 < case.wait - wait < slack
            )
            if not is_in_time or case.shown not in said or "{" in said:
                wrong[name] = (wait, said)
    assert wrong == {}


def take_turn_by_hand(rig, row):
    plain = [rig.pi, "--session", row["session_file"], "--print", "by hand"]
    subprocess.run(
        plain, env=rig.env, cwd=row["cwd"], stdin=subprocess.DEVNULL, capture_output=True, check=True
    )


@both_workers
def test_a_limit_that_is_met_while_pi_compacts_is_waited_out(rig, model, env):
    rig.pi_settings(retry={"enabled": False}, compaction={"keepRecentTokens": 1})
    session = rig.finish("first", env=env)["id"]
    model.on("second", Turn("prompt is too long: 300000 tokens > 200000 maximum", status=400))
    answer, model.unscripted = (
        model.unscripted,
        lambda _: Turn("Slow down", status=429, headers=(("Retry-After", "5000"),)),
    )
    rig.cli("reply", session, "second")
    wait, said = outcome(rig.until(session, lambda row: row["retry_at"] or row["error"]))
    assert "Slow down" in said
    assert 4400 < wait <= 5000
    model.unscripted = answer
    rig.cli("resume", session)
    assert rig.settled(session)["state"] == "idle"


@both_workers
def test_a_silent_model_is_left_to_pi_and_a_hung_pi_is_restarted(rig, model, env):
    rig.configure("stall_seconds = 2")
    model.on("task", Turn("Thought of it", hold=threading.Event()), "Back")
    session = rig.run("task", env=env)
    eventually(lambda: model.requests)
    pid = rig.show(session)["pid"]
    eventually(lambda: time.monotonic() > model.requests[0].received + 3)
    assert (rig.show(session)["pid"], len(model.requests)) == (pid, 1)
    os.kill(pid, signal.SIGSTOP)
    assert rig.settled(session)["last_text"] == "Back"
    assert "was interrupted" in rig.said(session)[-1]


@both_workers
def test_a_budget_counts_what_an_extension_records_and_a_virtual_model_costs(rig, model, env):
    rig.extension("""
        pi.registerVirtualModel({ provider: "router", id: "auto", name: "Auto",
            route: (_, ctx) => ({ model: ctx.modelRegistry.find("scripted", "large"), thinkingLevel: "off" }) });
        pi.on("tool_execution_start", () => pi.appendUsage({ kind: "test", provider: "side", model: "kick",
            usage: { input: 1, output: 1, cacheRead: 0, cacheWrite: 0, totalTokens: 2, cost: { total: 3 } } }));
    """)
    model.on("task", bash("sleep 300"))
    row = rig.finish("task", "--model", "router/auto", "--budget", "1", env=env)
    assert "Over budget: this run cost $3.00" in row["error"]
    assert row["flags"] == []
    rig.until(row["id"], process="exited")
    booked = json.loads(rig.cli("usage", "--by", "model", "--json").stdout)
    assert {entry["key"]: entry["cost"] for entry in booked} == {"scripted/large": 0.0045, "side/kick": 3}


@pytest.mark.parametrize(
    ("pi_version", "env"),
    [(NEWEST_PI, HEADLESS), (NEWEST_PI, HOSTED), if_thorough(OLDEST_PI, HEADLESS)],
    ids=["headless", "hosted", "oldest"],
)
def test_a_turn_taken_in_plain_pi_stays_in_the_conversation(rig, model, env):
    row = rig.finish("first", env=env)
    take_turn_by_hand(rig, row)
    rig.until(row["id"], process="exited")
    rig.cli("reply", row["id"], "second")
    restarted = rig.settled(row["id"])
    assert model.requests[-1].user_texts == ["first", "by hand", "second"]
    rig.cli("rename", row["id"], "Its own writes are no reason to restart")
    rig.cli("reply", row["id"], "third")
    assert rig.settled(row["id"])["pid"] == restarted["pid"]


def test_a_turn_taken_in_plain_pi_during_a_question_stays_too(rig, model):
    model.on("task", ASK)
    take_turn_by_hand(rig, row := rig.finish("task"))
    rig.cli("answer", row["id"], "red")
    rig.until(row["id"], state="idle")
    assert model.requests[-1].user_texts[:2] == ["task", "by hand"]
    assert "Answer: red" in model.requests[-1].user_texts[-1]


@pytest.mark.core
def test_the_guard_judges_the_path_that_pi_writes(rig, model, repo, pi_version):
    claimed = "types" if pi_version == OLDEST_PI else "@types"
    holder = rig.finish("hold", "--team", "--worktree")["id"]
    rig.cli("claim", holder, claimed)
    model.on(
        "task", call("write", path="@types/a.ts", content="x"), call("write", path="free.ts", content="x")
    )
    row = rig.finish("task", "--team", "--worktree")
    assert [path.name for path in Path(row["cwd"]).rglob("*.ts")] == ["free.ts"]
