"""Acting on a session from the board, in a real terminal: words, undo, programs and the clipboard."""

import json
from pathlib import Path

from agent_board.demo.model import Turn
from support.rig import bash, eventually
from support.terminal import PROMPT


def test_typed_words_change_no_session_and_undo_takes_back_the_last_action(rig, model, terminal):
    model.on("broken", Turn("no", status=400))
    failed, other = rig.finish("broken"), rig.finish("other")["id"]
    board = terminal()
    board.selected("broken")
    board.press("End")
    board.selected("other")
    before = rig.rows()
    for words in ("add tests", "delete it", "quit now", "verify", "just so"):
        board.type(words)
        board.see(f"❯ {words}")
        board.press("C-c")
        board.escape("New task")
    assert rig.rows() == before
    board.press("C-x", "y")
    board.selected("broken")
    # Nothing follows this letter, so it acts once its time is up.
    board.type("d")
    board.see("Marked “broken” done. u undoes it.")
    board.type("u")
    board.see("Undid marking “broken” done.", "Failed 1")
    assert (rig.show(failed["id"])["error"], rig.show(other)["archived"]) == (failed["error"], True)
    board.press("u")
    board.see("Restored “other”", "In Progress 1")


def test_the_preview_follows_a_session_live_and_stays_hidden_once_told_to(rig, repo, model, terminal):
    gate = rig.gate()
    model.on("writer", bash(f"echo fresh > new.txt; {gate.command}"), "Summary\n\n- a **second** point")
    rig.run("writer", "--worktree", "--check", "true")
    board = terminal(size=(200, 50))
    board.match(r"│ \$ echo fresh")
    gate.open()
    board.see("│ • a second point", "1 file +1 -0", "new.txt", "The check passed")
    board.press("|")
    board.gone("second point")
    board.press("q")
    board.see(PROMPT)
    board.run("agent-board")
    board.until(lambda screen: "writer" in screen and "╭" not in screen, "the list alone")


def test_programs_run_in_the_sessions_directory_and_its_path_is_copied(rig, repo, model, terminal):
    model.on("writer", bash("echo fresh > new.txt"), "Done")
    session = rig.finish("writer", "--worktree", "--name", "it's $(odd)")
    directory, seen = session["cwd"], rig.home / "seen.json"
    assert rig.cli("path", session["id"]).stdout == f"{directory}\n"
    rig.configure(
        f"""
        [commands.note]
        key = "ctrl+n"
        run = 'cat > {seen}; echo "$AGENT_BOARD_SESSION $(cat new.txt)"'
        [commands.ask]
        run = 'printf "Say%s " :; read -r word </dev/tty; echo "$word" > word.txt; exit 3'
        terminal = true
        """
    )
    editor = rig.script("editor", 'echo "$1" > edited.txt')
    board = terminal(env={"SHELL": "/bin/sh", "VISUAL": str(editor)})
    board.selected("odd")
    board.press("C-n")
    board.see(f"Ran note for “it's $(odd)”: {session['id']} fresh")
    assert json.loads(seen.read_text()) == rig.show(session["id"])

    board.press(":")
    board.send("ask")
    board.see("Say:")
    board.send("hello")
    board.see("ask failed for “it's $(odd)” with status 3. Press Enter")
    board.press("Enter")
    board.selected("odd")

    board.press("C-e")
    eventually(Path(directory, "edited.txt").exists)
    board.selected("odd")
    board.press("C-o")
    board.see("`exit` goes back")
    board.send("sh -c 'cat word.txt edited.txt; exec sleep 600'")
    board.until(lambda _: f"hello\n{directory}" in board.screen("-J"), "both files")
    # Ctrl+C is the shell's while it has the terminal.
    board.press("C-c")
    board.see("^C")
    board.send("exit")
    board.selected("odd")

    board.tmux("set", "-s", "set-clipboard", "on")
    board.press("C-y", "p")
    board.see("Sent the path")
    assert board.tmux("show-buffer") == directory

    rig.cli("merge", session["id"])
    board.see("landed")
    board.press("C-o")
    board.see("its worktree is gone")
    assert "its worktree is gone" in rig.refused("path", session["id"])
