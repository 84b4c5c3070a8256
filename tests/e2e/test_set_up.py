"""Real projects in worktrees: their set-up, their ports and their virtualenvs."""

import re
import sys

import pytest
from support.rig import bash


@pytest.mark.core
def test_two_dev_servers_each_answer_their_own_sessions_check(rig, repo, model):
    serve = f'{sys.executable} -m http.server --bind 127.0.0.1 "$AGENT_BOARD_PORT" >/dev/null 2>&1 &'
    fetch = (
        "import sys, urllib.request as u; print(u.build_opener(u.ProxyHandler({})).open(sys.argv[1]).read())"
    )
    check = (
        f"until {sys.executable} -c '{fetch}' http://127.0.0.1:$AGENT_BOARD_PORT/name 2>/dev/null; do :; done"
    )
    sessions = {}
    for name, place in (("one", "--no-worktree"), ("two", "--worktree")):
        model.on(name, bash(f"printf {name} > name; {serve}"))
        sessions[name] = rig.run(name, place, "--check", check)
    told = {}
    for name, session in sessions.items():
        row = rig.settled(session)
        assert row["check"] == {"status": "passed", "output": f"b'{name}'\n"}
        request = next(each for each in model.requests if each.user_texts == [name])
        told[name] = re.search("<agent_board>(.*)</agent_board>", str(request.body["messages"][0]), re.S)[1]
        assert f"Ports {row['ports']['first']}-{row['ports']['first'] + 9} are yours" in told[name]
    assert "worktree" not in told["one"]
    assert all(each in told["two"] for each in (row["worktree"]["branch"], str(repo), "stash"))
