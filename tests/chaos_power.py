"""Cuts the power while sessions work, and are merged, unmerged and purged. It needs root, to mount an image.

After each cut, the repository must be sound, each acknowledged line must be somewhere, and a fresh clone of
each tip that the target has had must pass its set-up and its check.

By hand: .tools/venv/bin/python tests/chaos_power.py CUTS [SEED]
"""

import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from agent_board.demo.model import Turn
from agent_board.persistence.store import reading
from support.power import rig_on_disk
from support.rig import bash, eventually

SET_UP = "cat work/* > generated"
CHECK = 'test -s generated && test -z "$(find . -name .git -prune -o -type f -empty -print)"'
WORK = """
for name in work/{0}-committed work/{0}-pending {0}.log; do echo "line {0}" > $name; done
if [ $(({0} % 2)) = 0 ]; then
    rm -f "$(git rev-parse --git-dir)"/*.lock; git add work/{0}-committed; git commit -qm "Work {0}"
fi; echo finished
"""
BUSY = ("queued", "checking")


class Outages:
    def __init__(self, rig, disk, seed, figures):
        self.rig, self.disk, self.chance, self.figures = rig, disk, random.Random(seed), figures
        self.numbers, self.rows, self.tips = iter(range(1, 10**6)), {}, set()
        # The number of each session whose run was seen to end, and those whose merge was acknowledged.
        self.written, self.landed = {}, set()
        rig.git("init", "-b", "main")
        files = {f"ballast/{number}": "ballast\n" for number in range(100)}
        rig.commit(files | {"work/first": "first\n", ".gitignore": "generated\n*.log\n"}, message="First")
        for key, value in {"agent-board.setup": SET_UP, "agent-board.check": CHECK}.items():
            rig.git("config", key, value)
        rig.model.unscripted = _next_turn
        os.sync()

    def round(self):
        """Gives a few verbs, cuts the power during them or just after, and audits what comes back."""
        verbs = self.choose_verbs()
        running = [self.rig.start(*verb) for verb in verbs]
        deadline = time.monotonic() + self.chance.choice([self.chance.uniform(0.3, 3.5), 60])
        while time.monotonic() < deadline and any(each.poll() is None for each in running):
            time.sleep(0.005)
        ended = [(verb, each) for verb, each in zip(verbs, running, strict=True) if each.poll() is not None]
        self.disk.cut(self.rig, commits_journal=self.chance.random() < 0.7)
        self.figures["cuts just after the verbs" if len(ended) == len(verbs) else "cuts during a verb"] += 1
        outputs = {each: each.communicate()[0] for each in running}
        for verb, process in ended:
            assert process.returncode == 0, f"{verb} failed: {outputs[process]}"
            self.figures[f"acknowledged: {verb[0]}"] += 1
            if verb[0] == "merge":
                self.landed.add(verb[1])
        asked = {verb[-1] for verb, _ in ended if verb[0] == "run"}
        eventually(self.is_at_rest, lambda: f"the recovery of {self.rows}")
        assert asked <= {row["name"] for row in self.rows.values()}, "An acknowledged task is gone"
        self.audit()

    def choose_verbs(self):
        idle = [key for key, row in self.rows.items() if row["state"] == "idle" and key in self.written]
        done = [key for key, row in self.rows.items() if row["state"] == "completed"]
        self.chance.shuffle(idle)
        verbs = [["merge", key, *["--squash"] * self.chance.randrange(2)] for key in idle[:2]]
        for key in done:
            self.landed.discard(key)
            if self.chance.random() < 0.2:
                verbs.append(["unmerge", key])
            else:
                verbs.append(["rm", "--purge", key])
                self.written.pop(key, None)
        if len(idle) < 3:
            verbs.append(["run", "--worktree", "--wait", f"Do {next(self.numbers)}"])
        return verbs

    def is_at_rest(self):
        """Reads the rows afresh. It starts a supervisor first, as the store may need recovering."""
        self.rig.cli("supervisor", "start")
        with reading(self.rig.store) as store:
            operations = store.execute("SELECT 1 FROM records WHERE key LIKE 'repository/%'").fetchall()
        self.rows = {row["id"]: row for row in self.rig.rows("--all")}
        is_busy = any(
            row["state"] in ("working", "queued") or (row["landing"] or {}).get("status") in BUSY
            for row in self.rows.values()
        )
        return not (is_busy or operations)

    def audit(self):
        rig = self.rig
        for command in (
            "fsck --strict",
            "fetch . main",
            "gc --quiet --no-prune" if self.chance.random() < 0.2 else "log",
        ):
            rig.git(*command.split())
        assert rig.git("status", "--short") == "", "The checkout is half written"
        for key, row in self.rows.items():
            assert row["state"] in ("idle", "completed"), f"{row['state']}: {row['error']}"
            self.figures["rows whose files a cut had harmed"] += (
                key not in self.written and "power cut" in row["flags"]
            )
            self.written[key] = int(row["name"].split()[1])
        for key, number in self.written.items():
            assert key in self.rows, f"The row of work {number} is gone"
            places = (
                [rig.project]
                if key in self.landed
                else [rig.project, Path(self.rows[key]["worktree"]["path"])]
            )
            for name in (f"work/{number}-committed", f"work/{number}-pending"):
                assert any(_has(place / name, number) for place in places), (
                    f"{name} is lost: {self.rows[key]}"
                )
            kept = [*rig.trees.glob(f"*/{number}.log"), *rig.store.glob(f"kept/**/{number}.log")]
            assert any(_has(file, number) for file in kept), f"{number}.log is lost: {self.rows[key]}"
            self.figures["lines found again"] += 3
        for tip in set(rig.git("rev-list", "--first-parent", "main").split()) - self.tips:
            self.check_fresh_clone(tip)
        # What the audit itself has written, as by `git gc`, is not the board's to keep.
        os.sync()

    def check_fresh_clone(self, tip):
        with tempfile.TemporaryDirectory() as clone:
            self.rig.git("clone", "--no-local", "--no-checkout", ".", clone)
            self.rig.git("checkout", tip, cwd=clone)
            assert subprocess.run(f"{SET_UP} && {CHECK}", shell=True, cwd=clone).returncode == 0, tip
        self.tips.add(tip)
        self.figures["commits of the target checked in a fresh clone"] += 1


def _has(file, number):
    return file.is_file() and file.read_text() == f"line {number}\n"


def _next_turn(request):
    """Does the work, and again if a cut came before its result."""
    last = request.body["messages"][-1]
    if last["role"] == "tool" and "finished" in str(last["content"]):
        return Turn("Done.")
    return bash(WORK.format(re.findall(r"(?m)^Do (\d+)", "\n".join(request.user_texts))[0]))


def outages(cuts, seed, figures):
    with rig_on_disk() as (rig, disk):
        weather = Outages(rig, disk, seed, figures)
        try:
            for _ in range(cuts):
                weather.round()
            assert "Traceback" not in rig.log()
        except AssertionError as error:
            error.add_note(rig.log()[-3000:])
            raise


def main(cuts, seed=1):
    figures, began = Counter(), time.monotonic()
    while (left := cuts - figures["cuts just after the verbs"] - figures["cuts during a verb"]) > 0:
        try:
            outages(left, seed, figures)
        except AssertionError as error:
            figures["faults"] += 1
            print(f"With seed {seed}: {error}", *getattr(error, "__notes__", ()), sep="\n", flush=True)
        seed += 1000
    print(*(f"{count:8} {name}" for name, count in sorted(figures.items())), sep="\n")
    print(f"{figures['faults']} faults, {time.monotonic() - began:.0f} s")
    return 1 if figures["faults"] else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
