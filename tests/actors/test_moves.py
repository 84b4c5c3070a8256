"""Moves between two supervisors in one process, with a kill or a cut link at each write on either side."""

import itertools
import time
from pathlib import Path

import pytest
from agent_board.domain.errors import Refusal
from agent_board.domain.session import commands
from agent_board.protocol.machines import Move, RemoveMachine
from agent_board.protocol.reports import Usage
from agent_board.protocol.sessions import Act, Purge
from agent_board.protocol.starting import DispatchOnce
from support.linked_tree import linked_trees
from support.thorough import STRIDE, if_thorough


@pytest.fixture
async def box(tree, nursery, monkeypatch):
    tree.git("init", "-b", "main")
    tree.commit({"app.txt": "app\n"})
    async with linked_trees(tree, nursery, monkeypatch, "box") as (box,):
        yield box


def owners(session, *trees):
    return [each for each in trees if each.supervisor and session in each.parts.directory.sessions]


async def asked_again(tree, request):
    """As a person would, until the machine is back."""
    for _ in range(5):
        try:
            return await tree.begin(request).result(within=60)
        except Refusal as refusal:
            last = refusal
    raise last


@pytest.mark.parametrize(
    ("side", "mishap"),
    [
        ("hub", "kill"),
        if_thorough("machine", "cut"),
        if_thorough("hub", "cut"),
        if_thorough("machine", "kill"),
    ],
)
async def test_a_mishap_at_any_write_of_a_move_leaves_one_owner_with_all_the_work(tree, box, side, mishap):
    session, victim = (await tree.finish("task", worktree=True))["id"], tree if side == "hub" else box
    said, struck = ["task"], 0
    for number in itertools.count(0, STRIDE):
        was_struck = False
        for place, owner in (("box", box), ("here", tree)):
            Path(tree.row(session)["cwd"], "work.txt").write_text(text := f"{number} {place}")
            requests = Move(session, place), Act(session, commands.Send(text, text))
            victim.store.block(skip=number, written=True)
            moving = tree.begin(requests[0])
            await tree.clock.until(lambda: victim.store.blocked or moving.done, within=60)  # noqa: B023
            was_struck |= victim.store.blocked
            tree.begin(requests[1])
            await tree.clock.quiet()
            if mishap == "kill":
                await victim.kill_and_restart()
            else:
                box.cut()
                victim.store.release()
                await tree.clock.advance(100)
                box.is_cut = False
            assert len(owners(session, tree, box)) <= 1

            await asked_again(tree, requests[1])
            await asked_again(tree, requests[0])
            await tree.until(session, state="idle", pending=0, within=60)
            said.append(text)
            assert owners(session, tree, box) == [owner]
            assert Path(tree.row(session)["cwd"], "work.txt").read_text() == text
            assert [each for each in tree.said(session) if "[agent-board]" not in each] == said
        struck += was_struck
        if not was_struck:
            break
    assert struck >= 2
    await tree.clock.advance(60)
    assert sum(each["turns"] for each in await tree.ask(Usage())) == tree.row(session)["usage"]["turns"]
    assert (list(box.trees.glob(f"*{session}*")), box.rows()) == ([], [])


async def test_a_move_that_is_refused_leaves_the_session_where_it_was(tree, box):
    session = (await tree.finish("task", worktree=True, machine="box", branch="feature"))["id"]
    tree.git("branch", "feature")
    assert "feature" in str(await tree.refused(Move(session, "here")))
    await tree.send(session, "again")
    await tree.until(session, state="idle", machine="box")
    assert tree.said(session) == ["task", "again"]


async def test_a_session_on_its_way_to_a_machine_that_is_removed_does_not_go_on_by_itself(tree, box):
    box.store.block(written=True)
    starting = tree.begin(request := tree.dispatch("task", machine="box"))
    await tree.clock.until(lambda: box.store.blocked)
    box.cut()
    box.store.release()
    await starting.result(within=60)
    await tree.ask(RemoveMachine("box", force=True))
    await tree.clock.advance(60)
    assert tree.has(request.task.id, state="stopped", machine=None, unsent=["task"])


