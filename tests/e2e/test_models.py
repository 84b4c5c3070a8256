"""Models, limits and fallbacks on real Pi."""

import json
import socket
import threading
import time
from datetime import datetime

import pytest
from agent_board.demo.model import Turn, call
from agent_board.domain.session import commands
from agent_board.protocol.request import new_id
from agent_board.protocol.sessions import Act
from support.rig import eventually
from support.thorough import on_oldest_pi_if_thorough

HOSTED = {"AGENT_BOARD_FORCE_PTY": "1"}


def add_provider(rig, name, thinks=True, **prices):
    """Gives Pi another provider on the scripted server. Each keyword is a model's id, with its price."""
    file = rig.agent / "models.json"
    providers = json.loads(file.read_text())["providers"]
    models = [
        {
            "id": key,
            "reasoning": thinks,
            "cost": {"input": price, "output": price, "cacheRead": 0, "cacheWrite": 0},
        }
        for key, price in prices.items()
    ]
    file.write_text(
        json.dumps(
            {"providers": providers | {name: providers["scripted"] | {"apiKey": name, "models": models}}}
        )
    )


def asked(model):
    return [request.body["model"] for request in model.requests]


def seconds_to_next_try(row):
    return datetime.fromisoformat(row["retry_at"]).timestamp() - time.time()


@on_oldest_pi_if_thorough
def test_a_usage_limit_is_waited_out_through_a_restart(rig, model):
    rig.pi_settings(retry={"maxRetries": 1, "baseDelayMs": 1})
    model.on(
        "first", *[Turn("You have hit your usage limit. Try again in ~120 min.", status=429)] * 2, "Done"
    )
    first = rig.run("first", "--read-only")
    row = rig.until(first, lambda row: row["retry_at"], state="queued", process="exited")
    assert 6600 < seconds_to_next_try(row) <= 7200
    second = rig.run("second", "--read-only")
    said = rig.cli("wait", first, second, "--timeout", "0", status=124).stderr
    assert said.count("Waiting for scripted/large until") == 1 and "usage limit" in said
    rig.cli("supervisor", "restart")
    assert rig.show(second)["retry_at"] == row["retry_at"] and len(model.requests) == 2
    rig.cli("resume", first)
    rig.cli("wait", first, second)
    assert rig.said(first).count("first") == 1 and rig.show(first)["last_text"] == "Done"


def test_a_hosted_pi_waits_for_as_long_as_the_header_says(rig, model):
    rig.pi_settings(retry={"enabled": False})
    model.on("task", Turn("Slow down", status=429, headers=(("Retry-After", "5000"),)))
    row = rig.until(rig.run("task", env=HOSTED), lambda row: row["retry_at"], state="queued")
    assert 4400 < seconds_to_next_try(row) <= 5000


def test_a_server_that_never_answered_fails_at_once(rig):
    rig.pi_settings(retry={"enabled": False})
    file = rig.agent / "models.json"
    with socket.socket() as never_listens:
        never_listens.bind(("127.0.0.1", 0))
        file.write_text(
            file.read_text().replace(f":{rig.model.port}/", f":{never_listens.getsockname()[1]}/")
        )
        row = rig.finish("task")
    assert row["state"] == "failed" and "Connection error" in row["error"]


@pytest.mark.parametrize("env", [{}, HOSTED], ids=["headless", "hosted"])
def test_a_fallback_finishes_the_run_and_the_next_goes_back(rig, model, env):
    add_provider(rig, "second", spare=1, thinks=False)
    rig.pi_settings(retry={"enabled": False})
    rig.configure('fallback_models = ["second/spare"]')
    model.on("task", Turn("Overloaded", status=529))
    row = rig.finish("task", env=env)
    assert (row["state"], row["model"], row["flags"]) == ("idle", "second/spare", ["fallback"])
    rig.cli("reply", row["id"], "again")
    assert rig.settled(row["id"])["model"] == "scripted/large"
    assert asked(model) == ["large", "spare", "large"]
    assert [request.body.get("reasoning_effort") for request in model.requests] == ["medium", None, "medium"]
    assert json.loads((rig.agent / "settings.json").read_text())["defaultModel"] == "large"


@pytest.mark.core
def test_a_model_that_is_set_mid_run_is_never_replaced_by_another(rig, model):
    add_provider(rig, "second", free=0)
    step = call("ls")
    model.on("task", Turn(calls=step.calls, hold=(hold := threading.Event())), "Done")
    session = rig.run("task", "--read-only")
    eventually(lambda: model.requests)
    assert "no model" in rig.refused("set", session, "--model", "nonsense")
    said = rig.cli("set", session, "--model", "free", "--thinking", "low", "--budget", "1").stdout
    assert "second/free" in said
    rig.until(session, flags=["no price"])
    hold.set()
    rig.settled(session)
    assert asked(model) == ["large", "free"] and model.requests[-1].body["reasoning_effort"] == "low"

    rig.cli("stop", session)
    model.install(rig.agent)
    rig.cli("reply", session, "again")
    row = rig.settled(session)
    assert (row["state"], row["model"], row["pending"]) == ("failed", "second/free", 1)
    assert "second/free, can't be used: Pi has no provider called second" in row["error"]
    assert len(model.requests) == 2


