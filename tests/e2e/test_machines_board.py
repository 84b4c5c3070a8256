"""Programs and the board on the rows of another machine, over real sshd."""

import json
import random
import signal
import subprocess

import psutil
import pytest
from agent_board.domain.errors import Refusal
from agent_board.protocol.sessions import Enter
from support.rig import COMMAND, PATIENCE, eventually
from support.terminal import PROMPT


def is_running(box, seconds):
    """Whether that `sleep` is. Each in these tests has a time of its own."""
    return bool(box.inside(f"grep -lsxzF {seconds} /proc/[0-9]*/cmdline || true"))


def test_exec_runs_there_with_exact_streams_and_a_shells_status(rig, machines):
    box = machines.add()
    row = rig.finish("task", "--on", "box")
    session = row["id"]

    def run(*command, **options):
        words = [COMMAND, "exec", session, "--", *command]
        options = {"input": b"", "capture_output": True, "timeout": PATIENCE} | options
        return subprocess.run(words, env=rig.env | {"SECRET": "ours"}, **options)

    data = random.Random(0).randbytes(3 << 20)
    script = 'echo "$(hostname) $PWD $AGENT_BOARD_SESSION $SECRET$1" >&2; cat; exit 7'
    done = run("sh", "-c", script, "sh", b"\xff", input=data)
    assert (done.returncode, done.stderr) == (7, f"box {row['cwd']} {session} ".encode() + b"\xff\n")
    assert done.stdout == data
    assert run("no-such-program").returncode == 127
    assert run("./app.txt").returncode == 126

    # A reader that leaves is noticed there, and so is a signal behind input that is not being read.
    talker = rig.start("exec", session, "--", "yes")
    assert talker.stdout.readline() == "y\n"
    talker.stdout.close()
    assert talker.wait(PATIENCE) == 128 + signal.SIGPIPE
    with open("/dev/zero") as endless:  # noqa: PTH123
        deaf = rig.start("exec", session, "--", "sleep", "7001", stdin=endless)
    eventually(lambda: is_running(box, 7001))
    assert psutil.Process(deaf.pid).memory_info().rss < 100 << 20
    deaf.terminate()
    assert deaf.wait(PATIENCE) == 128 + signal.SIGTERM

    printed = rig.cli("path", session, "--json")
    assert json.loads(printed.stdout) == {"id": session, "path": row["cwd"], "machine": "box"}
    assert "on box" in printed.stderr
    with pytest.raises(Refusal, match="is on box"):
        rig.ask(Enter(session))

    killed = rig.start("exec", session, "--", "sh", "-c", "trap '' HUP; sleep 7002 & wait")
    cut = rig.start("exec", session, "--", "sleep", "7003")
    eventually(lambda: is_running(box, 7002) and is_running(box, 7003))
    killed.kill()
    eventually(lambda: not is_running(box, 7002))
    machines.cut(box)
    assert "box is away" in cut.communicate(timeout=PATIENCE)[0]
    assert cut.returncode == 255
    eventually(lambda: not is_running(box, 7003))
    assert "box is away, and was last seen at" in rig.cli("show", session).stdout
    assert "[last seen " in rig.cli("list", "on:box").stdout


def test_the_board_starts_visits_and_moves_a_session_on_a_machine(rig, machines, terminal):
    box = machines.start()
    box.script("edit", 'echo "$(hostname) $*" > ~/edited')
    with (box.disk / ".profile").open("a") as profile:
        profile.write("export EDITOR=edit\n")
    rig.cli("machine", "add", "box", "--ssh", "box")
    rig.configure(
        rig.configured()
        + """
        [commands.ask]
        run = 'grep -o machine....box; read -r word < /dev/tty; echo "$word" > ~/told; echo new > app.txt'
        key = "f5"
        terminal = true
        """
    )
    board = terminal()
    board.see("New task")
    board.send("task")
    board.see("Machine      here")
    board.press("Down", "Down", "Right")
    board.see("Machine      box")
    board.press("Up", "Up", "Enter")
    board.escape("New task")
    board.see("In Progress 1", "Heard: task")
    (row,) = rig.rows()

    board.press("Enter")
    board.see("back to the board", "Heard: task")
    board.send("typed there")
    board.see("Heard: typed there")
    rig.settled(row["id"])
    board.press("C-]")
    board.selected("task")

    board.press("C-o")
    board.see("A shell in the directory")
    board.send("echo $(hostname):$PWD:$(stty size); sleep 7004")
    board.see(f"box:{row['cwd']}"[:40], ":30 100")
    eventually(lambda: is_running(box, 7004))
    board.press("C-c")
    board.tmux("resize-window", "-x", 120, "-y", 35)
    board.send("until stty size | grep 120; do sleep 0.05; done")
    board.see("35 120")
    board.send("exit")
    board.selected("task")

    board.press("C-e")
    eventually((box.disk / "edited").exists)
    board.selected("task")
    assert (box.disk / "edited").read_text() == f"box {row['cwd']}\n"
    board.press("F5")
    board.see('machine": "box')
    board.send("hello")
    board.see("Ran ask")
    assert (box.disk / "told").read_text() == "hello\n"

    board.press("D")
    board.see("All changes", "line 1")
    board.press("o")
    eventually(lambda: f"box +1 {row['cwd']}/app.txt" in (box.disk / "edited").read_text())
    board.see("All changes")
    board.press("q")
    board.selected("task")

    board.press("O")
    board.see("this machine")
    board.press("Enter")
    board.see("Moved “task” here.")
    assert rig.show(row["id"])["machine"] is None


def test_a_machine_is_added_and_logged_in_to_from_the_board(rig, machines, terminal):
    machines.start()
    board = terminal()
    board.escape("New task")
    board.press("N")
    board.see("No machines yet")
    board.press("a")
    board.send("box")
    board.see("How to reach box")
    board.press("Enter")
    board.see("Added box.", "Press Enter")
    board.press("Enter")
    board.see("box  connected")
    board.press("l")
    board.match(r"(?m)^~$")
    board.send("!echo $(hostname):$PWD")
    board.see("box:/home/box")
    board.press("C-d")
    board.see("box  connected")
    board.escape("Machines")
    board.press("q")
    board.see(PROMPT)
