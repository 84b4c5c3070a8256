"""A new user's first feature, in a real project and with default settings: from a goal to a pull request.

It is planned, built and reviewed on another machine, with the link cut. Each numbered step is the user's.
"""

import sys

import pytest
from agent_board.demo.model import call
from support.rig import TOOLS, bash

SIX = TOOLS / "six"
WRITE_IT = """until [ -e ~/night ]; do sleep 0.05; done
printf '\\n\\ndef is_text(value):\\n    return isinstance(value, text_type)\\n' >> six.py
printf '\\n\\ndef test_is_text():\\n    assert six.is_text(u"a")\\n' >> test_six.py"""
TASKS = {"code": {"prompt": "Write is_text"}, "docs": {"prompt": "Describe is_text", "after": ["code"]}}


@pytest.mark.forecast
@pytest.mark.skipif(not (SIX / "six.py").exists(), reason="the source of six could not be fetched")
def test_a_goal_in_the_evening_is_a_pull_request_in_the_morning(rig, repo, model, github, machines, terminal):
    files = {str(path.relative_to(SIX)): path.read_text() for path in SIX.rglob("*") if path.is_file()}
    github.team.push(files | {".gitignore": "*.pyc\n"})
    rig.git("pull")
    main = rig.git("rev-parse", "main")
    box = machines.start()
    # Both have pytest.
    box.script("python3", f'exec "{sys.executable}" "$@"')
    model.on("Review the work of", *[call("board_verdict", verdict="pass"), "Fine."] * 2)
    model.on("You are planning this", call("board_plan", tasks=TASKS, review=True), "Two tasks.")
    model.on("Write is_text", bash(WRITE_IT), "Added is_text, with a test.")
    model.on("Describe is_text", bash("echo 'is_text(value)' >> documentation/index.rst"), "Described it.")

    # 1. Add the machine.
    board = terminal("agent-board machine add box --ssh box && agent-board", size=(130, 40))
    board.see("No sessions yet")
    # 2. Type the goal, and choose the machine and a plan.
    board.send("Add is_text")
    board.see("Machine      here")
    board.press("Down", "Down", "Right", "Up", "Up", "Up", "Up", "Up", "Right")
    board.see("Machine      box", "Kind         plan")
    board.press("Down", "Down", "Down", "Enter")
    # 3. Accept the check.
    board.see("python3 -m pytest")
    board.press("y")
    # 4. Read the plan, and approve it.
    board.see("awaits your approval")
    board.escape("Describe a task")
    board.press("Enter")
    board.see("Write is_text", "○ docs")
    board.press("y")
    board.see("0/2 landed")
    (plan,) = [row["id"] for row in rig.rows() if row["plan"]]

    # 5. Close the laptop.
    board.press("C-c")
    board.gone("Agent Board")
    rig.cli("supervisor", "stop")
    box.link("cut")
    box.inside(f"touch night; agent-board wait {plan}")
    assert "Merge it on the board that sent it here" in box.inside(f"agent-board merge {plan} 2>&1 || true")
    box.link("up")

    # 6. Open the board, and review the branch.
    board.run("agent-board")
    board.see("Ready for review 1", "2/2 landed")
    board.press("V")
    board.see("def is_text", "documentation/index.rst")
    # 7. Open the pull request.
    board.press("M")
    board.see("From now on, start from origin/main")
    board.press("p")
    board.see("Check, push, and open a pull request")
    board.press("y")
    board.see("Opened #1")

    (pull,) = github.pulls
    assert (pull.title, rig.git("rev-parse", "main")) == ("Add is_text", main)
    assert "def is_text" in github.team.text(pull.branch, "six.py")
    assert github.team.text(pull.branch, "documentation/index.rst").endswith("is_text(value)")
    tasks = [row for row in rig.rows() if row["task"]]
    assert [row["check"]["status"] for row in tasks] == ["passed"] * 2
    assert sum(bool(row["reviews"]) for row in rig.rows()) == 2
