"""Times every verb and view in four settings, and prints the table of docs/reference/performance.md."""

import json
import os
import subprocess
import time
from collections import defaultdict
from contextlib import closing
from statistics import median

from agent_board.demo.model import ModelRequest, Turn
from agent_board.domain.session.commands import Send
from agent_board.protocol.request import new_id
from agent_board.protocol.sessions import Act
from instruments import Screen, fill, now
from support.rig import COMMAND, Rig, bash, rigged

# The files of the repository, the further rows, and the runs that the session has had.
SETTINGS = {
    "Small": (100, 10, 1),
    "10,000 rows": (100, 10_000, 1),
    "500 runs": (100, 10, 500),
    "100,000 files": (100_000, 10, 1),
}
# The keys that open each view, and a text that shows once it is filled.
VIEWS = {
    "peek": (" ", "continues the conversation"),
    "transcript": ("v", "$ echo"),
    "review": ("D", "a line of work"),
    "history": ("H", "fork from here"),
    "merge dialog": ("M", "Merge into main"),
    "menu": (":", "Actions for"),
    "filter": ("/", "s:STATE"),
    "disk use": ("K", " in all"),
    "cards": ("c", "A card"),
    "machines": ("N", "No machines yet"),
    "help": ("?", "A filled icon"),
}


class Stopwatch:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self.seconds: dict[str, list[float]] = defaultdict(list)

    def __call__(self, name: str, *arguments: object, times: int = 1) -> str:
        """Runs the verb that `name` begins with, and returns what it prints."""
        command, options = (
            [COMMAND, *name.split(), *map(str, arguments)],
            {"text": True, "capture_output": True},
        )
        for _ in range(times):
            began = now()
            done = subprocess.run(command, env=self._rig.env, cwd=self._rig.project, check=False, **options)
            self.seconds[f"`{name}`"].append(now() - began)
            assert not done.returncode, (command, done.stdout, done.stderr)
        return done.stdout.strip()


def every_verb() -> None:
    chosen = os.environ.get("SETTINGS", ";".join(SETTINGS)).split(";")
    columns = {name: _measure(*SETTINGS[name]) for name in chosen}
    print(f"| Milliseconds | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for name in next(iter(columns.values())):
        print(f"| {name} | {' | '.join(f'{median(each[name]) * 1000:,.0f}' for each in columns.values())} |")


def _measure(files: int, rows: int, runs: int) -> dict[str, list[float]]:
    with rigged() as rig:
        fill(rig, rows)
        _prepare(rig, files)
        timed = Stopwatch(rig)
        timed("supervisor start")
        session = timed("run --worktree --wait", "The task")
        for _ in range(runs - 1):
            rig.ask(Act(session, Send(new_id(), "More")))
            rig.settled(session)
        _looking(timed, session)
        _steering(rig, timed, session)
        _views(rig, timed.seconds)
        _landing(rig, timed, session)
        _tidying(rig, timed, session)
        return timed.seconds


def _prepare(rig: Rig, files: int) -> None:
    """Makes a repository with a remote, and a model that adds a line to one file in each run."""

    def one_step(request: ModelRequest) -> Turn:
        has_written = request.body["messages"][-1]["role"] == "tool"
        return (
            Turn("Done.") if has_written else bash("echo a line of work >> work.txt; echo more > other.txt")
        )

    rig.model.unscripted = one_step
    rig.configure("forecast = false")
    rig.git("init", "-b", "main")
    rig.git("config", "gc.autoDetach", "false")
    rig.commit(
        {f"d{n // 1000}/e{n // 10}/f{n}.txt": f"file {n}\n" for n in range(files)}, message="Add files"
    )
    rig.git("clone", "--bare", rig.project, remote := rig.home / "remote.git")
    rig.git("remote", "add", "origin", remote)
    rig.git("fetch", "origin")
    rig.git("branch", "--set-upstream-to=origin/main")
    rig.git("config", "agent-board.check", "true")
    # As in a checkout that is in use, whose index is newer than its files.
    time.sleep(1)
    rig.git("status")


def _looking(timed: Stopwatch, session: str) -> None:
    for verb in ("list", "usage", "agents", "machine list"):
        timed(verb, times=3)
    for verb in ("show", "wait", "logs", "history", "path", "diff"):
        timed(verb, session, times=3)
    timed("search", "Done", times=3)
    timed("exec", session, "--", "true", times=3)
    timed("doctor")


def _steering(rig: Rig, timed: Stopwatch, session: str) -> None:
    for _ in range(3):
        began = now()
        timed("reply", session, "More")
        rig.cli("wait", session)
        timed.seconds["…and `wait` for that run"].append(now() - began)
    timed("set", session, "--tag", "timed", times=3)
    timed("rename", session, "Timed", times=3)
    timed("card add", "A card")
    timed("claim", session, "docs")
    timed("release", session)


def _views(rig: Rig, seconds: dict[str, list[float]]) -> None:
    for _ in range(3):
        with closing(Screen(rig, COMMAND)) as board:
            seconds["the board"].append(board.shows("Timed") - board.began)
            board.rest(1)
            for name, (keys, text) in VIEWS.items():
                # The focus coming in tells the board that no word follows the letter.
                seconds[f"its {name}"].append(board.answers(keys + "\x1b[I", text))
                board.type("\x1b")
                board.rest(0.4)


def _landing(rig: Rig, timed: Stopwatch, session: str) -> None:
    timed("comment add", session, "work.txt:1", "Why?", times=3)
    timed("discard", session, "other.txt")
    timed("check", session, times=3)
    timed("commit", session)
    for verb in ("merge", "unmerge"):
        timed(verb, session)
    rig.git("push", "origin", "main")
    for verb in ("sync", "push", "pr"):
        timed(verb, session)


def _tidying(rig: Rig, timed: Stopwatch, session: str) -> None:
    fork = timed("fork", session)
    rig.cli("wait", fork)
    for verb in ("pin", "stop", "done", "rm", "restore"):
        timed(verb, fork)
    timed("rm --purge --force", fork)
    timed("clean")
    (outside := rig.home / "outside.jsonl").write_text(
        json.dumps({"type": "session", "version": 3, "id": "old", "cwd": str(rig.project)}) + "\n"
    )
    timed("adopt", outside)
    (plan := rig.home / "plan.toml").write_text("[tasks.one]\nprompt = 'Work'")
    timed("plan show", timed("plan start", plan), times=3)
