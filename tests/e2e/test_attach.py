"""Attach and detach, with real Pi in both of its TUI modes."""

import os
import signal

import pytest
from agent_board.demo.model import call
from support.rig import NEWEST_PI, OLDEST_PI, alive, bash, eventually
from support.terminal import PROMPT
from support.thorough import if_thorough, on_oldest_pi_if_thorough

HINT = "back to the board"
MODES = "#{alternate_on}#{mouse_any_flag}#{cursor_flag}"
both_modes = pytest.mark.parametrize("tui_mode", ["fullscreen", "regular"])


@pytest.fixture
def tui_mode():
    return "fullscreen"


@pytest.fixture(autouse=True)
def _tui(rig, tui_mode):
    rig.pi_settings(tuiMode=tui_mode, quietStartup=True)


def attached(terminal, session, flags="", **options):
    pi = terminal(f"agent-board attach {session} {flags}; echo exit=$?", **options)
    pi.see(HINT)
    return pi


def assert_restored(pi):
    pi.see("exit=")
    assert pi.ask(MODES) == "001"
    pi.run("stty -a | grep -o ' -*icanon'; head -n 1 | cat -v")
    pi.see(" icanon")
    pi.paste("plain\n")
    assert "200~" not in pi.until(lambda screen: screen.count("plain") == 2, "the paste")


@both_modes
def test_the_run_goes_on_after_a_detach_and_the_draft_is_kept(rig, model, terminal):
    model.on("typed in Pi", (gate := rig.gate()).turn, "Finished")
    session = rig.finish("task")["id"]
    board = terminal()
    board.selected("task")
    board.press("Enter")
    board.see(HINT, "Heard: task")
    board.send("typed in Pi")
    gate.reached()
    board.type("half a thought")
    board.press("Left", "C-]")
    board.see("Running 1", "$ echo")
    pid = rig.show(session)["pid"]
    rig.cli("reply", session, "steer")
    gate.open()
    row = rig.settled(session)
    assert (row["state"], row["usage"]["turns"], row["pid"]) == ("idle", 3, pid)
    assert rig.said(session) == ["task", "typed in Pi", "steer"]
    board.press("Right")
    board.see(HINT, "half a thought", "Finished")
    board.press("C-]")
    board.selected("task")
    rig.cli("stop", session)
    assert not alive(pid)
    board.press(">")
    board.see(HINT, "half a thought")
    board.press("C-e", "C-u", "Left")
    board.selected("task")
    board.press("Enter")
    board.see(HINT)
    board.send("/quit")
    board.selected("task")
    rig.until(session, process="exited", attached=False, error=None)


@pytest.mark.parametrize(
    ("pi_version", "tui_mode"),
    [
        (NEWEST_PI, "regular"),
        (OLDEST_PI, "fullscreen"),
        if_thorough(NEWEST_PI, "fullscreen"),
        if_thorough(OLDEST_PI, "regular"),
    ],
)
def test_taking_over_waits_for_the_step_and_runs_no_tool_twice(rig, model, terminal):
    model.on("task", (gate := rig.gate()).turn, "Carried on")
    session = rig.run("task")
    gate.reached()
    pi = terminal(f"agent-board attach {session}; echo exit=$?")
    pi.see("Take over after this step", "Interrupt now", "Just watch")
    pi.press("Enter")
    pi.see("Taking over when this step is recorded", "$ echo")
    gate.open()
    pi.see(HINT, "Carried on")
    assert (len(gate.pids()), rig.said(session, "toolResult")) == (1, ["through\n"])
    pi.press("C-]")
    pi.see("exit=0")
    assert_restored(pi)
    assert rig.settled(session)["state"] == "idle"


def test_watching_changes_nothing_and_interrupting_stops_the_tool(rig, model, terminal):
    model.on("task", (gate := rig.gate()).turn)
    session = rig.run("task")
    tool = gate.reached()
    pi = terminal(f"agent-board attach {session}")
    pi.see("Just watch")
    pi.press("w")
    pi.see("❯ task")
    pi.press("Left")
    pi.see(PROMPT)
    assert alive(tool)
    assert rig.show(session)["hosted"] is False
    attached(terminal, session, "--interrupt")
    assert not alive(tool)
    assert rig.show(session)["state"] == "stopped"


