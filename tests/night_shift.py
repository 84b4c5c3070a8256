"""One night's work from start to landing, on real Pi and git, with only the model scripted.

Confined tasks with a check are started together. They meet a usage limit, and twice every process is killed
and the runtime folder removed, as in a reboot: once during the limit, and once in the middle of their tool
calls. Then all are queued to land. Two of them conflict, and two pass the check apart but not together.
"""

import json
import re
import shutil
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

from agent_board.demo.model import Turn
from support.rig import bash, eventually

# The first of each pair is queued before the second, with other tasks in between.
CONFLICTING = {"greet-formally": "echo Good day > greeting", "greet-briefly": "echo Hi > greeting"}
CLASHING = {
    "rename-total": "sed -i s/total/sum_of/ lib.py uses/first.py",
    "call-total": "printf 'from lib import total\\n' > uses/second.py",
}
CHECK = 'for file in uses/*.py; do PYTHONPATH=. python3 -B "$file" || exit; done'
FILES = {
    "greeting": "Hello\n",
    "lib.py": "def total(numbers):\n    return sum(numbers)\n",
    "uses/first.py": "from lib import total\n",
    "done/README": "Each task adds a line to a file of its own here.\n",
}


class Provider:
    """Answers so many requests, and then refuses all until its limit is lifted."""

    def __init__(self, allowance, wait_for_gate):
        self._allowance, self._wait_for_gate = allowance, wait_for_gate
        self._lock = threading.Lock()
        self.is_lifted = False
        self.refused = 0

    def __call__(self, request):
        with self._lock:
            self._allowance -= 1
            if self._allowance < 0 and not self.is_lifted:
                self.refused += 1
                return Turn("You have reached your usage limit.", status=429, headers=(("Retry-After", "5"),))
        item = re.match(r"Do (\S+)", request.user_texts[0])[1]
        results = [str(each["content"]) for each in request.body["messages"] if each["role"] == "tool"]
        if any(f"finished {item}." in result for result in results):
            return Turn(f"I have done {item}.")
        edit = (CONFLICTING | CLASHING).get(item, "true")
        pause = self._wait_for_gate if self.is_lifted else "true"
        # Nothing guards against doing it twice: a second time would show as a second line.
        return bash(f"{pause}; {edit}; echo done >> done/{item}; echo finished {item}.")


def reboot(rig):
    """Kills every process at one moment, and removes what a reboot would."""
    rig.freeze()
    rig.close()
    for folder in (rig.home / "run").iterdir():
        shutil.rmtree(folder)


def night_shift(rig, count):
    """Returns figures about the night, and raises an AssertionError if any promise was broken."""
    plain = [f"task-{number}" for number in range(count - 4)]
    firsts, seconds = zip(CONFLICTING, CLASHING, strict=True)
    items = [firsts[0], *plain[::2], firsts[1], seconds[0], *plain[1::2], seconds[1]]
    rig.git("init", "-b", "main")
    rig.commit(FILES)
    rig.git("config", "agent-board.check", CHECK)
    gate = rig.home / "gate"
    pause = f"while [ ! -e {gate} ]; do sleep 0.1; done"
    rig.model.unscripted = provider = Provider(allowance=count // 2, wait_for_gate=pause)

    began = time.monotonic()
    ids = rig.cli("run", "--each", "-", "--sandbox", "Do {item}", input="\n".join(items)).stdout.split()
    sessions = dict(zip(items, ids, strict=True))

    def unsettled():
        return [row for row in rig.rows() if row["state"] in ("queued", "working")]

    eventually(lambda: (rows := unsettled()) and all(row["retry_at"] for row in rows), unsettled)
    reboot(rig)
    held = len(unsettled())
    provider.is_lifted = True
    eventually(lambda: rig.processes(lambda process: process.cmdline()[:1] == ["sleep"]), "a tool call")
    reboot(rig)
    gate.touch()
    eventually(lambda: rig.cli("wait", *sessions.values(), "--timeout", 60, status=None).returncode != 124)
    worked = time.monotonic()

    for item, session in sessions.items():
        row = rig.show(session)
        assert (row["state"], row["check"]["status"], row["sandbox"]) == ("idle", "passed", True), row
        assert rig.said(session).count(f"Do {item}") == 1
    assert len(rig.rows("--all")) == count
    merging = time.monotonic()
    outcomes = json.loads(rig.cli("merge", *sessions.values(), "--json", status=1).stdout)
    landed = time.monotonic()

    statuses = {
        item: outcome["row"]["landing"]["status"] for item, outcome in zip(items, outcomes, strict=True)
    }
    assert statuses == dict.fromkeys(items, "landed") | {seconds[0]: "conflict", seconds[1]: "failed"}
    for item, session in sessions.items():
        folder = rig.show(session)["worktree"]["path"] if item in seconds else rig.project
        assert (Path(folder) / "done" / item).read_text() == "done\n", item
        assert (rig.project / "done" / item).exists() == (item not in seconds)
    assert not rig.git("status", "--porcelain")
    tips = _check_every_tip(rig)
    return {
        "tasks": count,
        "held by the limit": held,
        "requests refused": provider.refused,
        **Counter(statuses.values()),
        "tips of the target, all passing": tips,
        "seconds to work": round(worked - began),
        "seconds to land": round(landed - merging, 1),
    }


def _check_every_tip(rig):
    """Runs the check on each commit that the target has been at, in a clone, and returns their number."""
    tips, clone = rig.git("rev-list", "--walk-reflogs", "main").split(), rig.home / "clone"
    rig.git("clone", "--shared", rig.project, clone)
    for tip in tips:
        rig.git("checkout", "--detach", tip, cwd=clone)
        subprocess.run(["sh", "-c", CHECK], cwd=clone, env=rig.env, check=True)
    return len(tips)
