"""No path in the user's environment leads a worktree's processes to the checkout's code unannounced."""

import json
import shutil
import subprocess
import venv
from pathlib import Path

import pytest
from agent_board.workspace.redirection.variables import for_set_up, redirect
from support.scratch_repository import VARIABLES, Repository

# As setuptools writes one for a project without a src folder.
FINDER = """
import sys
from importlib.util import spec_from_file_location
MAPPING = {{'calc': {path!r}}}
class Finder:
    def find_spec(name, *_):
        return spec_from_file_location(name, MAPPING[name] + '/__init__.py') if name in MAPPING else None
def install():
    sys.meta_path.append(Finder)
"""


class Project:
    """A checkout and a worktree of it. All code in each prints which it is."""

    def __init__(self, home):
        self.home = home
        self.repository = Repository.create(home / "my café's", self._code("checkout"))
        self.checkout, self.tree = self.repository.root, self.add_worktree("project-1")
        self.variables = VARIABLES | {"HOME": str(home)}

    @staticmethod
    def _code(place):
        return {
            "pyproject.toml": "",
            "src/calc/__init__.py": f"print({place!r})",
            "bin/report": f"#!/bin/sh\necho {place}",
            "packages/cli/index.js": f"#!/bin/sh\necho {place}",
        }

    def add_worktree(self, name):
        self.repository.run("worktree", "add", "--detach", tree := self.home / "trees" / name)
        Repository(tree).write(self._code(name))
        return tree

    def virtualenv(self, folder, install=None):
        """Makes one with a tool, a console script and the checkout's project, and returns site-packages."""
        venv.create(folder, symlinks=True)
        site = next(folder.glob("lib/*/site-packages"))
        (site / "tool.py").write_text("print('tool')")
        script = f"#!/bin/sh\n'''exec' \"{folder}/bin/python\" \"$0\" \"$@\"\n' '''\nimport calc"
        Repository(folder).write({"bin/calc": script, "bin/native": "#!/bin/sh\necho native"})
        if install == "finder":
            (site / "__editable___calc_finder.py").write_text(FINDER.format(path=f"{self.checkout}/src/calc"))
            (site / "calc.pth").write_text(
                "import __editable___calc_finder; __editable___calc_finder.install()"
            )
        elif install:
            (site / "calc.pth").write_text(f"{self.checkout / install}\r\n")
        return site

    def activate(self, folder):
        self.put_on_path(folder / "bin")
        self.variables["VIRTUAL_ENV"] = str(folder)

    def put_on_path(self, folder):
        self.variables["PATH"] = f"{folder}:{self.variables['PATH']}"

    def redirect(self, tree=None):
        git = self.repository.git.at(tree or self.tree)
        return redirect(git, self.variables, [str(self.checkout)], self.home / "trees/project-?")

    def run(self, command, tree=None):
        options = {"env": self.redirect(tree).variables, "cwd": "/", "capture_output": True, "text": True}
        return subprocess.run(["/bin/sh", "-c", command], **options).stdout.split()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path.resolve())


@pytest.mark.parametrize("install", ["src", "finder"])
@pytest.mark.parametrize("inside", [True, False])
def test_a_virtualenv_keeps_its_tools_and_imports_the_worktrees_code(project, inside, install):
    folder = (project.checkout if inside else project.home) / "env"
    project.virtualenv(folder, install)
    project.activate(folder)
    ways = "python -c 'import calc'; python3 -I -c 'import calc'; calc"
    assert project.run(f"{ways}; python -m tool; native") == [*["project-1"] * 3, "tool", "native"]
    assert project.redirect().left_behind == ()
    shutil.rmtree(project.tree / "src")
    assert project.run(ways) == []


def test_the_worktrees_own_virtualenv_is_used_unless_it_is_the_checkouts_in_disguise(project):
    project.virtualenv(project.checkout / ".venv", "src")
    project.activate(project.checkout / ".venv")
    assert "VIRTUAL_ENV" not in for_set_up(project.redirect().variables, str(project.tree))
    (own := project.tree / ".venv").symlink_to(project.checkout / ".venv")
    assert (project.run("calc"), project.redirect().left_behind) == (["project-1"], (str(own),))
    own.unlink()
    project.virtualenv(own)
    assert project.run('echo "$VIRTUAL_ENV"; command -v python') == [str(own), f"{own}/bin/python"]


