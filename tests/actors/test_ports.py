"""Each open session has ten ports that nothing else has."""

import socket

import pytest
from agent_board.actors.listening_ports import listening_ports
from agent_board.domain import ports
from agent_board.domain.session import commands
from agent_board.domain.worktree import Target, Worktree
from agent_board.protocol.starting import Prewarm


def first_port(tree, session):
    return tree.row(session)["ports"]["first"]


@pytest.fixture
def three_blocks(monkeypatch):
    busy = set(map(ports.block_of, listening_ports()))
    blocks = [first for first in ports.USUAL_BLOCKS if first not in busy][:3]
    monkeypatch.setattr(ports, "USUAL_BLOCKS", blocks)
    monkeypatch.setattr(ports, "_FURTHER_BLOCKS", ())
    return blocks


async def test_set_up_pi_check_and_job_have_their_rows_ports_across_restarts(tree, repo):
    tree.git("config", "agent-board.setup", 'echo "$AGENT_BOARD_PORT" > "$HOME/port"')
    tree.environment.variables["AGENT_BOARD_PORT"] = "1"
    writer = await tree.finish("task", worktree=True, check="echo $AGENT_BOARD_PORT")
    job = await tree.finish("job", shell="echo $AGENT_BOARD_PORT")
    first = writer["ports"]["first"]
    assert writer["ports"] == {"first": first, "count": 10}
    assert (tree.home / "port").read_text() == writer["check"]["output"] == f"{first}\n"
    assert int(job["last_text"]) == job["ports"]["first"] != first
    await tree.kill_and_restart()
    later = await tree.run("later")
    assert first_port(tree, writer["id"]) == first
    assert first_port(tree, later) not in (first, job["ports"]["first"])


async def test_a_reopened_session_has_its_ports_again_unless_another_has_them(tree, three_blocks):
    async def close(session):
        await tree.act(session, commands.Stop())
        await tree.act(session, commands.MarkDone())
        await tree.clock.until(lambda: session not in tree.parts.directory.active, "its actor to end")

    one, two, three = [(await tree.finish(name))["id"] for name in ("one", "two", "three")]
    had = [first_port(tree, each) for each in (one, two, three)]
    assert sorted(had) == three_blocks
    await close(one)
    assert (await tree.send(one, "again"))["ports"]["first"] == had[0]
    await tree.settled(one)
    await close(one)
    assert (await tree.finish("four"))["ports"]["first"] == had[0]
    await close(two)
    assert (await tree.send(one, "again"))["ports"]["first"] == had[1]
    assert (await tree.finish("five", check='test -z "$AGENT_BOARD_PORT"'))["ports"] is None


async def test_ports_that_are_listened_on_or_another_stores_are_skipped(tree, three_blocks):
    (other := tree.home / "agent-board-other").mkdir()
    (other / "ports").write_text(str(three_blocks[0]))
    with socket.create_server(("127.0.0.1", three_blocks[1] + 7)):
        assert (await tree.finish("one"))["ports"]["first"] == three_blocks[2]
        assert (await tree.finish("two"))["ports"] is None
    assert (tree.home / "run/ports").read_text() == str(three_blocks[2])


async def test_a_spare_keeps_its_ports_for_its_task_and_an_abandoned_one_gives_them_up(tree, three_blocks):
    typed = tree.dispatch("typed")
    await tree.ask(Prewarm(typed.task))
    await tree.finish("job", shell="true")
    await tree.clock.until(lambda: tree.pi.living, "the spare")
    (spare,) = tree.pi.living
    await tree.ask(typed)
    row = await tree.settled(typed.task.id)
    assert list(tree.pi.living) == [spare]

    await tree.ask(Prewarm(tree.dispatch("abandoned").task))
    await tree.clock.advance(301)
    rows = [row, await tree.finish("two"), await tree.finish("three")]
    assert sorted(each["ports"]["first"] for each in rows) == three_blocks


async def test_another_worktree_borrows_ports_and_gives_them_back(tree, three_blocks):
    session = tree.parts.directory.find((await tree.finish("one"))["id"])
    elsewhere = Worktree(str(tree.home), "branch", None, str(tree.project), Target("main"))
    async with tree.parts.environments.lent_to(elsewhere, session, "mark") as lent:
        borrowed = int(lent.variables["AGENT_BOARD_PORT"])
        two = (await tree.finish("two"))["ports"]["first"]
        assert sorted([session.work.ports.first, borrowed, two]) == three_blocks
    assert (await tree.finish("three"))["ports"]["first"] == borrowed
