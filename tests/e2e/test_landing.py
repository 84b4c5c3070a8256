"""The landing queue with real Pi, real git and a real terminal."""

import json

from support.rig import alive, bash, eventually
from support.work import hook, isolated, isolated_job

CHECK = "python3 -m unittest discover -s tests"
TEST = "import unittest, {0}\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual({1}, 3)\n"


def test_a_rename_and_a_new_caller_are_resolved_landed_reverted_and_landed_again(rig, repo, model):
    rig.commit(
        {
            ".gitignore": "__pycache__/\n",
            "cart.py": "def total(prices): return sum(prices)\n",
            "tests/test_cart.py": TEST.format("cart", "cart.total([1, 2])"),
        }
    )
    hook(rig, "commit-msg", 'grep -q "^feat: " "$1"')
    rename, _ = isolated(rig, bash("sed -i s/total/whole/ cart.py tests/*.py"), flags=["--check", CHECK])
    adds_a_caller = bash(f"cat > tests/test_bill.py <<'END'\n{TEST.format('cart', 'cart.total([3])')}END")
    caller, _ = isolated(rig, adds_a_caller, flags=["--check", CHECK])

    done = rig.cli("merge", rename, caller, "-m", "feat: carts", status=1)
    assert f"{rename}: Merged into main." in done.stdout
    assert caller in done.stderr and "has no attribute 'total'" in done.stderr
    assert rig.show(caller)["landing"]["status"] == "failed" and not (repo / "tests/test_bill.py").exists()

    model.on("has no attribute 'total'", bash("sed -i s/total/whole/ tests/test_bill.py"), "Fixed")
    assert "Not merged yet" in rig.cli("merge", caller, "--resolve", "-m", "feat: call it").stdout
    rig.until(caller, state="idle", last_text="Fixed")
    [outcome] = json.loads(rig.cli("merge", caller, "-m", "feat: bills", "--json").stdout)
    assert outcome["row"]["landing"]["commit"] == rig.git("rev-parse", "main")

    assert "Reverted" in rig.cli("unmerge", caller, "-m", "feat: no bills").stdout
    assert not (repo / "tests/test_bill.py").exists() and "test_bill.py" in rig.cli("diff", caller).stdout
    rig.cli("merge", caller)
    assert "whole" in (repo / "tests/test_bill.py").read_text() and rig.git("status", "-s") == ""


def test_a_queue_shows_its_progress_and_outlives_its_asker_and_its_supervisor(rig, repo, terminal):
    seen, gate = rig.home / "seen", rig.gate()
    first = rig.finish("touch first", "--shell", "--worktree", env={"WHOSE": "session"})["id"]
    second, _ = isolated_job(rig, "touch second")
    check = f'echo "$WHOSE $AGENT_BOARD_PORT" > {seen}; echo compiling; {gate.command}'
    rig.git("config", "agent-board.check", check)
    shell = terminal(f"WHOSE=asker GIT_AUTHOR_NAME=Asker agent-board merge {first} {second}", size=(250, 30))
    shell.see("0/2 · Checking 2 together on main")
    rig.until(second, lambda row: row["landing"]["position"] == 2 and "compiling" in row["check"]["output"])
    whose, port = seen.read_text().split()
    assert whose == "session"
    assert int(port) not in [row["ports"]["first"] for row in rig.rows() if row["ports"]]

    shell.press("C-c")
    shell.see("Aborted")
    rig.kill_supervisor()
    assert rig.show(first)["landing"]["status"] in ("queued", "checking")
    gate.reached(2)
    assert not alive(gate.pids()[0])
    gate.open()
    eventually(lambda: rig.git("branch", "--format=%(refname:short)") == "main")
    assert rig.git("log", "--format=%an", "-3").split() == ["Asker"] * 3
    assert (repo / "first").exists() and (repo / "second").exists()