def test_a_model_that_pi_does_not_list_and_one_that_an_extension_chose_are_kept(rig, model):
    add_provider(rig, "second", spare=1)
    rig.extension(
        """pi.registerCommand("switch", {
            handler: async (_, ctx) => { await pi.setModel(ctx.modelRegistry.find("second", "spare")); },
        });""",
    )
    session = rig.finish("task", "--model", "scripted/unlisted")["id"]
    rig.cli("stop", session)
    for text in ("again", "/switch", "last"):
        rig.cli("reply", session, text)
        row = rig.settled(session)
    assert asked(model) == ["unlisted", "unlisted", "spare"] and row["model"] == "second/spare"


# For each provider its models with their prices, the session's first, and the one that may summarize.
SUMMARIZERS = {
    "vendor": ({"claude-opus-4-5": 9, "claude-haiku-4-5-20251001": 2, "gpt-5-nano": 1}, "claude-haiku-4-5-20251001"),
    "regions": (
        {"eu.anthropic.claude-opus-4-v1:0": 9, "eu.anthropic.claude-haiku-5": 2, "global.anthropic.claude-haiku-5": 1},
        "eu.anthropic.claude-haiku-5",
    ),
    "lookalikes": ({"gpt-5": 9, "gpt-5-mini-us": 1, "gpt-oss-20b": 1, "gpt-5-mini:batch": 1, "gpt-4o-mini-tts": 1}, None),
    "gateway": ({"openai/gpt-5": 9, "openai/gpt-5-mini": 1}, None),
    "aliases": ({"big": 9, "small": 1}, None),
    "github-copilot": ({"gpt-5": 9, "gpt-5-mini": 1}, None),
    "sk-ant-oat": ({"claude-opus-6": 9, "claude-haiku-6": 1}, None),
    "last": ({"gemini-3-pro": 9, "gemini-3-flash": 2, "gemma-4": 1}, "gemini-3-flash"),
}  # fmt: skip


@pytest.mark.parametrize(
    "enabled", [[], ["last/*", "regions/*opus*", "vendor/*opus*"]], ids=["all", "some enabled"]
)
def test_a_summary_goes_only_to_the_sessions_own_vendor_host_and_region(rig, model, enabled):
    for name, (prices, _) in SUMMARIZERS.items():
        add_provider(rig, name, **prices)
    rig.pi_settings(enabledModels=enabled)
    session = rig.finish("task", "--model", "scripted/large", env={"AGENT_BOARD_SUMMARY_MODEL": "auto"})["id"]
    for name, (prices, _) in SUMMARIZERS.items():
        rig.ask(Act(session, commands.Set(model=f"{name}/{next(iter(prices))}")))
        rig.ask(Act(session, commands.Send(new_id(), "again")))
        assert rig.settled(session)["state"] == "idle"
    eventually(lambda: "gemini-3-flash" in asked(model))
    expected = {"gemini-3-flash"} if enabled else {each for _, each in SUMMARIZERS.values() if each}
    assert {request.body["model"] for request in model.requests if not request.tools} == expected
    assert model.helper_requests == []


def test_the_board_says_who_is_limited_and_changes_a_sessions_model(rig, model, terminal):
    add_provider(rig, "second", spare=1, hidden=1)
    rig.pi_settings(retry={"enabled": False}, enabledModels=["second/spare", "second/nothing"])
    board = terminal(size=(80, 24))
    board.see("spare")
    board.escape("start+attach")
    model.on("task", Turn("Slow down", status=429, headers=(("Retry-After", "5000"),)))
    session = rig.run("task", "--model", "large", "--tag", "old")
    board.match(r"scripted/large is limited until \d\d:\d\d · 1 waiting")
    assert board.ask("#{window_bell_flag}") == "1"

    board.press("S")
    board.see("Change “task”")
    board.press("b")
    board.type("lots")
    board.press("Enter")
    board.see("“lots” is not a number")
    board.press("C-u")
    board.type("$2.5")
    board.press("Enter")
    board.see("Changed the budget")
    board.press("S", "g", "C-u")
    board.type("new, night shift")
    board.press("Enter")
    board.see("Changed the tags")
    board.press("S", "m")
    assert "hidden" not in board.see("▌ second/spare")
    board.press("Enter")
    row = rig.until(session, state="idle", model="second/spare", tags=["new", "night shift"])
    assert row["launch"]["budget"] == 2.5
    board.gone("is limited")
