"""board_ask and other extensions' dialogs."""

from pathlib import Path

import agent_board.pi
import pytest
from support.rig import ASK, bash

CONFIRM = """pi.on("tool_call", async (_, ctx) =>
    (await ctx.ui.confirm("Allow bash?", "It may bite", OPTIONS)) ? undefined : { block: true, reason: "denied" });"""


@pytest.mark.core
def test_board_ask_works_with_a_tool_list_and_holds_no_slot(rig, model):
    rig.configure("max_running = 1")
    model.on("paint", ASK, "Painted")
    model.on("other", (gate := rig.gate()).turn)
    session = rig.run("paint", "--tools", "read")
    rig.cli("wait", session, status=3)
    assert sorted(model.requests[0].tools) == ["board_ask", "read"]
    rig.until(session, question="Which colour?", options=["red", "blue"])
    rig.run("other")
    gate.reached()
    rig.cli("answer", session, "2")
    assert rig.show(session)["state"] == "queued"
    gate.open()
    assert rig.settled(session)["last_text"] == "Painted"
    assert rig.said(session, "toolResult") == ["blue"]
    assert "no open question" in rig.refused("answer", session, "1")


@pytest.mark.core
def test_a_reply_neither_approves_a_confirm_nor_is_lost(rig, model):
    rig.extension(CONFIRM.replace("OPTIONS", "{}"))
    model.on("task", bash("touch ran"))
    session = rig.run("task")
    assert rig.settled(session)["question"] == "Allow bash?\nIt may bite"
    assert "once its question is answered" in rig.cli("reply", session, "yes").stdout
    assert "1 Yes, 2 No" in rig.refused("answer", session, "maybe")
    rig.cli("wait", session, status=3)
    rig.cli("answer", session, "no")
    assert rig.settled(session)["state"] == "idle"
    assert not (rig.project / "ran").exists()
    assert rig.said(session) == ["task", "yes"]


def test_each_kind_of_dialog_in_a_command_gets_its_answer(rig):
    rig.extension("""pi.registerCommand("quiz", { handler: async (_, { ui }) => pi.appendEntry("quiz",
        [await ui.select("Pick", ["a", "b"]), await ui.input("Name"), await ui.editor("Essay", "draft")]) });""")
    session = rig.finish("task")["id"]
    rig.cli("reply", session, "/quiz")
    for question, value in [("Pick", "2"), ("Name", "é"), ("Essay\ndraft", "one\ntwo")]:
        rig.until(session, question=question)
        rig.cli("answer", session, value)
    row = rig.settled(session)
    assert (row["state"], row["pending"]) == ("idle", 0)
    assert rig.entries(session)[-1]["data"] == ["b", "é", "one\ntwo"]


def test_a_dialog_that_times_out_leaves_the_row(rig, model):
    rig.extension(CONFIRM.replace("OPTIONS", "{ timeout: 300 }"))
    model.on("task", bash("true"), "Went on")
    assert rig.until(rig.run("task"), state="idle", question=None)["last_text"] == "Went on"


def test_a_question_survives_a_crash_and_its_answer_arrives_as_a_reply(rig, model):
    model.on("paint", ASK)
    row = rig.finish("paint")
    rig.kill_supervisor()
    rig.until(row["id"], process="exited", state="needs_input", question="Which colour?")
    rig.cli("answer", row["id"], "1")
    assert rig.settled(row["id"])["state"] == "idle"
    _, answer = rig.said(row["id"])
    assert answer.endswith("Question: Which colour?\nAnswer: red")


def test_stop_gets_past_an_open_dialog(rig, model):
    rig.extension(CONFIRM.replace("OPTIONS", "{}"))
    model.on("task", bash("touch ran"))
    session = rig.finish("task")["id"]
    rig.cli("stop", session)
    rig.until(session, state="stopped", question=None, process="exited")
    assert not (rig.project / "ran").exists()


def test_an_idle_worker_does_not_warm_its_cache(rig):
    # Pi warms only some providers' caches, and minutes later, so the bridge's handler is asked directly.
    bridge = Path(agent_board.pi.__path__[0], "extension", "bridge.ts")
    rig.extension(f"""pi.registerCommand("warm", {{ handler: async (_, ctx) => {{
        const handlers = {{}};
        const real = {{ on: (event, handler) => (handlers[event] = handler), events: pi.events }};
        const spy = new Proxy(real, {{ get: (_, name) => real[name] ?? (() => {{}}) }});
        // Otherwise a second load is taken for a subagent's.
        globalThis[Symbol.for("agent-board.subagents")].main = undefined;
        (await import("{bridge}")).default(spy);
        pi.appendEntry("warm", await handlers.cache_warming_decision({{}}, ctx)); }} }});""")
    session = rig.finish("task")["id"]
    rig.cli("reply", session, "/warm")
    rig.settled(session)
    assert rig.entries(session)[-1]["data"] == {"action": "stop"}
