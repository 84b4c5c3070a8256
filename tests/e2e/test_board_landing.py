"""The landing queue as the board shows it, in a real terminal of 80x24."""

from support.rig import bash
from support.work import hook, isolated_job


def test_work_is_checked_turned_back_fixed_landed_and_reverted(rig, repo, model, terminal):
    gate = rig.gate()
    test = (
        f"#!/bin/sh\necho testing; {gate.command}\nif [ -e bad.txt ]; then echo found bad.txt; exit 1; fi\n"
    )
    rig.commit({".ci/run": test})
    model.on("culprit", bash("touch bad.txt work.txt"), "Made two files.")
    model.on("was not landed", bash("rm bad.txt"), "Removed the bad one.")
    isolated_job(rig, "touch good.txt", "--name", "innocent")
    culprit = rig.finish("culprit", "--worktree")["id"]
    board = terminal(size=(80, 24))
    board.selected("culprit")

    board.press("m", "a", "M")
    board.see("Merge 2 sessions?", "2 files", "seems to have `bash .ci/run`")
    board.press("c", "Enter")
    board.see("Change the repository's check")
    assert rig.git("config", "agent-board.check") == "bash .ci/run"
    board.press("y")
    board.match(r"culprit +checking #\d · testing")
    gate.open()
    board.see("The queue for main is done: 1 landed, 1 turned back")
    assert board.ask("#{window_bell_flag}") == "1"
    assert (repo / "good.txt").exists()
    assert not (repo / "bad.txt").exists()

    board.match(r"innocent +landed")
    board.match(r"culprit +turned back · The check")
    board.click("culprit ")
    board.press("Space")
    assert "--resolve" not in board.see("Turned back.", "found bad.txt")
    board.escape("Reply")
    board.press("M")
    board.see("have the session resolve")
    board.press("r")
    rig.until(culprit, state="idle", last_text="Removed the bad one.")
    board.see("review the fix")

    hook(rig, "commit-msg", 'grep -q "^feat: " "$1" || { echo needs a prefix; exit 1; }')
    board.press("M", "e", "C-a")
    board.send("fix: ")
    board.press("s")
    board.see("needs a prefix")
    board.press("M", "e", "C-a", "DC", "DC", "DC")
    board.send("feat")
    board.press("s")
    board.see("Done 2")
    assert rig.git("log", "-1", "--format=%B") == "feat: culprit\n\nRemoved the bad one."

    (repo / ".git/hooks/commit-msg").unlink()
    board.press("U", "y")
    board.match(r"culprit +reverted")
    assert not (repo / "work.txt").exists()
