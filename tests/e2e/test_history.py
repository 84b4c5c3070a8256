"""A session's runs and several attempts at a task, with real Pi: on the command line and in the board."""

import json
from pathlib import Path

import pytest
from agent_board.demo.model import Turn
from support.confinement import needs_bubblewrap
from support.rig import COMMAND, bash


@pytest.fixture
def other_model(rig):
    file = rig.agent / "models.json"
    declared = json.loads(file.read_text())
    declared["providers"]["scripted"]["models"].append({"id": "other"})
    file.write_text(json.dumps(declared))


def two_runs(rig, *flags):
    rig.model.on("Write the greeting", bash("echo hello > greeting.txt"), "It greets.")
    rig.model.on(
        "Make it louder", bash("echo HELLO > greeting.txt; git add .; git commit -qm Loud"), "It shouts."
    )
    session = rig.finish("Write the greeting", "--worktree", "--check", "true", *flags)["id"]
    rig.cli("reply", session, "Make it louder")
    rig.until(session, state="idle", last_text="It shouts.")
    return session


@pytest.mark.parametrize("flag", ["--no-sandbox", pytest.param("--sandbox", marks=needs_bubblewrap)])
def test_a_fork_goes_on_from_an_earlier_run(rig, repo, model, flag):
    session = two_runs(rig, flag)
    rig.git("gc", "--prune=now")
    _, first, second = (line.split() for line in rig.cli("history", session).stdout.splitlines())
    assert (first[:7], first[-3:]) == ("1 idle 1 file +1 -0 passed".split(), ["Write", "the", "greeting"])
    assert second[:6] == "2 idle 1 file +1 -1".split()
    assert rig.cli("diff", session, "--run", 2).stdout.endswith("-hello\n+HELLO\n")
    assert "Run 3 of" in rig.refused("fork", session, "--at", 3)

    # From inside, where a confined session can read the patch that the supervisor wrote.
    model.on("Look again", bash(f"cat greeting.txt; {COMMAND} diff {session} --run 1 | tail -1"), "Seen.")
    fork = rig.settled(rig.cli("fork", session, "--at", 1, "Look again").stdout.strip())
    assert (rig.said(fork["id"], "toolResult")[-1], fork["sandbox"]) == (
        "hello\n+hello\n",
        flag == "--sandbox",
    )
    assert "louder" not in json.dumps(model.requests[-1].body["messages"])
    assert Path(rig.show(session)["cwd"], "greeting.txt").read_text() == "HELLO\n"
    rig.cli("rm", session, fork["id"], "--purge", "--force")
    assert rig.git("for-each-ref", "refs/agent-board") == ""


def test_the_board_shows_each_run_and_forks_from_one(rig, repo, terminal):
    two_runs(rig)
    board = terminal(size=(80, 24))
    board.selected("Write the greeting")
    board.press("H")
    board.see("2 runs", "Run 2 of 2", "HELLO")
    board.press("Up")
    board.see("Run 1 of 2", "hello")
    board.gone("HELLO")
    board.press("Enter")
    board.see("Run 1 alone")
    board.escape("Run 1 alone")
    board.press("F", "Enter")
    board.see("as it was after run 1")
    (fork,) = (row for row in rig.rows() if row["name"].endswith("(from run 1)"))
    assert Path(fork["cwd"], "greeting.txt").read_text() == "hello\n"


def test_attempts_are_started_compared_and_picked_in_the_board(rig, repo, model, other_model, terminal):
    write = bash("echo by $AGENT_BOARD_SESSION > answer.txt")
    model.unscripted = lambda request: (
        Turn("Done.") if request.body["messages"][-1]["role"] == "tool" else write
    )
    board = terminal(size=(200, 50))
    board.see("scripted/large")
    board.send("Answer it")
    board.see("Start a session")
    board.press("Down", "Down")
    board.send("large,other")
    board.see("2 attempts: large, other")
    board.press("Enter")
    board.see("Answer it (large)", "Answer it (other)")
    large, other = (rig.settled(f"Answer it ({name})") for name in ("large", "other"))
    assert {request.body["model"] for request in model.requests} == {"large", "other"}
    board.escape("Describe a task")
    board.selected("Answer it (large)")
    board.press("C")
    board.see("2 attempts", f"by {large['id']}")
    board.match(r"Size .*1 file \+1 -0 .*1 file \+1 -0")
    board.press("Right")
    board.see(f"by {other['id']}")
    board.press("P", "Enter")
    board.see("archived 1 rival")
    assert [row["id"] for row in rig.rows()] == [other["id"]]
    assert json.loads(rig.cli("pick", large["id"], "--json").stdout) == {
        "id": large["id"],
        "archived": [other["id"]],
    }


def test_run_with_models_prints_an_id_a_line_or_starts_nothing(rig, repo, other_model):
    assert "no model “nope”" in rig.refused("run", "--models", "large,nope", "task")
    assert "--model." in rig.refused("run", "--models", "large,other", "--model", "large", "task")
    assert rig.rows() == []
    ids = rig.cli("run", "--models", "other, large", "--wait", "task").stdout.splitlines()
    assert [rig.show(each)["model"] for each in ids] == ["scripted/other", "scripted/large"]
