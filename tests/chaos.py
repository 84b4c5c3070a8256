"""Kills workers and the supervisor at random while numbered replies stream in.

By hand: .tools/venv/bin/python tests/chaos.py KILLS [SEED]
"""

import os
import random
import signal
import sys
import threading
import time
from collections import Counter
from contextlib import suppress

import psutil
from agent_board.demo.model import Turn
from support.rig import bash, eventually, rigged

SESSIONS = 3


def workers(rig):
    """Live Pi processes by session. Pi renames itself, so they are told by their executable."""
    found = []
    for process in rig.processes():
        with suppress(psutil.Error):
            session = process.environ().get("AGENT_BOARD_SESSION")
            # A child looks like its parent between fork and exec.
            if session and process.exe().endswith("/node") and not process.parent().exe().endswith("/node"):
                found.append((session, process))
    return found


def storm(rig, kills, seed):
    chance, script = random.Random(seed), random.Random(seed + 1)
    rig.model.unscripted = lambda _: (
        bash("setsid sleep 300 >/dev/null 2>&1 & sleep 0.1")
        if script.random() < 0.3
        else Turn("a b c d", pace=0.02)
    )
    sessions = [rig.run(f"reply 0 {number}") for number in range(SESSIONS)]
    sent = {session: {"reply": [f"reply 0 {n}"], "follow": []} for n, session in enumerate(sessions)}
    tally, over, faults = Counter(), threading.Event(), []

    def talk():
        choose, number = random.Random(seed + 2), 0
        due = time.monotonic()
        # At most four a second, however quick the verb is, or the replies would pile up beyond their limit.
        while not over.wait(max(due - time.monotonic(), 0)):
            number, due = number + 1, time.monotonic() + 0.25
            session, kind = choose.choice(sessions), choose.choice(["reply", "reply", "follow"])
            text = f"{kind} {number}"
            flags = ["--follow-up"] if kind == "follow" else []
            done = rig.cli("reply", session, text, *flags, status=None)
            if done.returncode == 0:
                sent[session][kind].append(text)
            elif "undelivered" not in done.stderr:
                faults.append(done.stderr)

    def count_writers():
        while not over.wait(0.05):
            # Checked twice, as a scan can see one process die and the next start.
            live = Counter(session for session, process in workers(rig) if process.is_running())
            if (
                live
                and max(live.values()) > 1
                and max(Counter(s for s, _ in workers(rig)).values(), default=0) > 1
            ):
                faults.append(f"two writers: {live}")

    threads = [threading.Thread(target=talk), threading.Thread(target=count_writers)]
    for thread in threads:
        thread.start()
    try:
        while tally.total() < kills:
            time.sleep(chance.uniform(0.1, 2.0))
            kind = chance.choice(["worker", "worker", "supervisor", "both", "sigterm"])
            running = [process.pid for _, process in workers(rig)]
            victims = {"worker": [chance.choice(running)] if running else [], "both": running}.get(kind, [])
            if kind != "worker" and (pid := rig.address.pid()):
                victims = [*victims, pid]
            for pid in victims:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGTERM if kind == "sigterm" else signal.SIGKILL)
            tally[kind] += bool(victims)
    finally:
        over.set()
        for thread in threads:
            thread.join()
    assert faults == []

    for session in sessions:
        # A session may have spent its restarts, which holds its replies and must lose none.
        while (row := rig.settled(session))["pending"] or row["state"] == "failed":
            assert "Gave up" in row["error"] or "kept crashing" in row["error"], row
            rig.cli("resume", session)
        said = rig.said(session)
        for kind, texts in sent[session].items():
            assert [text for text in said if text.startswith(kind)] == texts
        # A second writer would have started a branch.
        entries = rig.entries(session)[1:]
        assert [entry["parentId"] for entry in entries[1:]] == [entry["id"] for entry in entries[:-1]]
    rig.cli("stop", *sessions)
    rig.cli("supervisor", "stop")
    eventually(lambda: not rig.processes(), lambda: f"{rig.processes()} to be gone")
    return dict(tally), sum(len(texts) for kinds in sent.values() for texts in kinds.values())


if __name__ == "__main__":
    with rigged() as rig:
        tally, replies = storm(rig, int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1)
    print(f"kills {tally}; {replies} acknowledged replies, each recorded once and in order; no process left")
