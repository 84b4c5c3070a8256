"""Every async test in this folder runs on a mock clock. The `tree` fixture is a running supervisor."""

import inspect
import shutil
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import trio
from agent_board.actors.repository.watching import forecasts
from agent_board.actors.roster import memory
from support.github import open_github
from support.stepped_clock import SteppedClock, run_on_mock_clock
from support.team import Team
from support.thorough import IS_THOROUGH
from support.tree import Tree


def pytest_configure(config):
    config.addinivalue_line("markers", "crashes: a task is meant to crash, and log its traceback")
    config.addinivalue_line("markers", "fenced: sessions in worktrees are fenced, as they are by default")


def pytest_itemcollected(item):
    if inspect.iscoroutinefunction(item.obj):
        item.add_marker(pytest.mark.trio(run=run_on_mock_clock))


@pytest.fixture
async def clock():
    """A clock alone, for a test of one actor. With a `tree`, use `tree.clock`."""
    return SteppedClock()


@pytest.fixture
def ram(monkeypatch):
    """The memory that every supervisor sees. The real figure would decide which of two machines gets a task."""
    state = SimpleNamespace(total=16 * 1024**3, available=8 * 1024**3)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: state)
    monkeypatch.setattr(memory, "_own_groups", list)
    return state


@pytest.fixture
async def tree(nursery, monkeypatch, caplog, request, ram):
    # Short, as socket paths must be.
    home = Path(tempfile.mkdtemp(prefix="ab-", dir="/tmp")).resolve()
    tree = Tree(home, nursery)
    # A fence makes a test half as slow again. Those with real Pi all have one, and these in a thorough run.
    if not (IS_THOROUGH or request.node.get_closest_marker("fenced")):
        tree.git("config", "--global", "agent-board.fence", "false")
    if not request.node.get_closest_marker("forecast"):
        # Its checks would be counted, and held up, with those that a test is about.
        monkeypatch.setattr(forecasts.Forecasts, "note_repository", lambda *_: None)
    monkeypatch.setattr(time, "time", tree.clock.wall_time)
    # A sweep reads every process, which is slow, and none that is older than the test can be its own.
    all_pids, older = psutil.pids, set(psutil.pids())
    monkeypatch.setattr(psutil, "pids", lambda: [pid for pid in all_pids() if pid not in older])
    try:
        await tree.start()
        yield tree
    finally:
        with trio.CancelScope(shield=True):
            await tree.close()
        shutil.rmtree(home, ignore_errors=True)
    if not request.node.get_closest_marker("crashes"):
        assert not [record.getMessage() for record in caplog.records if record.exc_info], caplog.text


@pytest.fixture
async def repo(tree):
    """The tree's project as a git repository."""
    tree.git("init", "-b", "main")
    tree.commit({"app.txt": "".join(f"line {n}\n" for n in range(1, 21)), "src/lib.txt": "lib\n"})
    return tree.project


@pytest.fixture
async def team(tree, repo):
    """Gives the repository a remote, and has its work delivered by pull request."""
    tree.git("config", "agent-board.deliver", "pr")
    return Team(tree.home, repo, tree.environment.variables)


@pytest.fixture
async def github(tree, team):
    with open_github(team, tree.home, tree.environment.variables) as stand_in:
        yield stand_in
