"""A scratch repository, store and Pi folder for the demo, all gone afterwards."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from ..domain.errors import Code, Refusal
from . import script
from .model import serving

_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Demo"), ("EMAIL", "demo@example.invalid"))
}
# With these kept out, the demo can reach no real model and no real store.
_KEPT = (
    "PATH",
    "HOME",
    "LANG",
    "LC_",
    "TERM",
    "COLOR",
    "NO_COLOR",
    "TMUX",
    "TMPDIR",
    "EDITOR",
    "VISUAL",
    "SHELL",
    "AGENT_BOARD_PI",
    "TEST_",
)


def _run(*command: str) -> str:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise Refusal(f"The demo needs {command[0]}. Install it.", Code.NOT_SET_UP) from None
    if done.returncode:
        raise Refusal(done.stderr.strip().removeprefix("agent-board: "))
    return done.stdout


@contextmanager
def staged(command: list[str]) -> Iterator[dict[script.DemoTask, str]]:
    """Starts a session for each of the script's tasks, and yields their ids.

    Until the block ends, this process's environment and directory are the demo's.
    """
    before = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="board-demo-", dir="/tmp") as scratch, serving() as model:
        home, project = Path(scratch).resolve(), Path(scratch).resolve() / "shop"
        project.mkdir()
        for name, text in script.FILES.items():
            (project / name).write_text(text)
        model.install(home / "pi")
        script.direct(model)
        os.environ.clear()
        os.environ.update(
            {name: value for name, value in before.items() if name.startswith(_KEPT)}, **_IDENTITY
        )
        os.environ.update(PI_CODING_AGENT_DIR=str(home / "pi"), PI_OFFLINE="1", XDG_RUNTIME_DIR=str(home))
        os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, AGENT_BOARD_SUMMARY_MODEL="off")
        try:
            with chdir(project):
                for step in (
                    ["init", "--initial-branch=main"],
                    ["add", "."],
                    ["commit", "-m", "Open the shop"],
                    ["config", "agent-board.check", script.CHECK],
                ):
                    _run("git", *step)
                try:
                    # The list has the newest on top.
                    _run(*command, "plan", "new", "--review", "--assume", script.PLAN_GOAL)
                    yield {
                        task: _run(*command, "run", task.prompt, task.isolation).strip()
                        for task in reversed(script.TASKS)
                    }
                finally:
                    _clear_up(command)
        finally:
            os.environ.clear()
            os.environ.update(before)


def _clear_up(command: list[str]) -> None:
    if sessions := [row["id"] for row in json.loads(_run(*command, "list", "--json"))]:
        _run(*command, "stop", *sessions)
    _run(*command, "supervisor", "stop")
