"""The board in a real terminal, with real Pi behind it."""

import os
import re
import signal
import threading

from agent_board.demo.model import Turn, call
from support.rig import ASK, bash
from support.terminal import PROMPT


def test_a_task_is_typed_answered_and_still_there_on_return(rig, model, terminal):
    model.on("quixd", ASK, "Painted it **blue**.")
    board = terminal()
    board.see("No sessions yet", "New task")
    board.send("quixd the shed \\")
    board.send("today")
    board.see("[ Start ]", "scripted/large", "~/project")
    board.press("Enter")
    board.see("Needs input 1", "Which colour?")
    assert (board.ask("#{window_bell_flag}"), board.ask("#{pane_title}")) == (
        "1",
        "(1) Agent Board: needs input",
    )
    board.press("Space")
    board.see("2  blue", "Answer")
    board.send("2")
    board.see("In Progress 1", "Painted it blue.", "2 turns")
    board.send("thanks")
    board.see("Heard: thanks")
    board.press("C-c")
    board.see(PROMPT)
    assert board.ask("#{alternate_on}#{mouse_any_flag}#{cursor_flag}") == "001"
    board.run("agent-board")
    board.match(r"○• quixd the shed +Heard: thanks +project +large +\$0.01 +now")
    board.see("Press i to type a task")
    assert rig.said("quixd the shed") == ["quixd the shed \ntoday", "thanks"]
    board.press("i", "Up")
    board.match(r"❯ quixd the shed\n *today")


def test_keys_manage_the_selected_session(rig, model, terminal):
    model.on("busy", (gate := rig.gate()).turn, gate.turn)
    other, busy = rig.finish("other")["id"], rig.run("busy")
    gate.reached()
    board = terminal()
    board.selected("busy")
    board.press("C-s")
    board.see("Stopped 1")
    # The rows have regrouped, and the selection has gone with its session.
    board.press("R")
    gate.reached(2)
    board.press("C-t")
    board.see("Pinned 1")
    board.press("C-r", "C-u")
    board.send("renamed")
    board.selected("renamed")
    board.gone("Rename")
    board.press("C-x")
    rig.until(busy, state="stopped", archived=False, pinned=True)
    board.see("again deletes it")
    board.press("C-x")
    board.see("Delete “renamed”?")
    board.press("C-x")
    board.selected("other")
    board.press("u")
    board.see("Restored", "Pinned 1")
    board.press("d")
    rig.until(other, state="completed")
    board.see("Done 1")
    board.press("X")
    board.see("Delete “other”?")
    board.press("n", "m", "a")
    board.until(lambda screen: screen.count("☑") == 2, "two marks")
    board.press("u", "Up", "Space", "d")
    rig.until(busy, state="completed")
    board.press("m", "a", "C-x", "y")
    board.see("No sessions yet")
    assert [row["archived"] for row in rig.rows("--all")] == [True, True]


def test_rows_can_be_filtered_searched_grouped_folded_and_clicked(rig, model, terminal):
    model.on("alpha", bash("echo needle$((6*7))"), "Done")
    model.on("gamma", Turn("no", status=400))
    for prompt, tag in (("alpha", "web"), ("beta\nsee #123", "web"), ("gamma", "db")):
        rig.finish(prompt, "--tag", tag)
    board = terminal()
    board.selected("gamma")
    board.press("/")
    board.send("t:web #123")
    board.see("1 of 3", "beta")
    board.escape("1 of 3")
    board.press("i")
    board.send("s:FAILED")
    board.selected("gamma")
    board.escape("1 of 3")
    board.press("C-f")
    board.send("needle42")
    board.match(r"alpha +needle42")
    board.escape("1 of 3")
    board.press("g")
    board.see("project 3")
    board.press("g")
    board.see("db 1", "web 2")
    board.press("Left")
    assert "alpha" not in board.see("▸ web 2")
    board.press("Enter")
    board.click("gamma")
    board.selected("gamma")
    board.click("gamma", button=65)
    board.selected("alpha")
    board.press("Home", "Tab")
    board.selected("beta")
    board.press("End", "PPage", "j", "k", "?")
    board.see("Help", "next_attention")
    board.press("End")
    board.see("Attached to Pi")
    assert len(rig.rows()) == 3


def test_peek_keeps_drafts_and_never_takes_typing_for_an_approval(rig, model, terminal):
    rig.extension(
        """pi.on("tool_call", async (_, ctx) => (await ctx.ui.confirm("Allow bash?", "")) ? undefined : { block: true });"""
    )
    model.on(
        "guarded", Turn("One moment", calls=bash("touch ran").calls, hold=(hold := threading.Event())), "Ran"
    )
    rig.finish("other")
    session = rig.run("guarded")
    board = terminal()
    board.selected("One moment")
    board.press("Space")
    board.type("yes")
    board.press("Down")
    board.type("draft for other")
    board.see("Heard: other", "❯ draft for other")
    board.press("Up")
    board.see("❯ yes")
    hold.set()
    board.see("Allow bash?")
    board.press("Enter")
    board.see("Unsent: yes", "still open")
    board.type("afterwards")
    board.press("M-Enter")
    board.see("Unsent: afterwards")
    assert not (rig.project / "ran").exists()
    board.send("1")
    board.see("Heard: afterwards")
    assert (rig.project / "ran").exists()
    assert rig.said(session) == ["guarded", "yes", "afterwards"]


