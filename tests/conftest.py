# ruff: noqa: E402
import gc
import os
from contextlib import closing

import pytest

# Before they are imported, so that their assertions show their values too.
pytest.register_assert_rewrite("support")

from hypothesis import HealthCheck, settings
from support.github import open_github
from support.machines import Machines
from support.rig import NEWEST_PI, OLDEST_PI, rigged
from support.slurm_cluster import SlurmCluster
from support.team import Team
from support.terminal import Terminal
from support.thorough import IS_THOROUGH

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "core: also runs on the oldest supported Pi")
    config.addinivalue_line("markers", "no_short_cuts: every verb and every check of Pi starts from nothing")
    config.addinivalue_line("markers", "forecast: ready work is checked ahead, as it is by default")
    config.addinivalue_line("markers", "thorough: a further variation, which runs only with TEST_THOROUGH=1")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("core"):
        metafunc.parametrize("pi_version", [NEWEST_PI, OLDEST_PI])


def pytest_collection_modifyitems(config, items):
    # Those mostly wait for Slurm's timers, so they go first, while the type checker has a use for the core.
    items.sort(key=lambda item: "slurm" not in item.fixturenames)
    if not IS_THOROUGH:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("thorough")])
        items[:] = [item for item in items if not item.get_closest_marker("thorough")]


def pytest_collection_finish():
    # All that has been imported and collected lasts for the whole run, so looking through it is wasted.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture
def pi_version():
    return os.environ.get("TEST_PI_VERSION", NEWEST_PI)


@pytest.fixture
def rig(pi_version, request):
    with rigged(pi_version, quick=not request.node.get_closest_marker("no_short_cuts")) as rig:
        if not request.node.get_closest_marker("forecast"):
            # It would come after three real seconds, and so at another point of the test each time.
            rig.always_configure("forecast = false\n")
        yield rig
        # Shown if the test failed.
        print(rig.log()[-6000:])


@pytest.fixture
def model(rig):
    return rig.model


@pytest.fixture
def repo(rig):
    """The rig's project as a git repository, at an awkward path."""
    rig.project = rig.home / "my rëpo 日本"
    rig.project.mkdir()
    rig.git("init", "-b", "main")
    rig.commit({"app.txt": "".join(f"line {n}\n" for n in range(1, 21)), "src/lib.txt": "lib\n"})
    return rig.project


@pytest.fixture
def machines(rig, repo):
    with closing(Machines(rig)) as machines:
        yield machines


@pytest.fixture
def slurm(rig, repo):
    with closing(SlurmCluster(rig)) as cluster:
        yield cluster


@pytest.fixture
def github(rig, repo):
    """Gives the repository a remote on the stand-in for GitHub, and the user `gh`."""
    with open_github(Team(rig.home, repo, rig.env), rig.home, rig.env) as stand_in:
        yield stand_in


@pytest.fixture
def terminal(rig):
    """Opens a terminal in tmux with a shell in it, and runs a command there."""
    opened = []

    def open_terminal(command="agent-board", **options):
        opened.append(Terminal(rig, f"tmux{len(opened)}", **options))
        opened[-1].run(command)
        return opened[-1]

    yield open_terminal
    for each in opened:
        each.close()
