from collections import Counter
from pathlib import Path

import pytest
from chaos_power import outages
from night_shift import reboot
from support.power import CannotMount
from support.rig import bash, eventually


def test_nothing_acknowledged_is_lost_and_the_repository_stays_sound_whenever_the_power_goes():
    try:
        outages(cuts=4, seed=1, figures=(figures := Counter()))
    except CannotMount as why:
        pytest.skip(str(why))
    assert figures["commits of the target checked in a fresh clone"] > 1


def test_after_a_cut_files_that_it_has_harmed_are_restored_and_no_others(rig, model, repo):
    model.on("task", bash("seq 2000 > long; echo new > new.py; echo old > edited; : > app.txt"), "Done.")
    row = rig.finish("task", "--worktree")
    rig.cli("supervisor", "stop")
    folder, whole = Path(row["cwd"]), Path(row["cwd"], "long").read_text()
    found = {"long": whole[:4096], "new.py": "", "src/lib.txt": "\0" * 4, "edited": "ol"}
    for name, text in found.items():
        (folder / name).write_text(text)
    Path(f"{folder}.own-git/git/index").write_text("")
    next(rig.home.glob("run/**/*.boot")).unlink()
    notes = rig.until(row["id"], flags=["power cut"])["notes"]
    assert "restored: long, new.py, src/lib.txt." in notes[-1]
    rig.cli("merge", row["id"])
    landed = [(repo / name).read_text() for name in (*found, "app.txt")]
    assert landed == [whole, "new\n", "lib\n", "ol", ""]
    assert next(rig.store.glob("kept/*/power-cut-*/long")).read_text() == found["long"]


@pytest.mark.parametrize("cause", ["power cut", "kill"])
def test_a_lock_that_a_landing_left_in_the_repository_is_cleared(rig, model, repo, cause):
    rig.git("config", "agent-board.check", "true")
    for name in ("one", "two"):
        model.on(name, bash(f"echo work > {name}"), "Done.")
    first, second = (rig.finish(name, "--worktree")["id"] for name in ("one", "two"))
    rig.cli("merge", first)
    rig.cli("supervisor", "stop")
    (lock := next(repo.glob(".git/worktrees/landing-*")) / "HEAD.lock").touch()
    if cause == "power cut":
        next(rig.home.glob("run/**/*.boot")).unlink()
        eventually(lambda: rig.rows() and not lock.exists())
    else:
        rig.cli("merge", second)
    rig.git("gc", "--quiet")


def test_a_model_whose_unrecorded_files_a_cut_has_emptied_is_told(rig, model, repo):
    model.on("task", bash("echo new > new.py"), (gate := rig.gate()).turn, "Done.")
    session = rig.run("task", "--worktree")
    gate.reached()
    folder = Path(rig.show(session)["cwd"])
    reboot(rig)
    (folder / "new.py").write_text("")
    gate.open()
    row = rig.until(session, state="idle", pending=0)
    assert any("left these empty: new.py." in note for note in row["notes"])
    assert any("lost power" in text and "new.py" in text for text in rig.said(session))
