"""`doctor` says how much disk the worktrees take, and which could go."""

import json
import subprocess
from pathlib import Path

from support.rig import COMMAND
from support.work import isolated_job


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
        path.stem for path in (*rig.trees.glob("*"), *rig.store.glob("kept/*"), *rig.store.glob("trees/*"))
    }
    assert left == {Path(in_use).name, "another store's"}
