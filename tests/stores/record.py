"""Records a store as this version writes it, for test_contract.py. Run it once for each release:

PYTHONPATH=tests .tools/venv/bin/python tests/stores/record.py
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from agent_board import __version__
from agent_board.demo.model import Turn, call
from support.images import png
from support.rig import bash, rigged

with rigged() as rig:
    # A forecast holds only for as long as its repository is there.
    rig.configure("forecast = false")
    (rig.home / "shot.png").write_bytes(png())
    rig.git("init", "-b", "main")
    rig.commit({"file": "text\n"})
    rig.model.on("edits", bash("echo more >> file"), "Edited")
    rig.model.on("asks", call("board_ask", question="Which?", options=["a", "b"]))
    rig.model.on("fails", Turn("no", status=400))
    rig.model.on("parent", call("board_delegate", task="child"), "Delegated")
    rig.model.on("lands", bash("echo new > landed"), "Wrote it")
    rig.cli("merge", rig.finish("lands", "--worktree", "--check", "true")["id"])
    rig.cli("run", "--each", "-", "--read-only", "--wait", "Read {item}", input="an item\n")
    rig.cli("rm", "--purge", rig.finish("purged", "--read-only")["id"])
    rig.finish("edits #12", "--worktree", "--check", "true", "--tag", "one")
    for prompt, *flags in (
        ["asks"],
        ["fails"],
        ["parent", "--delegate"],
        ["finished", "--team"],
        ["deleted"],
    ):
        rig.finish(prompt, "--read-only", *flags)
    plan = rig.cli(
        "plan", "start", "--wait", "-", input="goal = 'A plan'\n[tasks.one]\nprompt = 'Talk'"
    ).stdout.strip()
    rig.cli("done", plan)
    rig.finish("echo out", "--shell")
    rig.run(
        "A prompt that was never delivered: é 日本",
        "--name",
        "unsent",
        "--read-only",
        *("--image", rig.home / "shot.png"),
        env=rig.fake_pi("sleep 60"),
    )
    rig.run("then {previous}", "--after", "fails")
    for verb in (
        "stop unsent",
        "pin asks",
        "rm deleted",
        "card add Card",
        "claim finished docs",
        "mail send finished Welcome",
    ):
        rig.cli(*verb.split())
    rig.cli("comment", "add", "edits #12", "file:2", "Why more?")
    rig.cli("supervisor", "stop")
    expected = {"rows": rig.rows("--all"), "card": json.loads(rig.cli("card", "show", 1, "--json").stdout)}
    expected["printed"] = [
        [verb, json.loads(rig.cli(*verb, "--json").stdout)]
        for verb in (["usage", "--by", "model"], ["history", "lands"])
    ]
    for run in expected["printed"][1][1]:
        # Its name has a digest of the project's path.
        del run["git_dir"]
    rig.cli("supervisor", "stop")
    with closing(sqlite3.connect(rig.store / "board.db")) as db:
        dump = "\n".join(
            (*db.iterdump(), f"PRAGMA user_version = {db.execute('PRAGMA user_version').fetchone()[0]};")
        )
    for suffix, text in ((".sql", dump), (".json", json.dumps(expected, indent=1))):
        Path(__file__).with_name(__version__ + suffix).write_text(text.replace(str(rig.home), "/HOME") + "\n")
