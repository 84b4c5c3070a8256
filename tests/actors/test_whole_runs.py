"""Whole runs through the tree, which also show that the scripted Pi stands in for the real one."""

from agent_board.demo.model import call
from agent_board.domain.session import commands
from support.rig import ASK
from support.scripted_pi import Gate, writes


async def test_a_task_runs_and_takes_a_reply(tree):
    session = (await tree.finish("first"))["id"]
    await tree.send(session, "second")
    row = await tree.until(session, state="idle", last_text="Heard: second")
    assert (tree.said(session), row["usage"]["turns"], len(tree.pi.started)) == (["first", "second"], 2, 1)


async def test_an_answer_reaches_the_tool_that_asked(tree):
    tree.pi.on("task", ASK)
    session = await tree.run("task")
    await tree.until(session, state="needs_input", options=["red", "blue"])
    await tree.answer(session, "2")
    await tree.until(session, state="idle")
    assert tree.said(session, "toolResult") == ["blue"]


async def test_work_in_a_worktree_is_checked_and_merged(tree, repo):
    check = tree.shell_gate()
    tree.pi.on("task", writes({"a.txt": "a\n"}), call("write", path="b.txt", content="b\n"))
    session = await tree.run("task", worktree=True, check=check.command)
    await tree.reached(check)
    assert (await tree.finish("meanwhile", read_only=True))["state"] == "idle"
    check.open()
    await tree.until(session, state="idle")
    await tree.act(session, commands.Merge())
    assert [(repo / name).read_text() for name in ("a.txt", "b.txt")] == ["a\n", "b\n"]


async def test_a_parent_gets_its_childs_result(tree):
    tree.pi.on("parent", call("board_delegate", task="look around"))
    row = await tree.finish("parent", delegate=True)
    assert "Heard: look around" in tree.said(row["id"], "toolResult")[0]


async def test_a_killed_supervisors_run_is_carried_on_by_the_next(tree):
    tree.pi.on("task", gate := Gate(), "Finished")
    session = await tree.run("task")
    await tree.reached(gate)
    await tree.kill_and_restart()
    await tree.until(session, state="idle", last_text="Finished")
    assert "was interrupted" in tree.said(session)[1]