def test_a_session_started_by_another_depends_on_nothing_of_that_ones(project):
    project.virtualenv(project.checkout / ".venv", "src")
    project.activate(project.checkout / ".venv")
    project.put_on_path(project.checkout / "bin")
    project.variables = project.redirect().variables
    second = project.add_worktree("project-2")
    assert project.run("calc; report; python -m tool", second) == ["project-2", "project-2", "tool"]
    assert "project-1" not in str(project.redirect(second).variables)


def test_an_environment_with_no_path_into_the_checkout_is_left_as_it_is(project):
    (project.tree / "pyproject.toml").unlink()
    project.virtualenv(project.home / "tools")
    project.activate(project.home / "tools")
    project.variables |= {"PYTHONPATH": ":relative/:/x//y", "NODE_PATH": "", "DB": f"{project.checkout}/db"}
    project.put_on_path("")
    assert project.redirect().variables.items() >= project.variables.items()
    assert [each.name for each in project.tree.parent.iterdir()] == ["project-1"]


def test_search_paths_and_project_variables_lead_to_the_worktree(project):
    checkout, tree = project.checkout, project.tree
    (alias := project.home / "alias").symlink_to(checkout)
    project.put_on_path(alias / "bin")
    project.variables |= {
        "PYTHONPATH": f"/elsewhere:{checkout}/src/",
        "PROJECT_ROOT": str(checkout),
        "UV_PROJECT_ENVIRONMENT": str(project.home / "shared"),
    }
    assert project.run("report; python3 -c 'import calc'") == ["project-1"] * 2
    variables = project.redirect().variables
    assert (variables["PROJECT_ROOT"], variables["UV_PROJECT_ENVIRONMENT"]) == (str(tree), ".venv")
    (tree / "bin/report").unlink()
    assert project.run("report") == []


def test_node_tools_stay_while_a_workspaces_own_packages_come_from_the_worktree(project):
    project.repository.write(
        {
            "node_modules/lint/run": "#!/bin/sh\necho lint",
            "node_modules/.bin/lint": "-> ../lint/run",
            "node_modules/@my/cli": "-> ../../packages/cli",
            "node_modules/.bin/cli": "-> ../@my/cli/index.js",
        }
    )
    project.put_on_path(project.checkout / "node_modules/.bin")
    project.variables["NODE_PATH"] = str(project.checkout / "node_modules")
    assert project.run("lint; cli") == ["lint", "project-1"]
    found = project.redirect()
    links, dependencies = map(Path, found.variables["NODE_PATH"].split(":"))
    assert (links / "@my/cli").resolve() == project.tree / "packages/cli"
    assert (dependencies, found.left_behind) == (project.checkout / "node_modules", ())
    Repository(project.tree).write({"node_modules/.bin/lint": "#!/bin/sh\necho own"})
    assert project.run("lint") == ["own"]


def test_a_tool_or_a_user_site_that_is_installed_from_the_checkout_runs_the_worktrees_code(project):
    project.virtualenv(tool := project.home / "pipx/calc", "src")
    Repository(project.home).write({".local/bin/calc": f"-> {tool}/bin/calc"})
    project.put_on_path(project.home / ".local/bin")
    assert project.run("calc") == ["project-1"]
    Repository(project.home).write(
        {".local/lib/python3.99/site-packages/calc.pth": f"{project.checkout}/src"}
    )
    assert project.redirect().variables["PYTHONPATH"] == f"{project.tree}/src"


def test_what_a_worktree_does_not_have_is_named(project):
    checkout = project.checkout
    project.repository.write({"build/links/calc.py": "", "target/debug/app": "#!/bin/sh\necho built"})
    site = project.virtualenv(project.home / "env", "build/links")
    origin = json.dumps({"url": checkout.as_uri(), "dir_info": {}})
    Repository(site).write(
        {"copy-1.dist-info/direct_url.json": origin, "odd-1.dist-info/direct_url.json": "[]"}
    )
    project.activate(project.home / "env")
    project.put_on_path(checkout / "target/debug")
    expected = {checkout / "build/links", checkout / "target/debug", site / "copy-1.dist-info"}
    assert set(map(Path, project.redirect().left_behind)) == expected
    assert project.run("app") == ["built"]
