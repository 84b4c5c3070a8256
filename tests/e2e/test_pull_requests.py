"""`check`, `commit` and `push`, as someone uses them who goes by pull request."""

import json

from support.rig import bash
from support.work import hook, isolated


def test_work_is_checked_committed_and_pushed(rig, repo):
    rig.git("init", "--bare", origin := rig.home / "origin.git")
    rig.git("remote", "add", "origin", origin)
    rig.git("push", "origin", "main")
    hook(rig, "post-receive", "echo Open a pull request").rename(origin / "hooks/post-receive")
    rig.git("config", "agent-board.check", "cat greeting")
    session, folder = isolated(rig, bash("echo hello > greeting"))
    row, requests = rig.show(session), len(rig.model.requests)
    assert row["check"] == {"status": "passed", "output": "hello\n"}

    rig.git("config", "agent-board.check", "cat greeting; grep -q world greeting")
    failed = rig.cli("check", session, status=1)
    assert failed.stdout == "hello\n" and "exit status 1" in failed.stderr
    assert rig.show(session)["check"]["status"] == "failed"
    (folder / "greeting").write_text("hello world\n")
    assert json.loads(rig.cli("check", session, "--json").stdout)["status"] == "passed"

    branch = row["worktree"]["branch"]
    assert "Committed" in rig.cli("commit", session, "-m", "-", input="Greet the world\n").stdout
    assert "Nothing was pending" in rig.cli("commit", session).stdout
    (folder / "more").write_text("more\n")
    assert "one of these: origin" in rig.refused("push", session, "--remote", "fork")
    assert rig.cli("push", session).stdout.endswith(f"Pushed {branch} to origin.\nOpen a pull request\n")
    subjects = rig.git("log", "--format=%s", "-2", branch, cwd=origin).splitlines()
    assert subjects == [row["name"], "Greet the world"]
    again = json.loads(rig.cli("push", session, "--json").stdout)
    assert (again["committed"], again["pushed"], again["remote"]) == (False, False, "origin")
    assert (rig.show(session)["state"], len(rig.model.requests)) == ("idle", requests)
