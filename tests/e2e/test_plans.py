"""Plans, reviewers and --assume with real Pi: by the guide's commands, in the board, and through kills."""

import re

from agent_board.demo.model import call
from chaos_plans import storm
from support.guide import follow_the_pages, page
from support.rig import bash

PAGE = page("a-feature-overnight")
CODES = {"prompt": "Write discount.py"}
DOCS = {"prompt": "Describe the codes", "after": ["codes"]}
PASS = call("board_verdict", verdict="pass")


def script_the_tasks(model):
    finding = {"path": "discount.py", "line": 1, "text": "Ten per cent, not one."}
    refusal = call("board_verdict", verdict="needs_fix", findings=[finding])
    tries = bash("python3 -B discount.py > ran; cat ran")
    model.on("Review the work of", tries, refusal, "No.", PASS, "Yes.", PASS, "Yes.")
    model.on(
        "Write discount.py", bash("echo 'print(1)' > discount.py"), "Wrote it.\n\nAssumptions:\nOne code."
    )
    model.on("Ten per cent", bash("echo 'print(10)' > discount.py"), "Corrected.")
    model.on("Describe the codes", bash("python3 -B discount.py > DISCOUNTS.md"), "Described.")


def test_the_guide_leads_from_a_goal_to_a_merged_feature(rig, model, repo):
    rig.git("config", "agent-board.check", "python3 -B -c 'import discount'")
    script_the_tasks(model)
    model.on(
        "Document it too",
        call("board_plan", tasks={"codes": CODES, "docs": DOCS}, accept="grep 10 *.md"),
        "Added.",
    )
    model.on("You are planning this", call("board_plan", tasks={"codes": CODES}), "One task will do.")

    printed = follow_the_pages(rig, [PAGE])

    assert (repo / "DISCOUNTS.md").read_text() == "10\n" and not (repo / "ran").exists()
    report = printed["agent-board wait $id && agent-board plan show $id"]
    assert re.search(r"found +discount.py:1: Ten per cent", report) and re.search(
        r"assumed +One code", report
    )
    assert "`grep 10 *.md`" in printed["agent-board merge $id"]
    planner, task = (
        next(each for each in model.requests if cue in each.user_texts[0])
        for cue in ("planning", "task “codes")
    )
    assert "board_plan" in planner.tools and not {"bash", "write", "edit"} & set(planner.tools)
    assert "Nobody is there" in str(task.body["messages"][0])
    # The page's own file, as an editor on Windows saves it.
    example = re.search(r"```toml\n(.*?)```", PAGE.read_text(), re.S)[1]
    (file := rig.home / "plan.toml").write_text(example, encoding="utf-8-sig", newline="\r\n")
    plan = rig.cli("plan", "start", file).stdout.strip()
    rig.cli("stop", plan)
    assert [task["name"] for task in rig.show(plan)["plan"]["tasks"]] == ["codes", "docs"]


def test_a_plan_is_started_edited_approved_and_reviewed_in_the_board(rig, model, repo, terminal):
    script_the_tasks(model)
    model.on(
        "You are planning this", call("board_plan", tasks={"codes": CODES, "docs": DOCS}, review=True), "Two."
    )
    editor = rig.script(
        "editor", """grep -q oops "$1" && sed -i s/oops/budget/ "$1" || sed -i '1i oops = 9' "$1" """
    )
    board = terminal(size=(150, 40), env={"EDITOR": editor})
    board.see("No sessions yet")
    board.send("Add discount codes")
    board.see("Start a session")
    board.press("Up", "Up", "Up", "Right", "Down", "Down", "Down", "Enter")
    board.see("awaits your approval")
    board.escape("Describe a task")
    board.press("Enter")
    board.see("Write discount.py", "○ docs")
    board.press("e")
    board.see("unknown field “oops”")
    board.press("y")
    board.see("Your last edit was refused")
    board.press("e")
    board.match(r"budget +9")
    board.press("y")
    board.see("2/2 landed", "Ready for review 1", "▸ Add discount codes", "✓ docs")
    board.press("z")
    board.see("└ codes")
    board.press("D")
    board.see("Found", "Ten per cent", "codes: One code.", "DISCOUNTS.md")
    board.press("t")
    assert "DISCOUNTS.md" not in board.see("Task 1 of 2: codes", "print(10)")
    board.press("t")
    board.see("Task 2 of 2: docs", "DISCOUNTS.md")
    board.press("M")
    board.see("Merge")
    board.press("y")
    board.see("Done 1")
    assert (repo / "DISCOUNTS.md").exists()

    (repo / "next.toml").write_text("goal = 'From a file'\n[tasks.talk]\nprompt = 'Talk'")
    board.send("next.toml")
    # That field comes once git has seen the file.
    board.see("Start a session", "Changes")
    board.press("Up", "Up", "Up", "Up", "Left", "Down", "Down", "Down", "Down", "Enter")
    board.see("From a file", "1/1 landed")


def test_no_task_is_lost_done_twice_or_started_early_whatever_is_killed(rig):
    figures = storm(rig, kills=4, seed=1, tasks=6)
    assert (figures["kills"], figures["repairs"]) == (4, 2 * figures["plans"])
