"""The board in a real terminal, with real Pi behind it."""

import json
import re
import threading

from agent_board.demo.model import Turn, call
from support.rig import alive, bash, eventually
from support.terminal import PROMPT

ASK = call("board_ask", question="Which colour?", options=["red", "blue"])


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


def test_a_refused_task_keeps_its_text_and_no_model_points_to_login(rig, terminal):
    models = (rig.agent / "models.json").rename(rig.home / "models.json")
    board = terminal()
    board.see("/login", "agent-board demo")
    board.send("precious words")
    board.see("[ Start ]")
    board.press("Enter")
    board.until(lambda screen: screen.count("/login") == 2 and "❯ precious words" in screen, "the refusal")
    board.escape("New task")
    board.press("q")
    board.see(PROMPT)
    models.rename(rig.agent / "models.json")
    board.run("agent-board")
    board.see("❯ precious words")


def test_pastes_are_one_message_and_the_cursor_sits_at_the_caret(rig, terminal):
    session = rig.finish("first")["id"]
    board = terminal()
    board.selected("first")
    board.paste("dq\nX\tu\nthree")
    board.see("New task", "three")
    board.press("M-b", "C-k")
    board.tmux("send-keys", "-H", "e6", "97")
    board.tmux("send-keys", "-H", "a5")
    board.see("日")
    assert board.ask("#{cursor_x},#{cursor_y},#{cursor_flag}") == "2,28,1"
    board.press("Enter", "Enter")
    board.selected("dq")
    assert rig.said(rig.settled("dq")["id"]) == ["dq\nX\tu\n日"]
    board.escape("New task")
    board.press("Down", "r")
    big = "".join(f"line {number} é\n" for number in range(16_000))
    board.paste(big)
    board.see("[paste #1, 16,001 lines]")
    board.press("Enter")
    eventually(lambda: rig.said(session)[-1] == big)


def test_the_start_dialog_sets_and_remembers_its_choices(rig, repo, model, terminal):
    rig.pi_settings(enabledModels=["mini", "large"], defaultModel="mini")
    board = terminal()
    board.see("scripted/mini")
    board.send("task")
    board.press("Down")
    board.type("./s")
    board.see("./src/")
    board.press("Tab", "Enter", "Down", "Down", "Enter")
    board.match(r"(?s)scripted/mini +scoped.*scripted/large +scoped")
    board.send("larg")
    board.press("Up", "Up", "Right", "Up", "Right", "Right", "Right", "Down", "Down", "Down", "Enter")
    board.selected("Heard: task")
    (row,) = rig.rows()
    assert (row["cwd"], row["model"]) == (row["worktree"]["path"] + "/src", "scripted/large")
    assert model.requests[0].body["reasoning_effort"] == "low"
    board.press("C-c")
    board.see(PROMPT)
    board.run("agent-board")
    board.see("src · scripted/large · low · worktree")


def test_the_users_editor_writes_the_task(rig, terminal):
    board = terminal(env={"EDITOR": rig.script("editor", 'echo " and more" >> "$1"')})
    board.see("New task")
    board.type("begun")
    board.press("C-g")
    board.match("❯ begun and more")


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
    board.selected("beta")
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
    board.see("Help", "delete_group")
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
    assert ((rig.project / "ran").exists(), rig.said(session)) == (True, ["guarded", "yes", "afterwards"])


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
    assert "107" not in board.see("7 earlier lines", "│ 112", timer)
    gate.open()
    board.see("-1 x = 1", "+1 x = 2", "Name │ Value", "• two")
    board.press("t")
    board.gone("Pondering")
    board.click("$ seq")
    board.see("102")
    board.press("e")
    board.gone("102")
    board.press("n")
    board.see("▌ edit a.py")
    board.press("p")
    board.see("▌ $ seq")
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
    board.see("app.txt (1 of 2 files)", "-line 1", "1 +def f(): pass")
    board.press("M", "y")
    board.see("Merge conflict", "app.txt")
    board.press("Enter")
    board.see("Heard:")
    board.press("M", "s")
    board.see("Done 1")
    assert (repo / "app.txt").read_text() == "both\n"
    board.press("F")
    board.selected("task (fork)")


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


def test_keys_can_be_rebound_and_colour_turned_off(rig, terminal):
    rig.finish("task \x1b[31m\u202e")
    rig.configure('[keys]\npeek = "ctrl+p"\ndone = []\nquit = ["shift+q"]')
    board = terminal(env={"NO_COLOR": "1"}, size=(80, 24))
    board.see("ctrl+p peek", "Heard: task")
    assert not re.search(r"\x1b\[(\d+;)*(3[0-8]|9[0-7])|\u202e", board.screen("-e"))
    board.press("d", "C-p")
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


def test_the_demo_needs_no_account_and_leaves_nothing(rig, terminal):
    board = terminal("agent-board demo", size=(120, 34))
    board.see(
        "scripted model", "1 needs input", "3 in progress", "1 failed", "1 running", "overlap", "check ✓"
    )
    for count, name in enumerate(("Fix the basket", "Make the greeting"), 1):
        board.click(name)
        board.press("M", "y")
        board.see(f"Done {count}")
    board.press("q")
    board.see(PROMPT)
    eventually(lambda: not rig.processes(lambda process: process.name().split(":")[0] not in ("tmux", "sh")))
    assert list(rig.store.iterdir()) == []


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


def test_closing_the_terminal_keeps_what_was_typed(rig, terminal):
    board = terminal()
    board.see("scripted/large")
    board.type("last words")
    board.see("last words")
    board.close()
    eventually(lambda: len(rig.processes()) == 1)
    terminal().see("❯ last words")


def test_pi_starts_while_typing_and_is_thrown_away_if_anything_changed(rig, repo, model, terminal):
    def spare(other_than=None):
        return eventually(
            lambda: rig.processes(
                lambda p: p.name() == "pi" and p.pid != other_than and "AGENT_BOARD_WORKER" in p.environ()
            )
        )[0].pid

    board = terminal()
    board.see("scripted/large")
    board.type("first")
    abandoned = spare()
    board.escape("New task")
    eventually(lambda: not alive(abandoned) and not list((rig.store / "locks").iterdir()))
    assert not list(rig.agent.glob("sessions/*/*"))
    board.type("i task")
    used = spare()
    board.press("Enter", "Enter")
    board.see("Heard: first task")
    assert rig.show("first task")["pid"] == used
    board.type("second, for a worktree")
    board.see("second, for")
    rig.cli("stop", "first task")
    assert (rig.git("branch"), (rig.store / "trees").exists()) == ("* main", False)
    board.press("C-u", "Space")
    board.type("again")
    stale = spare()
    (repo / "AGENTS.md").write_text("A new rule.")
    board.press("Enter")
    board.see("Heard: again")
    assert (alive(stale), "A new rule." in str(model.requests[-1].body)) == (False, True)