# The full screen leaves more to restore.
@pytest.mark.parametrize("tui_mode", ["fullscreen", if_thorough("regular")])
@pytest.mark.parametrize("victim", ["pi", "supervisor", "client"])
def test_the_terminal_is_restored_whatever_dies(rig, terminal, victim):
    session = rig.finish("task")["id"]
    pi = attached(terminal, session)
    if victim == "supervisor":
        rig.kill_supervisor()
    elif victim == "pi":
        os.kill(rig.show(session)["pid"], signal.SIGKILL)
    else:
        rig.processes(lambda process: "attach" in process.cmdline())[0].terminate()
    assert_restored(pi)
    rig.until(session, attached=False, state="idle")


def test_resizing_a_second_attach_and_a_closed_terminal(rig, terminal):
    session = rig.finish("task")["id"]
    first = attached(terminal, session)
    first.tmux("resize-window", "-x", 130, "-y", 20)
    first.see("─" * 130)
    assert first.ask("#{mouse_any_flag}") == "1"
    second = attached(terminal, session, size=(70, 24), env={"AGENT_BOARD_ATTACH_MOUSE": "0"})
    first.see("another terminal has attached", "exit=0")
    second.see("─" * 70, "Heard: task")
    assert second.ask("#{mouse_any_flag}") == "0"
    pid = rig.show(session)["pid"]
    second.close()
    rig.until(session, attached=False, pid=pid)
    eventually(lambda: not rig.processes(lambda process: "attach" in process.cmdline()))


@pytest.mark.core
def test_a_hosted_worker_asks_crashes_and_is_reaped_like_any_other(rig, model):
    rig.configure('worker = "hosted"\nidle_seconds = 0.5')
    model.on("task", call("board_ask", question="Which?", options=["a", "b"]), (gate := rig.gate()).turn)
    row = rig.finish("task")
    assert (row["hosted"], row["question"]) == (True, "Which?")
    rig.cli("answer", row["id"], "2")
    tool = gate.reached()
    rig.cli("reply", row["id"], "kept")
    os.kill(row["pid"], signal.SIGKILL)
    rig.until(row["id"], state="idle", process="exited", pending=0)
    assert rig.said(row["id"])[::2] == ["task", "kept"]
    assert rig.said(row["id"], "toolResult") == ["b"]
    assert not alive(tool)


def test_dialogs_in_a_hosted_pi_are_answered_there(rig, model, terminal):
    rig.extension(
        """pi.on("tool_call", async (e, ctx) => { if (e.toolName === "bash") await ctx.ui.confirm("Allow bash?", ""); });"""
    )
    model.on("task", bash("true"), call("board_ask", question="Which?", options=["a", "b"]), "Finished")
    row = rig.finish("task", env={"AGENT_BOARD_FORCE_PTY": "1"})
    assert row["question"] == "Attach to answer: Allow bash?"
    assert "attach" in rig.refused("answer", row["id"], "yes")
    pi = attached(terminal, row["id"])
    pi.see("Allow bash?")
    pi.press("C-]")
    pi.see("exit=0")
    pi.run(f"agent-board attach {row['id']}")
    pi.see("Allow bash?", HINT)
    pi.press("Left", "Enter")
    pi.see("Something else…")
    pi.press("Down", "Enter")
    pi.see("Finished")
    rig.until(row["id"], state="idle", attached=True)
    assert rig.said(row["id"], "toolResult")[-1] == "b"


def test_a_reply_that_esc_puts_in_the_editor_has_become_the_draft(rig, model, terminal):
    model.on("task", (gate := rig.gate()).turn)
    pi = terminal("agent-board run task --attach")
    pi.see(HINT)
    gate.reached()
    rig.cli("reply", "task", "from the board")
    pi.see("from the board")
    pi.press("Escape")
    rig.until("task", state="stopped", pending=0)
    pi.press("Enter")
    pi.see("Heard: from the board")
    assert rig.said("task") == ["task", "from the board"]


