"""Leaving the machine alone, and coming back to the board."""

import os
import signal
import time

from agent_board.protocol.board_state import Remember
from support.rig import alive, eventually
from support.terminal import PROMPT
from support.work import isolated_job


def test_a_board_that_is_opened_after_hours_says_what_happened(rig, repo, model, terminal):
    model.on("asks", "Which one should I use?")
    rig.finish("asks", "--read-only")
    rig.cli("merge", isolated_job(rig, "touch new")[0])
    rig.ask(Remember("last seen", time.time() - 9.5 * 3600))
    board = terminal(size=(80, 24))
    board.see("While you were away, for 9 h 3", " spent", "1 asking · 1 landed")
    board.press("q")
    board.see(PROMPT)
    board.run("agent-board")
    assert "away" not in board.see("scripted/large")


def test_the_machine_is_kept_awake_only_while_there_is_work_even_after_a_kill(rig):
    log = rig.home / "inhibitors"
    rig.script("systemd-inhibit", f'echo "$$ $1" >> {log}; exec "$4"')
    rig.env["PATH"] = f"{rig.home}/bin:{rig.env['PATH']}"

    def nth_holder(count):
        lines = eventually(lambda: log.exists() and log.read_text().splitlines()[count - 1 :])
        pid, what = lines[0].split()
        assert what == "--what=idle" and alive(int(pid))
        return int(pid)

    gate = rig.gate()
    session = rig.run(gate.command, "--shell")
    holder = nth_holder(1)
    rig.cli("stop", session)
    eventually(lambda: not alive(holder))

    rig.cli("resume", session)
    holder = nth_holder(2)
    os.kill(rig.address.pid(), signal.SIGKILL)
    eventually(lambda: not alive(holder))

    rig.configure("keep_awake = false")
    gate.open()
    rig.finish("true", "--shell")
    assert len(log.read_text().splitlines()) == 2