async def with_ignored_files(tree, files):
    tree.commit({".gitignore": "*.log\n"})
    row = await tree.finish("task", worktree=True)
    for name, text in files.items():
        Path(row["cwd"], name).write_text(text)
    return row["id"], Path(row["cwd"])


async def test_files_that_stayed_behind_are_not_destroyed_unasked(tree, box):
    session, _ = await with_ignored_files(tree, {"results.log": "only copy"})
    await tree.ask(Move(session, "box"))
    assert "results.log" in str(await tree.refused(Purge(session)))
    assert session in str(await tree.refused(RemoveMachine("box")))
    await tree.ask(RemoveMachine("box", force=True))
    await tree.clock.advance(1)
    assert [each.read_text() for each in tree.root.glob("kept/**/*.log")] == ["only copy"]


async def test_both_versions_of_an_ignored_file_survive_and_a_deleted_one_stays_deleted(tree, box):
    session, here = await with_ignored_files(tree, {"both.log": "first", "gone.log": "x"})
    Path((await tree.ask(Move(session, "box")))["cwd"], "both.log").write_text("second")
    await tree.ask(Move(session, "here"))
    (here / "gone.log").unlink()
    for place in ("box", "here"):
        await tree.ask(Move(session, place))
    assert {each.name: each.read_text() for each in here.glob("*.log")} == {"both.log": "second"}
    assert [each.read_text() for each in tree.root.glob("kept/**/*.log")] == ["first"]


async def test_a_worktree_that_is_worked_in_during_its_move_stays(tree, box):
    row = await tree.finish("task", worktree=True)
    box.store.block()
    moving = tree.begin(Move(row["id"], "box"))
    await tree.clock.until(lambda: box.store.blocked)
    # File times are coarser than the clock.
    time.sleep(0.02)  # noqa: ASYNC251
    Path(row["cwd"], "app.txt").write_text("late\n")
    tree.git("stash", cwd=row["cwd"])
    box.store.release()
    assert "its stash changed during the move" in (await moving.result())["notes"][-1]
    assert tree.git("show", "stash:app.txt", cwd=row["cwd"]) == "late"


async def test_the_users_uncommitted_files_do_not_cross_with_a_session_that_had_no_fence(tree, box):
    (tree.project / "draft.txt").write_text("private\n")
    row = await tree.finish("task", worktree=True, fence=False)
    Path(row["cwd"], "work.txt").write_text("work\n")
    await tree.send(row["id"], "again")
    await tree.settled(row["id"])
    await tree.ask(Move(row["id"], "box"))
    (records,) = box.root.glob("records/*/")
    objects = box.git("--git-dir", records, "cat-file", "--batch-all-objects", "--batch-check")
    assert tree.git("hash-object", "draft.txt") not in objects
    assert tree.git("hash-object", "app.txt") in objects


async def test_a_key_starts_one_session_wherever_that_runs(tree, box):
    first = (await tree.finish("first", machine="box"))["id"]
    for key, options in (("on", {"machine": "box"}), ("after", {"after": (first,)})):
        tasks = [tree.dispatch("task", once=key, **each).task for each in (options, {}, options)]
        assert [(await tree.ask(DispatchOnce((each,))))["ids"] for each in tasks] == [[tasks[0].id]] * 3


async def test_work_on_a_machine_that_was_removed_in_mid_move_lands_once_that_is_added_again(tree, box):
    row = await tree.finish("task", machine="box")
    Path(row["cwd"], "work.txt").write_text("work\n")
    assert "has not landed" in str(await tree.refused(RemoveMachine("box")))
    tree.begin(Move(row["id"], "here"))
    await tree.clock.until(lambda: box.parts.machines.departures.by_key)
    box.cut()
    await tree.ask(RemoveMachine("box", force=True))
    box.is_cut = False
    tree.configure('[machines.again]\nssh = "box"\n')
    await tree.clock.until(lambda: row["id"] in tree.parts.feed.rows)
    await tree.act(row["id"], commands.Merge())
    assert (tree.project / "work.txt").read_text() == "work\n"
