"""Where processes can't be tagged, a noted pid must never lead to a stranger that has it now."""

import subprocess
import time

from agent_board.actors.workers import noted_processes, process_marks


def test_a_noted_pid_counts_only_for_the_process_that_had_it_then():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={}, start_new_session=True) as process:
        noted_processes.note_start("an hour ago", process.pid, time.time() - 3600)
        noted_processes.note_start("now", process.pid)
        found = [[each.pid for each in process_marks.marked(mark)] for mark in ("an hour ago", "now")]
    noted_processes.forget(["an hour ago", "now"])
    assert found == [[], [process.pid]]
