"""Measures the verbs that only look, against the start of a Python that does nothing."""

import subprocess
import sys
from statistics import median

from instruments import fill, now
from support.rig import COMMAND, rigged

ROUNDS = 41


def verbs() -> None:
    commands = {
        "python -c pass": [sys.executable, "-c", "pass"],
        "Importing click and wsproto": [sys.executable, "-c", "import click, wsproto"],
        "show, 1000 rows": [COMMAND, "show", "000001f4"],
        "list, 1000 rows": [COMMAND, "list"],
    }
    with rigged() as rig:
        fill(rig, 1000)
        rig.cli("list")
        seconds: dict[str, list[float]] = {name: [] for name in commands}
        # In turn, so that the machine's noise falls on all alike.
        for _ in range(ROUNDS):
            for name, command in commands.items():
                began = now()
                subprocess.run(command, env=rig.env, cwd=rig.project, stdout=subprocess.DEVNULL, check=True)
                seconds[name].append(now() - began)
    bare = median(seconds["python -c pass"])
    for name, taken in seconds.items():
        print(f"{name}: {median(taken) * 1000:.1f} ms, {median(taken) / bare:.1f} times a bare Python")
