"""Spending as real Pi reports it, in the verb and in the board."""

import json

from agent_board.demo.model import Turn
from support.rig import eventually
from support.terminal import PROMPT


def test_usage_has_summaries_and_purged_rows_and_the_budget_holds_the_next_run(rig, model, terminal):
    def costs():
        entries = json.loads(rig.cli("usage", "--by", "model", "--since", "1h", "--json").stdout)
        return {entry["key"]: entry["cost"] for entry in entries}

    model.helper = lambda _: Turn("A line")
    rig.configure("daily_budget = 0.004")
    session = rig.finish("task", env={"AGENT_BOARD_SUMMARY_MODEL": "scripted/mini"})["id"]
    eventually(lambda: "scripted/mini" in costs())
    rig.cli("rm", "--purge", session)
    assert costs()["scripted/large"] == 0.0045
    assert "█" not in rig.cli("usage", "--by", "model").stdout

    held = rig.run("held")
    assert "daily_budget" in rig.cli("wait", held, "--timeout", "0", status=124).stderr
    board = terminal(size=(120, 24))
    board.see(" today", "the daily_budget of $0.004 is spent")
    board.press("q")
    board.see(PROMPT)
    board.run("agent-board usage --by model")
    board.see("█" * 20, "In all")
    rig.configure("daily_budget = 1")
    assert rig.settled(held)["state"] == "idle"
