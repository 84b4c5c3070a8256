"""Other machines, over real sshd: adding one, running there, and what crosses."""

import json
from pathlib import Path

from agent_board.demo.model import call
from support.rig import bash


def test_a_task_runs_on_a_machine_and_lands_at_home(rig, repo, model, machines):
    box = machines.add()
    rig.git("config", "agent-board.check", "test -e made.txt")
    model.on("Make it", bash("hostname > made.txt; pwd"), "Made it")
    row = rig.finish("Make it", "--on", "box")
    session = row["id"]
    assert (row["state"], row["machine"], row["project"]) == ("idle", "box", str(repo))
    assert not Path(row["cwd"]).exists()
    assert "+box" in rig.cli("diff", session).stdout
    assert "Made it" in rig.cli("logs", session).stdout
    model.on("More", call("write", path="more.txt", content="more\n"), "Did more")
    rig.cli("reply", session, "More")
    rig.cli("wait", session)
    assert rig.show(session)["last_text"] == "Did more"
    rig.cli("merge", session)
    assert (repo / "made.txt").read_text() == "box\n"
    assert (repo / "more.txt").read_text() == "more\n"
    assert box.rows() == []
    assert json.loads(rig.cli("usage", "--json").stdout)[0]["turns"] == 4
    rig.cli("reply", session, "Again")
    rig.cli("wait", session)
    assert rig.show(session)["machine"] == "box"
    rig.cli("move", session, "--to", "here")
    assert rig.said(session) == ["Make it", "More", "Again"]
