"""Writing a task or a reply in the board, and starting it."""

from agent_board.protocol.board_state import Remember
from support.rig import alive, bash, eventually
from support.terminal import PROMPT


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
    assert board.ask("#{cursor_x},#{cursor_y},#{cursor_flag}") == "5,28,1"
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
    board.match(r"(?s)▌ scripted/mini .*scripted/large ")
    board.send("larg")
    board.press("Down", "Down", "Down", "Right", "Right", "Right", "Up", "Up", "Up", "Enter")
    board.selected("Heard: task")
    (row,) = rig.rows()
    assert (row["cwd"], row["model"]) == (row["worktree"]["path"] + "/src", "scripted/large")
    assert model.requests[0].body["reasoning_effort"] == "low"
    board.press("C-c")
    board.see(PROMPT)
    board.run("agent-board")
    board.see("src · scripted/large · low")


def test_a_first_task_gets_a_worktree_with_the_users_changes_and_a_set_up(rig, repo, model, terminal):
    rig.commit({"package.json": "{}", "package-lock.json": "{}"})
    (repo / "draft.txt").write_text("half done\n")
    model.on("task", bash("cat draft.txt"), "Read it")
    gate = rig.gate()
    board = terminal(size=(80, 24))
    board.see("New task")
    board.send("task")
    board.see("Isolation    worktree", "leave behind  1 uncommitted file")
    board.press("Up", "Enter", "Enter")
    board.see("package-lock.json", "npm ci")
    board.press("e", "C-u")
    board.send(rig.script("install", f"echo fetching; {gate.command}"))
    board.see("Edit the set-up", "/install")
    board.press("y")
    board.see("Setting up: fetching")
    gate.open()
    board.see("Read it")
    assert rig.said("task", "toolResult") == ["half done\n"]
    assert rig.git("config", "agent-board.setup").endswith("/install")
    assert rig.git("status", "--porcelain") == "?? draft.txt"


def test_the_users_editor_writes_the_task(rig, terminal):
    board = terminal(env={"EDITOR": rig.script("editor", 'echo " and more" >> "$1"')})
    board.see("New task")
    board.type("begun")
    board.press("C-g")
    board.match("❯ begun and more")


def test_closing_the_terminal_keeps_what_was_typed(rig, terminal):
    board = terminal()
    board.see("scripted/large")
    board.type("last words")
    board.see("last words")
    board.close()
    eventually(lambda: len(rig.processes()) == 1)
    terminal().see("❯ last words")


def test_pi_starts_while_typing_and_is_thrown_away_if_anything_changed(rig, repo, model, terminal):
    def spare(of=""):
        def is_it(process):
            variables = process.environ() if process.name() == "pi" else {}
            return "AGENT_BOARD_WORKER" in variables and variables["AGENT_BOARD_SESSION"].startswith(of)

        return eventually(lambda: rig.processes(is_it))[0].pid

    rig.cli("supervisor", "start")
    rig.ask(Remember("choices", {"isolation": "auto"}))
    board = terminal()
    board.see("scripted/large")
    board.type("first")
    abandoned = spare()
    board.escape("New task")
    eventually(lambda: not alive(abandoned) and not list((rig.store / "locks").iterdir()))
    assert not list(rig.agent.glob("sessions/*/*"))
    board.type("task")
    used = spare()
    board.press("Enter", "Enter")
    board.see("Heard: first task")
    assert rig.show("first task")["pid"] == used
    board.type("second, for a worktree")
    board.see("second, for")
    rig.cli("stop", "first task")
    assert rig.git("branch") == "* main"
    board.press("C-u", "Space")
    board.type("again")
    stale = spare(of=rig.show("first task")["id"])
    (repo / "AGENTS.md").write_text("A new rule.")
    board.press("Enter")
    board.see("Heard: again")
    assert not alive(stale)
    assert "A new rule." in str(model.requests[-1].body)
