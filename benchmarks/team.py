"""Measures `pr` and `sync` beside the same steps by hand, and what keeping up with a remote costs."""

import subprocess
import time
from statistics import median

from agent_board.demo.model import ModelRequest, Turn, call
from instruments import cpu_seconds, now, report, repository
from support.github import open_github
from support.rig import COMMAND, Rig, rigged
from support.team import Team

ROUNDS = 5
ROWS = 30
_PR_BY_HAND = (
    "git add -A && git commit -qm Work && git fetch -q origin main "
    "&& git merge-tree --write-tree origin/main HEAD && git push -q origin HEAD "
    "&& gh api repos/acme/shop/pulls -f title=Work -f base=main "
    '-f head="$(git branch --show-current)"'
)
_SYNC_BY_HAND = "git fetch -q origin && git merge -q --no-edit origin/main"


def team() -> None:
    for files in (100, 20_000):
        with rigged() as rig:
            repository(rig, files)
            with open_github(remote := Team(rig.home, rig.project, rig.env), rig.home, rig.env):
                rig.git("config", "agent-board.deliver", "pr")
                rig.model.unscripted = _writes_a_file
                _beside_by_hand(rig, remote, files)
                if files == 100:
                    _keeping_up(rig, remote)


def _writes_a_file(request: ModelRequest) -> Turn:
    has_written = request.body["messages"][-1]["role"] == "tool"
    return Turn("Done.") if has_written else call("write", path=request.user_texts[0], content="work\n")


def _beside_by_hand(rig: Rig, remote: Team, files: int) -> None:
    times: dict[str, list[float]] = {}

    def timed(what: str, command: str, folder: object) -> None:
        began = now()
        subprocess.run(["sh", "-c", command], cwd=str(folder), env=rig.env, check=True, capture_output=True)
        times.setdefault(what, []).append(now() - began)

    for number in range(ROUNDS + 1):
        session, folder = rig.finish(f"ours{number}")["id"], rig.home / f"theirs{number}"
        rig.git("worktree", "add", "-b", folder.name, folder, "origin/main")
        (folder / folder.name).write_text("work\n")
        remote.push({f"before{number}": "x\n"})
        timed("pr", f"{COMMAND} pr {session}", rig.project)
        timed("pr by hand", _PR_BY_HAND, folder)
        remote.push({f"after{number}": "x\n"})
        timed("sync", f"{COMMAND} sync {session}", rig.project)
        timed("sync by hand", _SYNC_BY_HAND, folder)
    for what, seconds in times.items():
        report(f"{what}, {files} files", median(seconds[1:]))


def _keeping_up(rig: Rig, remote: Team) -> None:
    for number in range(ROWS - len(rig.rows())):
        rig.cli("pr", session := rig.finish(f"more{number}")["id"])
    supervisor = rig.address.pid()
    for what, has_moved in (("nothing new", False), ("main has moved", True)):
        time.sleep(10)
        if has_moved:
            remote.push({"moved": "x\n"})
        before, began = cpu_seconds(supervisor), now()
        rig.cli("ci", session)
        report(f"A round for {ROWS} pull requests, {what}", now() - began)
        time.sleep(10)
        report("  the supervisor's CPU for it", cpu_seconds(supervisor) - before)
