"""Moves between two supervisors in one process, with a kill or a cut link at each write on either side."""

import itertools
from pathlib import Path

import pytest
import trio
from agent_board.domain.errors import Refusal
from agent_board.domain.session import commands
from agent_board.protocol.machines import Move, RemoveMachine
from agent_board.protocol.reports import Usage
from agent_board.protocol.sessions import Act
from support.linked_tree import LinkedTree
from support.thorough import STRIDE, if_thorough


@pytest.fixture
async def box(tree, nursery, monkeypatch):
    box = LinkedTree(tree, nursery, monkeypatch)
    try:
        await box.start()
        tree.git("init", "-b", "main")
        tree.commit({"app.txt": "app\n"})
        tree.configure('[machines.box]\nssh = "box"\n')
        await tree.clock.until(
            lambda: (machine := tree.parts.machines.links.by_name.get("box")) and machine.link
        )
        yield box
    finally:
        with trio.CancelScope(shield=True):
            await box.close()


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
    [("hub", "kill"), ("machine", "cut"), if_thorough("hub", "cut"), if_thorough("machine", "kill")],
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
