"""Moves, replies and merges at random, while either side is killed, the power is cut or the link fails.

Each reply has its session add one line to a file. In the end every accepted reply was given to the model
once and in order, every line has landed once, and no session ever had two owners or two Pis.

By hand: PYTHONPATH=tests .tools/venv/bin/python tests/chaos_machines.py FAULTS [SEED]
"""

import json
import os
import random
import re
import signal
import sys
import threading
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress

import psutil
from agent_board.demo.model import Turn
from support.machines import Machines
from support.rig import bash, eventually, rigged

SESSIONS = 3
FAULTS = ("kill the hub", "kill the machine's supervisor", "cut the power", "cut the link", "freeze the link")
_LINE = re.compile(r"line (\d+) of (\w+)")


def turn_for(request):
    """Adds the lines that it was asked for and has not seen added. After an interruption it may try again."""
    messages = request.body["messages"]
    asked = [found[0] for text in request.user_texts for found in _LINE.finditer(text)]
    results = json.dumps([each["content"] for each in messages if each["role"] == "tool"])
    commands = (
        f"grep -qx '{line}' {line.split()[-1]}.txt || echo '{line}' >> {line.split()[-1]}.txt; sync; echo '<{line}>'"
        for line in asked
        if f"<{line}>" not in results
    )
    return bash(command) if (command := "; ".join(commands)) else Turn("Added")


class Storm:
    def __init__(self, rig, machines, seed):
        self.rig, self.machines, self.chance = rig, machines, random.Random(seed)
        self.box = machines.add()
        self.figures, self.wrong, self.is_over = Counter(), [], threading.Event()
        rig.model.unscripted = turn_for
        self.names = [f"s{number}" for number in range(SESSIONS)]
        self.accepted = {name: [f"line 0 of {name}"] for name in self.names}
        for name in self.names:
            rig.run(f"line 0 of {name}", "--name", name, "--on", "box")

    def reply(self, chance):
        name = chance.choice(self.names)
        text = f"line {len(self.accepted[name])} of {name}"
        done = self.rig.cli("reply", name, text, status=None)
        if done.returncode:
            self.wrong.append(f"{text} was refused: {done.stderr}")
        else:
            self.accepted[name].append(text)
            self.figures["replies"] += 1
        self.is_over.wait(chance.uniform(0.5, 4))

    def move_or_merge(self, chance):
        name = chance.choice(self.names)
        words = chance.choice(
            [("merge", name), *(("move", name, "--to", place) for place in ("here", "box"))]
        )
        done = self.rig.cli(*words, status=None)
        self.figures[f"{words[0]}s {'refused or cut short' if done.returncode else 'done'}"] += 1
        if "Internal error" in done.stderr or "Traceback" in done.stderr:
            self.wrong.append(done.stderr)
        self.is_over.wait(chance.uniform(0, 1))

    def count_writers(self, _chance):
        # Twice, as one look can see a Pi end and the next start.
        first = self._pis()
        if doubled := [key for key, pids in self._pis().items() if len(pids & first[key]) > 1]:
            self.wrong.append(f"two writers for {doubled}")
        self.is_over.wait(0.2)

    def _pis(self):
        """The live Pis of each session, on both machines."""
        found = defaultdict(set)
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.exe().endswith("/node") and not process.parent().exe().endswith("/node"):
                    variables = process.environ()
                    if (
                        variables.get("TEST_MACHINES") == str(self.rig.home)
                        and "AGENT_BOARD_SESSION" in variables
                    ):
                        found[variables["AGENT_BOARD_SESSION"]].add(process.pid)
        return found

    def strike(self, fault):
        box, pause = self.box, self.chance.uniform(0.2, 3)
        if fault == "kill the hub":
            with suppress(ProcessLookupError):
                os.kill(eventually(self.rig.address.pid, "a hub"), signal.SIGKILL)
        elif fault == "kill the machine's supervisor":
            box.kill_supervisor()
        elif fault == "cut the power":
            box.power_off()
            time.sleep(pause)
            box.power_on()
        else:
            box.link("cut" if fault == "cut the link" else "frozen")
            # Some freezes end before they are noticed, and some after.
            time.sleep(14 if fault == "freeze the link" and self.figures[fault] % 3 == 2 else pause)
            box.link("up")
        self.figures.update([fault, "faults"])

    def until_something_is_done(self):
        """A session that never completes a turn between kills is taken for their cause."""
        asked = len(self.rig.model.requests)
        eventually(lambda: len(self.rig.model.requests) > asked + 1 or self.wrong, self.rig.rows)
        time.sleep(self.chance.uniform(0, 3))

    def audit(self):
        rig = self.rig
        self.machines.mend(self.box)
        for name in self.names:
            rig.cli("wait", name)
            rig.cli("move", name, "--to", "here")
            if rig.show(name)["worktree"]["status"] == "ready":
                rig.cli("merge", name)
            assert [text for text in rig.said(name) if "[agent-board]" not in text] == self.accepted[name]
            assert (rig.project / f"{name}.txt").read_text().splitlines() == self.accepted[name]
        eventually(lambda: self.box.rows() == [], "the machine to own nothing")
        assert rig.git("branch", "--format=%(refname:short)") == "main"
        turns = sum(each["turns"] for each in json.loads(rig.cli("usage", "--json").stdout))
        assert (
            sum(rig.show(name)["usage"]["turns"] for name in self.names) <= turns <= len(rig.model.requests)
        )


def storm(rig, machines, faults, seed):
    """Returns counts of what happened."""
    weather = Storm(rig, machines, seed)

    def repeat(step, chance):
        try:
            while not weather.is_over.is_set():
                step(chance)
        except Exception as error:
            weather.wrong.append(repr(error))

    steps = (weather.reply, weather.move_or_merge, weather.count_writers)
    threads = [
        threading.Thread(target=repeat, args=[each, random.Random(seed + n)])
        for n, each in enumerate(steps, 1)
    ]
    for thread in threads:
        thread.start()
    try:
        while weather.figures["faults"] < faults and not weather.wrong:
            for fault in weather.chance.sample(FAULTS, len(FAULTS))[: faults - weather.figures["faults"]]:
                weather.until_something_is_done()
                weather.strike(fault)
    finally:
        weather.is_over.set()
        for thread in threads:
            thread.join()
    assert weather.wrong == []
    weather.audit()
    return weather.figures


if __name__ == "__main__":
    with rigged() as rig:
        rig.git("init", "-b", "main")
        rig.commit({"README": "A project\n"})
        with closing(Machines(rig)) as machines:
            try:
                figures = storm(rig, machines, int(sys.argv[1]), int((*sys.argv, 1)[2]))
            finally:
                print(rig.log()[-6000:])
        for what, count in sorted(figures.items()):
            print(f"{what}: {count}")
