"""Pi can't write its session file. A limit on the size of its files stands in for a full disk."""

import json
import resource
import sys
import threading
from pathlib import Path

import psutil
import pytest
from agent_board.demo.model import Turn
from support.rig import NEWEST_PI, OLDEST_PI, alive, eventually
from support.thorough import if_thorough

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux to limit a running process")


def fill_disk(row, room):
    limit = Path(row["session_file"]).stat().st_size + room
    psutil.Process(row["pid"]).rlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))


def assert_whole(rig, session):
    """Asserts that no line of its file is torn, and that each entry follows from the one before."""
    _, *entries = map(json.loads, Path(rig.show(session)["session_file"]).read_bytes().splitlines())
    assert [entry["parentId"] for entry in entries] == [None, *(entry["id"] for entry in entries[:-1])]


@pytest.mark.parametrize(
    ("pi_version", "worker"),
    [
        (NEWEST_PI, "headless"),
        (OLDEST_PI, "hosted"),
        if_thorough(NEWEST_PI, "hosted"),
        if_thorough(OLDEST_PI, "headless"),
    ],
)
def test_a_pi_that_could_not_record_a_step_is_ended_and_resumes_from_the_file(rig, model, worker):
    rig.configure(f'worker = "{worker}"')
    model.on(
        "task", (gate := rig.gate()).turn, Turn("Unrecorded", hold=(hold := threading.Event())), "Finished"
    )
    session = rig.run("task")

    gate.reached()
    fill_disk(first := rig.show(session), room=40)
    gate.open()
    eventually(lambda: not alive(first["pid"]), "the Pi that wrote half a tool result to end")

    fill_disk(second := rig.until(session, last_text="Unrecorded"), room=0)
    hold.set()
    eventually(lambda: not alive(second["pid"]), "the Pi that could not write its answer to end")

    rig.until(session, state="idle", last_text="Finished")
    rig.cli("reply", session, "more")
    rig.until(session, state="idle", last_text="Heard: more")
    assert_whole(rig, session)
    task, *notes, reply = rig.said(session)
    assert (task, ["may or may not have run" in note for note in notes], reply) == (
        "task",
        [True] * 2,
        "more",
    )
    assert model.requests[-1].user_texts == rig.said(session)
    assert rig.said(session, "assistant") == ["", "Finished", "Heard: more"]


def test_a_disk_that_stays_full_fails_the_row_and_keeps_the_prompt(rig):
    (full := rig.home / "full").touch()
    # So little room that the file's first line would be torn, and Pi could never open it again.
    limit = "import os, resource as r; r.prlimit(os.getppid(), r.RLIMIT_FSIZE, (20, r.RLIM_INFINITY))"
    rig.extension(f"""pi.on("input", () => {{
        if (require("fs").existsSync("{full}")) require("child_process").execFileSync("{sys.executable}", ["-c", "{limit}"]);
    }});""")
    row = rig.finish("task")
    assert (row["state"], row["unsent"]) == ("failed", ["task"])
    assert "could not write" in row["error"]
    assert "disk space" in row["error"]

    full.unlink()
    rig.cli("reply", row["id"], "more")
    rig.until(row["id"], state="idle", last_text="Heard: more")
    assert rig.said(row["id"]) == ["task", "more"]
    assert_whole(rig, row["id"])
