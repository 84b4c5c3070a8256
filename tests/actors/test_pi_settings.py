"""The supervisor follows what the user has set up in Pi."""

import os

import pytest
import trio
from agent_board.actors.workers import login_refresh, start_turns
from agent_board.domain.errors import Refusal
from agent_board.protocol.starting import Prewarm
from pytest import approx
from support.scripted_pi import STALL


@pytest.mark.parametrize("name", ["agent/CLAUDE.md", "agent/AGENTS.override.md", "project/CLAUDE.MD"])
async def test_a_spare_is_not_used_once_the_instructions_have_changed(tree, name):
    request = tree.dispatch("task")
    await tree.ask(Prewarm(request.task))
    await tree.clock.quiet()
    assert len(tree.pi.started) == 1
    (tree.home / name).write_text("Hi")
    await tree.ask(request)
    await tree.settled(request.task.id)
    assert len(tree.pi.started) == 2


async def test_a_pi_keeps_its_turn_to_start_while_it_uses_the_processor(tree, monkeypatch):
    readings = {}

    def busy_for_nine_seconds(pid):
        readings[pid] = min(readings.get(pid, 0) + 3, 9)
        return readings[pid]

    monkeypatch.setattr(start_turns, "cpu_seconds_of", busy_for_nine_seconds)
    tree.configure("max_running = 1000")
    tree.pi.hold("starting")
    turns = tree.parts.workers.starts.value
    for _ in range(turns + 1):
        await tree.run("task")
    assert await tree.clock.seconds_until(lambda: len(tree.pi.started) > turns) == approx(12, abs=0.1)


def test_the_processor_time_of_a_real_process_is_read():
    assert start_turns.cpu_seconds_of(os.getpid()) > 0 == start_turns.cpu_seconds_of(None)


async def test_a_login_lock_is_waited_for_through_a_link_but_not_for_ever(tmp_path):
    trio.lowlevel.current_clock().autojump_threshold = 0
    began = trio.current_time()
    (tmp_path / "auth.json").symlink_to("real.json")
    (lock := tmp_path / "real.json.lock").mkdir()
    await login_refresh.finished(tmp_path)
    assert trio.current_time() - began == approx(login_refresh.LONGEST_REFRESH)
    os.utime(lock, (0, 0))
    assert not login_refresh.is_under_way(tmp_path)


async def test_a_built_in_command_that_cannot_be_carried_out_is_refused(tree):
    async def refusal_of(text):
        with pytest.raises(Refusal) as raised:
            await tree.send(session, text)
        return str(raised.value)

    with pytest.raises(Refusal, match="not a task"):
        await tree.run("/compact")
    tree.pi.on("task", STALL)
    session = await tree.run("task")
    assert f"attach {session}" in await refusal_of(" /tree\n")
    assert f"set {session} --model" in await refusal_of("/model")
    assert "once that run has ended" in await refusal_of("/compact keep the plan")
    await tree.send(session, "/name A better name")
    await tree.send(session, "/new is where it goes", follow_up=True)
    await tree.until(session, name="A better name", unsent=["/new is where it goes"])