def test_the_transcript_is_live_and_its_boxes_expand(rig, model, terminal):
    gate, hold = rig.gate(), threading.Event()
    (rig.project / "a.py").write_text("x = 1\n")
    model.on(
        "task",
        Turn(
            "Let me look",
            thinking="Pondering deeply",
            calls=bash(f"seq 101 112; {gate.command}").calls,
            hold=hold,
        ),
        call("edit", path="a.py", edits=[{"oldText": "x = 1", "newText": "x = 2"}]),
        "| Name | Value |\n|---|---|\n| x | 2 |\n\n- one\n- two",
    )
    rig.run("task")
    board = terminal(size=(100, 40))
    board.selected("Let me look")
    board.press("v")
    timer = re.search(
        r"Thought for [\d.]+s", board.see("❯ task", "Pondering deeply", "Thought for", "Let me look")
    )[0]
    hold.set()
    assert "107" not in board.see("7 earlier lines", " 112", timer)
    gate.open()
    board.see("-1 x = 1", "+1 x = 2", "Name │ Value", "• two")
    board.press("t")
    board.gone("Pondering")
    board.click("$ seq")
    board.see("102")
    board.press("e")
    board.gone("102")
    board.press("n")
    board.see("▌edit a.py")
    board.press("p")
    board.see("▌$ seq")
    board.press("<")
    board.selected("task")


def test_work_is_reviewed_merged_and_forked_from_the_board(rig, repo, model, terminal):
    model.on(
        "task", bash("echo 'def f(): pass' > new.py; sed -i.bak s/line.1$/theirs/ app.txt; rm *.bak"), "Done"
    )
    model.on("conflict:", bash("echo both > app.txt"))
    session = rig.finish("task", "--worktree")["id"]
    rig.commit({"app.txt": "mine\n"})
    board = terminal(size=(200, 50))
    board.see("2f +2 -1", f"task-{session}")
    board.press("D")
    board.see("0 of 2 files read", "1 - line 1", "1 + def f(): pass")
    board.press("M", "y")
    board.see("Merge conflict", "app.txt")
    board.press("Enter")
    board.see("review the fix · Heard:")
    board.press("M", "s")
    board.see("Done 1")
    assert (repo / "app.txt").read_text() == "both\n"
    board.press("F")
    board.selected("task (fork)")


def test_keys_typed_before_a_diff_arrives_do_not_reach_the_list(rig, repo, model, terminal):
    model.on("writer", bash("echo new > new.txt"), "Done")
    session = rig.finish("writer", "--worktree")["id"]
    rig.finish("untouched", "--worktree")
    board = terminal()
    board.selected("writer")
    board.press("Down", "D")
    board.see("It has changed nothing.", "Ready for review 1", "In Progress 1")
    board.press("Up")
    board.selected("writer")
    supervisor = rig.address.pid()
    os.kill(supervisor, signal.SIGSTOP)
    try:
        board.press("D", "d")
        board.see("Reading its changes…")
    finally:
        os.kill(supervisor, signal.SIGCONT)
    board.see("new.txt · new file", "+ new")
    assert rig.show(session)["state"] == "idle"


def test_an_open_board_restarts_a_crashed_supervisor_but_not_a_stopped_one(rig, terminal):
    rig.finish("task")
    board = terminal()
    board.see("●•")
    before = rig.address.pid()
    rig.kill_supervisor()
    board.see("●  task")
    assert rig.address.pid() not in (None, before)
    rig.cli("supervisor", "stop")
    board.see("The supervisor was stopped")
    assert rig.address.pid() is None
    board.press("d")
    assert "was stopped" not in board.see("Done 1")
    rig.cli("supervisor", "stop")
    board.see("The supervisor was stopped")
    board.paste("typed meanwhile")
    board.escape("New task")
    board.press("q")
    board.see("This draft may not have been stored:\ntyped meanwhile")


def test_keys_can_be_rebound_and_colour_turned_off(rig, terminal):
    rig.finish("task \x1b[31m\u202e")
    rig.configure('[keys]\npeek = "ctrl+p"\ndone = []\nquit = ["shift+q"]')
    board = terminal(env={"NO_COLOR": "1"}, size=(80, 24))
    board.see("ctrl+p peek", "Heard: task")
    assert not re.search(r"\x1b\[(\d+;)*(3[0-8]|9[0-7])|\u202e", board.screen("-e"))
    board.press("d")
    board.see("❯ d")
    board.escape("New task")
    board.press("C-p")
    board.see("Reply")
    board.tmux("resize-window", "-x", 20, "-y", 6)
    board.see("…")
    board.tmux("resize-window", "-x", 90, "-y", 24)
    board.see("─" * 80, "Reply")
    board.escape("Reply")
    board.press("Q")
    board.see(PROMPT)
    assert rig.rows()[0]["state"] == "idle"
    rig.configure('[keys]\npeak = "p"')
    board.run("agent-board")
    board.see("config.toml", "Did you mean peek?")


def test_a_row_that_stops_matching_stays_under_the_next_key(rig, terminal):
    other, newest = rig.finish("other")["id"], rig.finish("newest")["id"]
    board = terminal()
    board.selected("newest")
    board.press("/")
    board.send("is:unread")
    board.press("Space")
    board.see("1 unread", "Reply")
    board.escape("Reply")
    board.press("d")
    rig.until(newest, state="completed")
    assert rig.show(other)["state"] == "idle"


def test_odd_and_huge_answers_open_in_peek_and_in_the_transcript(rig, model, terminal):
    model.on("odd", "*" * 600 + "starred" + "*" * 600, "x" * 12_000_000 + " the end")
    rig.finish("odd")
    board = terminal()
    board.selected("odd")
    board.press("Space")
    board.see("Reply", "starred")
    board.send("go on")
    board.see("the end")
    board.escape("Reply")
    board.press("v")
    board.see("t thinking", "the end")
    board.press("Home")
    board.see("❯ odd", "starred")
