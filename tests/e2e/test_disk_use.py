"""`doctor` and the board say how much disk the worktrees take, and `clean` frees it."""

import json
import subprocess
from pathlib import Path

from support.rig import COMMAND, bash
from support.work import isolated, isolated_job


def disk(rig):
    (found,) = [each for each in json.loads(rig.cli("doctor", "--json").stdout) if each["check"] == "disk"]
    return found


def test_doctor_names_what_could_go_and_its_commands_free_it(rig, repo):
    rig.commit({".gitignore": "node_modules/\n*.db\n"})
    done, folder = isolated_job(rig, "mkdir node_modules; head -c 3000000 /dev/urandom > node_modules/big")
    merged, _ = isolated_job(rig, "echo new > new.txt; echo data > notes.db")
    rig.git("config", "agent-board.check", "true")
    rig.cli("merge", merged)
    in_use = rig.finish("exit 1", "--shell", "--worktree")["worktree"]["path"]
    (stray := rig.store / "trees/landing-page's stray").mkdir(parents=True)
    (rig.trees / "another store's").mkdir()
    landing = next(rig.trees.glob("landing-my-*/.git")).parent
    # Such a folder holds the stand-in virtualenv of the worktree beside it.
    for worktree in (in_use, landing):
        Path(f"{worktree}.env").mkdir()

    rig.left_in_trees()
    found = disk(rig)
    reasons = {Path(each["path"]): each["reason"] for each in found["removable"]}
    assert set(reasons) == {folder, rig.store / "kept" / merged, stray, landing}
    assert "only copy" in reasons[rig.store / "kept" / merged]
    assert "look inside" in reasons[stray] and "makes it again" in reasons[landing]
    assert found["removable"][0]["command"] == f"agent-board rm --purge {done}"
    assert 3_000_000 < found["removable"][0]["bytes"] < found["bytes"] < 4_000_000
    assert "MB in 4 worktrees" in found["detail"]

    env = rig.env | {"PATH": f"{Path(COMMAND).parent}:{rig.env['PATH']}"}
    subprocess.run(
        " && ".join(each["command"] for each in found["removable"]), shell=True, env=env, check=True
    )
    left = {
        path.stem for path in (*rig.left_in_trees(), *rig.store.glob("kept/*"), *rig.store.glob("trees/*"))
    }
    assert left == {Path(in_use).name, "another store's"}


def test_the_board_shows_the_disk_cleans_it_and_purges(rig, repo, terminal):
    rig.commit({".gitignore": "node_modules/\n"})
    rig.git(
        "config", "agent-board.setup", "mkdir node_modules; head -c 3000000 /dev/urandom > node_modules/big"
    )
    session, folder = isolated(rig, bash("head -c 1000000 /dev/zero > work.txt"))
    assert "Would free 3.0 MB of 4." in rig.cli("clean", "--dry-run").stdout
    board = terminal()
    board.see("Ready for review")
    board.press("K")
    board.see("c frees 3.0 MB", "3.0 MB can go")
    board.press("c")
    board.see("Freed 3.0 MB", "nothing to clean")
    assert not (folder / "node_modules").exists()
    assert rig.cli("exec", session, "--", "ls", "node_modules", "work.txt").stdout.split()[-1] == "big"
    assert json.loads(rig.cli("clean", "--json").stdout)["freed"] > 3_000_000

    board.press("x")
    board.see("can't be undone")
    board.press("y")
    board.see("work.txt", "Force it")
    board.press("f")
    board.see("Purged")
    assert (rig.rows("--all", "-is:pushed"), folder.exists()) == ([], False)
