"""Kills the supervisor while it carries out plans of thirty tasks, with real Pi and git.

Each plan has a conflict, a pair that fails only together, a reviewer that refuses, and a usage limit.
Run it as `tests/chaos_plans.py KILLS SEED`.
"""

import json
import random
import re
import sys
import time
from collections import Counter

import tomli_w
from agent_board.demo.model import Turn, call
from agent_board.pi.messages import text_of
from support.killer import Killer, after
from support.rig import PATIENCE, bash, rigged

# Each waits for the other to have its worktree, so that neither starts with the other's work.
PAIRS = {"left": "right", "right": "left", "oil": "water", "water": "oil"}
TRAPS = ("filled", "committing", "checking", "merged", "deleting")
# What the model is asked to do. The board's other messages only tell it to carry on.
ORDERS = r"^Do |^Review the work|conflict|it fails the check|which needs fixes|Be careful"
LIMIT = Turn("429 Usage limit reached", status=429, headers=(("Retry-After", "2"),))
LIMIT_SECONDS = 2


class Night:
    """One plan, and the model that does its tasks. The model decides by its conversation alone."""

    def __init__(self, rig, chance, folder, tasks):
        self._rig, self._folder, self._notes = rig, folder, rig.home / folder
        self._notes.mkdir()
        self.graph = {name: [] for name in (*PAIRS, "sloppy")}
        while len(self.graph) < tasks:
            self.graph[f"t{len(self.graph)}"] = chance.sample(list(self.graph), chance.randint(0, 3))
        self._requests, self._limit_ends, self.refused_by_limit = 0, None, 0

    def plan_file(self):
        tasks = {name: {"prompt": f"Do {name}.", "after": after} for name, after in self.graph.items()}
        return tomli_w.dumps({"review": True, "accept": f"[ -e {self._folder}/glue ]", "tasks": tasks})

    def turn_for(self, request):
        self._requests += 1
        if self._requests >= len(self.graph) + 10:
            self._limit_ends = self._limit_ends or time.monotonic() + LIMIT_SECONDS
            if time.monotonic() < self._limit_ends:
                self.refused_by_limit += 1
                return LIMIT
        first, results = request.user_texts[0], []
        for message in request.body["messages"]:
            text = text_of(message["content"] or "")
            if message["role"] == "user" and re.search(ORDERS, text):
                asked, results = text, []
            elif message["role"] == "tool":
                results.append(text)
        if any("is recorded" in each or "step done" in each for each in results):
            return Turn("Done.")
        if first.startswith("Review the work"):
            findings = [{"path": f"{self._folder}/sloppy", "line": 1, "text": "Careless."}] * (
                "+careless" in first
            )
            return call("board_verdict", verdict="needs_fix" if findings else "pass", findings=findings)
        command = self._command(re.match(r"Do (\w+)", first)[1], asked)
        return bash(f"mkdir -p {self._folder} && cd {self._folder} && {command} && echo step done")

    def _command(self, name, asked):
        if "conflict" in asked:
            return "echo both > shared"
        if "it fails the check" in asked:
            return "touch glue"
        if "Be careful" in asked:
            return "echo sloppy > sloppy"
        if not asked.startswith("Do "):
            return "true"
        commands = [
            f"{{ [ -e {each} ] || echo {name} >> {self._notes}/early; }}" for each in self.graph[name]
        ]
        if other := PAIRS.get(name):
            commands.append(
                f"touch {self._notes}/{name} && until [ -e {self._notes}/{other} ]; do sleep 0.05; done"
            )
        commands += [f"echo {name} > shared"] * (name in ("left", "right"))
        return " && ".join([*commands, f"echo {'careless' if name == 'sloppy' else name} > {name}"])

    def audit(self, plan, check):
        rig, row = self._rig, self._rig.show(plan)
        report = json.loads(rig.cli("plan", "show", plan, "--json").stdout)
        assert {task["name"]: task["status"] for task in report["tasks"]} == dict.fromkeys(
            self.graph, "landed"
        )
        assert not (self._notes / "early").exists(), (self._notes / "early").read_text()
        tasks = [each for each in rig.rows() if each["parent"] == plan]
        assert sorted(each["name"] for each in tasks) == sorted(self.graph)
        for task in tasks:
            said = rig.said(task["id"])
            assert sum(text.startswith("Do ") for text in said) == 1, said
        order = [each["task"] for each in report["landings"]]
        assert sorted(order) == sorted(self.graph)
        assert all(order.index(each) < order.index(name) for name in order for each in self.graph[name])
        branch = row["worktree"]["branch"]
        for name in self.graph:
            assert rig.git("show", f"{branch}:{self._folder}/{name}") == name
        assert rig.git("show", f"{branch}:{self._folder}/shared") == "both"
        tips = rig.git("reflog", "--format=%T", branch).split()[:-1]
        assert set(tips) <= set(check.read_text().split())
        assert self.refused_by_limit
        return len(tips), sum(len(task["repaired"]) for task in report["tasks"])


