"""Odd bytes reach the store and come back, and a store that can't be used says so in one line."""

import ctypes
import json
import os
import subprocess

from agent_board.domain.session import commands
from agent_board.domain.task import Task
from agent_board.domain.team.vocabulary import TeamRequest
from agent_board.protocol.board_state import Recall, Remember
from agent_board.protocol.sessions import Act
from agent_board.protocol.starting import Dispatch
from agent_board.protocol.teams import Teamwork

# A byte that is not UTF-8, as Python reads it, and half of an emoji, as JavaScript can send it.
ODD = "caf\udce9 \ud83d"


def without_privileges():
    """Makes the next program heed file modes even as root. For anyone else the call fails, harmlessly."""
    drop_from_bounding_set, override_modes = 24, 1
    if prctl := getattr(ctypes.CDLL(None), "prctl", None):
        prctl(drop_from_bounding_set, override_modes, 0, 0, 0)


def test_text_that_is_not_unicode_is_kept_across_a_restart(rig):
    rig.project = rig.home / os.fsdecode(b"caf\xe9")
    rig.project.mkdir()
    here = str(rig.project)
    assert rig.cli("card", "add", "Paint it").stdout == "1\n"
    rig.ask(Remember(ODD, ODD))
    job = rig.settled(rig.run("true", "--shell"))
    assert (job["state"], job["cwd"]) == ("completed", here)
    assert "not UTF-8" in rig.finish("task")["error"]
    session = rig.ask(Dispatch(Task("0000abcd", ODD, str(rig.home), ODD, (ODD,))))["id"]
    assert rig.settled(session)["state"] == "idle"
    rig.ask(Act(session, commands.Send(ODD, ODD)))
    rig.until(session, pending=0, state="idle")
    rig.ask(Teamwork(str(rig.home), TeamRequest("mail", member=session, text=ODD, key=ODD)))

    rig.cli("supervisor", "stop")
    assert [card["title"] for card in json.loads(rig.cli("card", "list", "--json").stdout)] == ["Paint it"]
    assert rig.show(job["id"])["cwd"] == here
    assert rig.ask(Recall()) == {ODD: ODD}
    assert [
        mail["text"] for mail in rig.ask(Teamwork(str(rig.home), TeamRequest("inbox", member=session)))
    ] == [ODD]
    assert rig.ask(Act(session, commands.Send(ODD, ODD)))["pending"] == 0
    assert len(rig.said(session)) == 2
    for verb in (["list"], ["show", session], ["logs", session], ["search", "caf"]):
        assert "caf" in rig.cli(*verb).stdout


def test_a_damaged_store_is_one_line_from_the_verbs_and_the_board(rig, terminal):
    (rig.store / "board.db").write_text("not a database\n" * 100)
    for verb in (["list"], ["run", "task"], ["supervisor", "start"], ["--no-ui"]):
        assert "board.db is damaged" in rig.refused(*verb)
    assert "board.db is damaged" in rig.cli("doctor", status=1).stdout
    board = terminal(size=(300, 30))
    board.see("board.db is damaged")
    assert "Traceback" not in board.screen()


def test_a_read_only_store_is_refused_until_the_remedy_is_followed(rig):
    rig.cli("card", "add", "Paint it")
    rig.cli("supervisor", "stop")
    (rig.store / "board.db").chmod(0o400)
    options = {"preexec_fn": without_privileges, "stdin": subprocess.DEVNULL}
    assert "board.db is read-only" in rig.refused("list", **options)
    assert "board.db is read-only" in rig.cli("doctor", status=1, **options).stdout
    (rig.store / "board.db").chmod(0o600)
    assert rig.cli("card", "add", "Frame it", **options).stdout == "2\n"


def test_an_emptied_database_does_not_pass_for_a_new_store(rig, repo):
    rig.finish("echo work > file", "--shell", "--worktree")
    rig.cli("supervisor", "stop")
    (rig.store / "board.db").write_bytes(b"")
    assert "board.db may have been lost" in rig.cli("list").stderr
