"""Each refusal is one line with its cause and its remedy."""

import sqlite3
import subprocess
import sys
from contextlib import closing

from support.rig import TOOLS


def test_bad_requests_are_refused_and_leave_no_row(rig):
    assert "is not a directory" in rig.refused("run", "task", "--cwd", "missing")
    assert all(
        "not a directory" in rig.refused("run", "task", "--cwd", cwd) for cwd in ("~nobody2/x", "x" * 300)
    )
    assert "empty" in rig.refused("run", " ")
    assert "4 MiB" in rig.refused("run", "-", input="x" * (4 * 1024 * 1024 + 1))
    assert "UTF-8" in rig.refused("run", "-", input="é", encoding="latin-1")
    assert "200 characters" in rig.refused("run", "task", "--name", "n" * 201)
    assert "not a model" in rig.refused("run", "task", "--model=--print")
    assert "rules out bash" in rig.refused("run", "task", "--read-only", "--tools", "read,bash")
    assert "No session matches" in rig.refused("show", "nothing")
    assert "Unknown state" in rig.refused("list", "s:sleepy")
    rig.cli("run", status=2)
    assert rig.rows("--all") == []


def test_an_ambiguous_name_lists_the_candidates(rig):
    ids = [rig.run("same") for _ in range(2)]
    message = rig.refused("stop", "same")
    assert "ambiguous" in message
    assert all(each in message for each in ids)


def test_a_pi_that_cannot_work_is_refused_with_the_remedy(rig):
    assert "npm install" in rig.refused("run", "task", env={"AGENT_BOARD_PI": "no-such-pi"})
    old = {"AGENT_BOARD_PI": rig.script("old-pi", "echo 0.9.0")}
    assert "Pi 0.9.0 is too old" in rig.refused("run", "task", env=old)
    rig.script("node", 'if [ "$1" = --version ]; then echo v20.1.0; else exit 1; fi')
    old_node = {"PATH": f"{rig.home}/bin:{TOOLS}/pi-1.11.0/node_modules/.bin:/usr/bin:/bin"}
    assert "Node 20.1.0 is too old" in rig.refused("run", "task", env=old_node)
    assert "22.19" in rig.cli("doctor", env=old_node, status=1).stdout
    (rig.agent / "models.json").unlink()
    assert "Start `pi` and use /login" in rig.refused("run", "task")
    assert f"Start `{rig.pi}` and" in rig.refused("run", "task", env={"AGENT_BOARD_PI": str(rig.pi)})
    assert "demo" in rig.cli("doctor", status=1).stdout
    assert rig.rows() == []


def test_an_unknown_model_fails_once_and_keeps_the_prompt(rig):
    row = rig.finish("task", "--model", "nonesuch")
    assert (row["state"], row["pending"]) == ("failed", 1)
    assert "nonesuch" in row["error"]
    assert "--list-models" in row["error"]
    assert "restarts" not in row["error"]


def test_a_wrong_setting_is_named_with_its_file(rig):
    rig.configure("max_runing = 3")
    assert f"{rig.store}/config.toml: unknown setting “max_runing”. Did you mean max_running?" in rig.refused(
        "list"
    )
    rig.configure("")
    rig.cli("doctor")
    rig.cli("list")
    rig.configure('max_running = "3"')
    assert "whole number" in rig.refused("run", "task")


def test_a_newer_store_is_refused_untouched(rig):
    with closing(sqlite3.connect(rig.store / "board.db")) as db:
        db.execute("PRAGMA user_version = 999")
    before = (rig.store / "board.db").read_bytes()
    assert "newer agent-board" in rig.refused("list")
    assert (rig.store / "board.db").read_bytes() == before


def test_one_damaged_row_hides_no_other(rig):
    good, bad = rig.run("good"), rig.run("bad")
    rig.cli("supervisor", "stop")
    with closing(sqlite3.connect(rig.store / "board.db")) as db, db:
        db.execute('UPDATE sessions SET snapshot = \'{"outbox": [], "name": 7}\' WHERE id = ?', (bad,))
    assert [row["id"] for row in rig.rows()] == [good]
    assert bad in rig.cli("list").stderr


def test_only_another_protocol_is_refused_and_the_older_side_is_named(rig):
    def client(change):
        imports = "import agent_board, agent_board.protocol.transport.frames as frames"
        command = [sys.executable, "-c", f"{imports}; {change}; import agent_board.__main__", "list"]
        return subprocess.run(command, env=rig.env, capture_output=True, text=True).stderr

    rig.cli("list")
    assert client("frames.__version__ = '99.0.0'") == ""
    assert "is older than the supervisor" in client("frames.PROTOCOL -= 1")
    assert "Run `agent-board supervisor restart`" in client("frames.PROTOCOL += 1")