def storm(rig, kills, seed, tasks=30):
    """Carries out plans until so many kills are made. Returns counts of what happened."""
    chance, figures = random.Random(seed), Counter()
    rig.git("init", "-b", "main")
    rig.commit({"README": "A project\n"})
    rig.configure("max_running = 4")
    rig.pi_settings(retry={"enabled": False})
    killer = Killer(rig, chance, kills)
    apart = 'for n in n*/; do [ ! -e "$n"oil ] || [ ! -e "$n"water ] || [ -e "$n"glue ] || exit 1; done'
    rig.git("config", "agent-board.check", f"{apart}; {rig.git('config', 'agent-board.check')}")
    while killer.remaining or not figures:
        night, main = Night(rig, chance, f"n{figures['plans']}", tasks), rig.git("rev-parse", "main")
        rig.model.unscripted = night.turn_for
        plan = rig.cli("plan", "start", "-", input=night.plan_file()).stdout.strip()
        row = _until_settled(rig, plan, killer, chance, figures)
        stuck = [task for task in row["plan"]["tasks"] if task["status"] not in ("landed", "blocked")]
        assert [(task["name"], task["status"]) for task in stuck] == [("sloppy", "failed")], row["error"]
        rig.cli("reply", stuck[0]["session"], "Be careful")
        row = _until_settled(rig, plan, killer, chance, figures)
        assert (row["plan"]["status"], rig.git("rev-parse", "main")) == ("finished", main), row["error"]
        tips, repairs = night.audit(plan, killer.passed_trees)
        rig.cli("merge", plan)
        rig.cli("rm", "--purge", plan)
        assert rig.rows("--all") == [] and rig.git("branch", "--format=%(refname:short)") == "main"
        figures.update({"plans": 1, "tasks": tasks, "tips that passed": tips, "repairs": repairs})
    return figures


def _until_settled(rig, plan, killer, chance, figures):
    row, looked_at, changed_at = rig.show(plan), 0, time.monotonic()

    def is_settled():
        nonlocal row, looked_at, changed_at
        if time.monotonic() > looked_at + 0.2:
            before, row, looked_at = row, rig.show(plan), time.monotonic()
            changed_at = changed_at if row["plan"] == before["plan"] else looked_at
            assert looked_at < changed_at + PATIENCE, [(each["name"], each["summary"]) for each in rig.rows()]
        return row["state"] not in ("queued", "working")

    while killer.remaining and not is_settled():
        # A session that never completes a turn between kills is taken for their cause.
        asked = len(rig.model.requests)
        while len(rig.model.requests) < asked + 4 and not is_settled():
            time.sleep(0.1)
        time.sleep(chance.uniform(0, 2))
        trap = chance.choice(TRAPS)
        triggers, remaining = (
            {trap: killer.trap(trap), "any time": after(chance.uniform(0, 3))},
            killer.remaining,
        )
        for phase, _ in killer.kills(triggers, lambda at=remaining: killer.remaining < at or is_settled()):
            figures["kills"] += 1
            figures[f"kills: {phase}"] += 1
    while not is_settled():
        time.sleep(0.1)
    return row


if __name__ == "__main__":
    with rigged() as rig:
        for what, count in sorted(storm(rig, *map(int, sys.argv[1:])).items()):
            print(f"{what}: {count}")