@on_oldest_pi_if_thorough
def test_pis_own_session_commands_keep_the_row_true(rig, terminal):
    rig.extension("""pi.registerCommand("go", { handler: (file, ctx) => ctx.switchSession(file) });""")
    other, row = rig.finish("other"), rig.finish("task")
    session = row["id"]
    pi = attached(terminal, session)
    pi.send("/name better")
    rig.until(session, name="better")
    pi.send("/reload")
    pi.see("Reloaded", HINT)
    pi.send(f"/go {other['session_file']}")
    pi.see(f"That session is the row {other['id']}")
    pi.send("/new")
    fresh = rig.until(session, lambda now: now["session_file"] != row["session_file"], last_text=None)
    assert fresh["session_id"] != row["session_id"]
    rig.cli("reply", session, "afresh")
    pi.see("Heard: afresh")
    assert (rig.said(session), rig.settled(session)["usage"]["turns"]) == (["afresh"], 2)
    pi.send("/clone")
    rig.until(session, lambda now: now["session_file"] != fresh["session_file"], last_text="Heard: afresh")
    pi.see("Cloned")
    pi.send(f"/go {row['session_file']}")
    rig.until(session, session_file=row["session_file"], last_text="Heard: task")
    left = rig.cli("adopt", fresh["session_file"], "--prompt", "again").stdout.strip()
    assert rig.settled(left)["last_text"] == "Heard: again"
    pi.send("/agent-board")
    pi.see("exit=0")


def test_typing_in_pi_does_not_join_another_writer(rig, repo, model, terminal):
    session = rig.finish("task")["id"]
    rig.cli("done", session)
    model.on("holder", (gate := rig.gate()).turn)
    rig.run("holder")
    gate.reached()
    pi = attached(terminal, session)
    pi.send("me too")
    pi.see("is writing in this checkout")
    rig.until(session, state="queued")
    gate.open()
    pi.see("Heard: me too")


def test_detach_keys_can_be_changed(rig, terminal):
    rig.configure('[keys]\ndetach = "ctrl+g"')
    pi = attached(terminal, rig.finish("task")["id"])
    pi.press("Left")
    pi.type("still here")
    pi.see("still here", "Ctrl+G back")
    pi.press("C-g")
    pi.see("exit=0")


def test_without_ptys_pi_runs_in_the_terminal_itself(rig, terminal):
    session = rig.finish("task")["id"]
    pi = attached(terminal, session, env={"AGENT_BOARD_DISABLE_PTY": "1"})
    rig.cli("reply", session, "relayed")
    pi.see("Heard: relayed")
    pi.send("/quit")
    assert_restored(pi)
    rig.until(session, process="exited", state="idle")
    pi.run(f"agent-board attach {session}; echo exit=$?")
    pi.see(HINT)
    rig.cli("stop", session)
    assert_restored(pi)


def test_alt_enter_dispatches_and_attaches(rig, terminal):
    board = terminal()
    board.see("New task")
    board.type("task")
    board.press("M-Enter")
    board.see(HINT, "Heard: task")
    assert rig.said("task") == ["task"]


def test_typing_during_a_handover_goes_to_pi_and_survives_a_stop(rig, model, terminal):
    model.on("task", (gate := rig.gate()).turn)
    session = rig.run("task")
    gate.reached()
    board = terminal()
    board.selected("task")
    board.type("\r\rquad")
    board.see("Taking over", "quad")
    gate.open()
    board.see(HINT, "quad")
    board.type("ruple")
    eventually(lambda: b"quadruple" in (rig.store / "board.db-wal").read_bytes())
    rig.cli("stop", session)
    board.see("The session was stopped")
    board.press("Enter")
    board.see(HINT, "quadruple")
    board.press("C-z")
    board.selected("task")
