"""Lands twenty committed branches with the board and with mergetrain, a local merge queue, side by side."""

import json
import subprocess
from statistics import median

from instruments import now, repository
from support.rig import TOOLS, Rig, eventually, rigged

BRANCHES = 20
CHECK = "sleep 3; ! ls culprit-*"
MERGETRAIN = TOOLS / "mergetrain/bin/mergetrain"


def merge_queues() -> None:
    _side_by_side("all pass", (), rounds=3)
    _side_by_side("two culprits", (5, 13), rounds=1)


def _side_by_side(what: str, culprits: tuple[int, ...], rounds: int) -> None:
    names = [f"{'culprit' if n in culprits else 'work'}-{n}" for n in range(BRANCHES)]
    ahead, cold, theirs = [], [], []
    for _ in range(rounds):
        ahead.append(time_on_the_board(names, forecast=True))
        cold.append(time_on_the_board(names, forecast=False))
        theirs.append(_time_with_mergetrain(names))
    for how, ours in (("forecast ready", ahead), ("no forecast", cold)):
        print(
            f"Twenty branches, {what}, {how}: {median(ours):.2f} s, "
            f"{median(ours) / median(theirs):.2f} of mergetrain ({median(theirs):.2f} s)"
        )


def time_on_the_board(names: list[str], *, forecast: bool) -> float:
    with rigged() as rig:
        repository(rig, 100)
        rig.configure(f"forecast = {json.dumps(forecast)}")
        jobs = (f"echo work > {name} && git add {name} && git commit -qm {name}" for name in names)
        sessions = [rig.run(job, "--shell", "--worktree") for job in jobs]
        rig.cli("wait", *sessions)
        rig.git("config", "agent-board.check", CHECK)
        if forecast:
            eventually(lambda: all(rig.show(each)["forecast"] for each in sessions), "the forecast")
        began = now()
        rig.cli("merge", *sessions, status=None)
        seconds = now() - began
        _require_landed(rig, names, "main")
        return seconds


def _time_with_mergetrain(names: list[str]) -> float:
    """Times `daemon --once` until all is on a bare remote. Enqueuing is not counted."""
    with rigged() as rig:

        def mergetrain(*arguments: object, check: bool = True) -> None:
            command = [MERGETRAIN, *map(str, arguments)]
            subprocess.run(command, env=rig.env, cwd=rig.project, capture_output=True, check=check)

        repository(rig, 100)
        settings = {"version": 2, "project": {"name": "shop"}, "gates": [{"name": "check", "run": CHECK}]}
        rig.commit({".mergetrain.yaml": json.dumps(settings), ".gitignore": ".mergetrain/\n"})
        rig.git("clone", "--bare", rig.project, remote := rig.home / "remote.git")
        rig.git("remote", "add", "origin", remote)
        rig.git("fetch", "origin")
        for name in names:
            rig.git("worktree", "add", folder := rig.home / name)
            rig.commit({name: "work\n"}, cwd=folder)
            mergetrain("enqueue", "--auto", "--task", name, "--branch", name, "--worktree", folder)
        began = now()
        mergetrain("daemon", "--once", check=False)
        seconds = now() - began
        rig.git("fetch", "origin")
        _require_landed(rig, names, "origin/main")
        return seconds


def _require_landed(rig: Rig, names: list[str], branch: str) -> None:
    landed = set(rig.git("ls-tree", "--name-only", branch).split()).intersection(names)
    assert landed == {name for name in names if name.startswith("work")}, landed
