"""Sessions that wait for one another: delegated children, and steps of a chain."""

from pathlib import Path

import pytest
from agent_board.demo.model import Turn, call
from agent_board.domain.session import commands
from agent_board.protocol.changes import Diff
from agent_board.protocol.sessions import Act
from agent_board.protocol.watching import Show
from support.scripted_pi import Gate, Tool, writes


def delegate(**arguments):
    return call("board_delegate", **arguments)


async def test_a_step_takes_over_the_hold(tree, repo):
    step = await tree.finish("second", after=(await tree.run("first"),))
    assert step["worktree"] is None
    assert step["id"] in str(await tree.refused(tree.dispatch("third", worktree=False)))
    await tree.act(step["id"], commands.MarkDone())
    assert (await tree.finish("third"))["worktree"] is None


@pytest.mark.parametrize("worktree", [None, True])
async def test_two_writing_steps_after_one_session_keep_their_own_edits(tree, repo, worktree):
    tree.pi.on("first", gate := Gate(), writes({"file": "made"}))
    first, steps = await tree.run("first", worktree=worktree), {}
    for name in ("alpha", "beta"):
        tree.pi.on(name, Tool(lambda folder: (folder / "file").read_text()), writes({"app.txt": name}))
        steps[name] = await tree.run(name, after=(first,))
    gate.open()
    rows = [await tree.settled(step) for step in steps.values()]
    for name, step in steps.items():
        assert tree.said(step, "toolResult")[0] == "made"
        assert f"+{name}" in await tree.ask(Diff(step))
        assert Path(tree.row(step)["cwd"], "app.txt").read_text() == name
    (apart,) = [row for row in rows if row["cwd"] != tree.row(first)["cwd"]]
    assert apart["worktree"]["target"] == "main"


async def test_previous_is_one_word_for_the_shell_in_or_out_of_quotes_and_at_any_length(tree):
    async def output_of(command, previous):
        tree.pi.on("task", previous)
        return (await tree.finish(command, shell=command, after=(await tree.run("task"),)))["last_text"]

    assert await output_of('printf "[%s]" {previous} "was: {previous}"', 'a  *  "b"') == (
        '[a  *  "b"][was: a  *  "b"]'
    )
    assert (await output_of("printf %s {previous} | wc -c", "日" * 60_000)).strip() == "99999"


async def test_a_delegation_that_breaks_a_limit_is_refused_and_starts_no_child(tree):
    wrong = {
        "exactly one": delegate(task="a", chain=[{"task": "b"}]),
        "at most 16": delegate(tasks=[{"task": "x"}] * 17),
        "no agent": delegate(tasks=[{"task": "fine"}, {"task": "x", "agent": "nobody"}]),
    }
    tree.pi.on("lead", *wrong.values())
    parent = (await tree.finish("lead", delegate=True))["id"]
    results = tree.said(parent, "toolResult")
    assert [cause in result for cause, result in zip(wrong, results, strict=True)] == [True] * 3
    assert len(tree.rows()) == 1


async def test_delegation_goes_two_deep_and_no_further(tree):
    tree.pi.on("lead", delegate(task="middle", delegate=True))
    tree.pi.on("middle", delegate(task="deep", delegate=True), delegate(task="leaf"), "Middle done")
    parent = (await tree.finish("lead", delegate=True))["id"]
    too_deep, leaf = tree.said((await tree.ask(Show("middle")))["id"], "toolResult")
    assert "at most 2 deep" in too_deep
    assert "Heard: leaf" in leaf
    assert "Middle done" in tree.said(parent, "toolResult")[0]


async def test_a_delegated_chain_ends_at_the_step_that_fails(tree):
    steps = ("one", "two after {previous}", "break", "never")
    tree.pi.on("lead", delegate(chain=[{"task": step} for step in steps]))
    tree.pi.on("break", Turn("it broke", status=400))
    (result,) = tree.said((await tree.finish("lead", delegate=True))["id"], "toolResult")
    assert all(text in result for text in ("Heard: two after Heard: one", "it broke", "not started"))


async def test_a_child_is_failed_after_ten_minutes_and_its_parent_is_told(tree):
    tree.pi.on("lead", delegate(task="endless"))
    tree.pi.on("endless", Gate())
    parent = await tree.run("lead", delegate=True)
    assert await tree.clock.seconds_until(lambda: tree.has(parent, state="idle")) == pytest.approx(600, abs=1)
    assert "Timed out" in tree.said(parent, "toolResult")[0]


@pytest.mark.parametrize("background", [False, True])
async def test_a_result_reaches_the_parent_once_across_two_kills(tree, background):
    tree.pi.on("lead", delegate(task="slow", background=background), "Carrying on")
    tree.pi.on("slow", gate := Gate(), gate, "The answer is 42")
    parent = await tree.run("lead", delegate=True)
    await tree.reached(gate)
    await tree.kill_and_restart()
    await tree.reached(gate, 2)
    gate.open()
    await tree.until(parent, lambda row: "has ended" in (row["last_text"] or ""), state="idle")
    await tree.kill_and_restart()
    await tree.clock.advance(60)
    assert sum("is 42" in text for text in tree.said(parent) + tree.said(parent, "toolResult")) == 1


@pytest.mark.parametrize("written", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("commit", range(3))
@pytest.mark.parametrize("background", [False, True])
async def test_a_kill_at_any_commit_of_a_childs_ending_brings_its_result_once(
    tree, background, commit, written
):
    tree.pi.on("lead", delegate(task="slow", background=background), "Carrying on")
    tree.pi.on("slow", gate := Gate(), "The answer is 42")
    parent = await tree.run("lead", delegate=True)
    await tree.clock.advance(1)
    tree.store.block(skip=commit, written=written)
    gate.open()
    await tree.clock.until(lambda: tree.store.blocked)
    await tree.clock.quiet()
    await tree.kill_and_restart()
    await tree.clock.advance(60)
    assert sum("is 42" in text for text in tree.said(parent) + tree.said(parent, "toolResult")) == 1


@pytest.mark.parametrize("commit", range(3))
async def test_a_stop_that_races_a_delegation_leaves_no_child_at_work(tree, commit):
    tree.pi.on("lead", gate := Gate(), delegate(tasks=[{"task": "child"}] * 2))
    tree.pi.on("child", Gate(), Gate())
    parent = await tree.run("lead", delegate=True)
    await tree.clock.advance(1)
    tree.store.block(skip=commit)
    gate.open()
    await tree.clock.until(lambda: tree.store.blocked)
    stop = tree.begin(Act(parent, commands.Stop()))
    await tree.clock.quiet()
    tree.store.release()
    await stop.result()
    await tree.clock.advance(60)
    assert ({row["state"] for row in tree.rows()}, tree.pi.living) == ({"stopped"}, [])


async def test_a_session_has_not_finished_while_its_children_work_in_the_background(tree):
    tree.pi.on("lead", delegate(task="middle", delegate=True, background=True), "Started")
    tree.pi.on("middle", delegate(task="leaf", background=True), "Started too")
    tree.pi.on("leaf", gate := Gate(), "The answer is 42")
    tree.pi.on("is 42", "It found 42")
    tree.pi.on("It found 42", "So: 42")
    lead = await tree.run("lead", delegate=True)
    step = await tree.run("step got {previous}", after=(lead,))
    await tree.clock.advance(10)
    assert "children are at work" in tree.row(step)["summary"]
    gate.open()
    assert (await tree.settled(step))["last_text"] == "Heard: step got So: 42"
    await tree.act("middle", commands.Stop())
    await tree.clock.advance(10)
    assert len(tree.said(lead)) == 2
