"""Real projects in worktrees: their set-up, their ports and their virtualenvs."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from support.rig import TOOLS, bash

# uv has this backend built in, so nothing is fetched.
BUILD = '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'
UV_PROJECT = {
    ".gitignore": "__pycache__/\n",
    "pyproject.toml": f"""{BUILD}
        [project]
        name = "calc"
        version = "1"
        dependencies = ["helper"]
        scripts.calc = "calc:main"
        [tool.uv.sources]
        helper.path = "libs/helper"
        helper.editable = true
    """,
    "src/calc/__init__.py": "import helper, sys\ndef main(): print(helper.NAME, 'old', sys.prefix)\n",
    "libs/helper/pyproject.toml": f'{BUILD}[project]\nname = "helper"\nversion = "1"\n',
    "libs/helper/src/helper/__init__.py": "NAME = 'helper'\n",
}
NPM_PROJECT = {
    ".gitignore": "node_modules/\n",
    "package.json": json.dumps({"workspaces": ["packages/*"], "scripts": {"test": "greet | grep new"}}),
    "packages/greet/package.json": json.dumps({"name": "greet", "version": "1.0.0", "bin": "cli.js"}),
    "packages/greet/cli.js": "#!/usr/bin/env node\nconsole.log('old')\n",
}


def shell(rig, command):
    """Runs a command as the user would in their checkout."""
    done = subprocess.run(command, shell=True, cwd=rig.project, env=rig.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(rig, files, command, *programs):
    """Commits a project with its lock file, and leaves its dependencies installed in the checkout."""
    for program in programs:
        (rig.home / "tools").mkdir(exist_ok=True)
        (rig.home / "tools" / program.name).symlink_to(program)
    rig.env["PATH"] = f"{rig.home}/tools:{rig.env['PATH']}"
    rig.commit(files)
    shell(rig, command)
    rig.commit({}, message="Lock")


def start_and_take_the_hint(rig, prompt, check):
    """Returns the row of a session that had no set-up, having then run the command that `run` named."""
    started = rig.cli("run", "--worktree", "--check", check, prompt)
    row = rig.settled(started.stdout.strip())
    shell(rig, re.search(r"git -C .*", started.stderr)[0])
    return row


def landing_worktree(rig):
    (pointer,) = rig.trees.glob("landing-*/.git")
    return pointer.parent


def contents(folder):
    files = (each for each in folder.rglob("*") if each.is_file() and each.suffix != ".pyc")
    return {file: file.stat().st_mtime_ns for file in files}


def test_a_uv_project_is_tested_in_its_worktrees_from_dispatch_to_landing(rig, repo, model):
    rig.env |= {"UV_OFFLINE": "1", "UV_PYTHON_DOWNLOADS": "never"}
    install(rig, UV_PROJECT, "uv sync", TOOLS / "venv/bin/uv", Path(sys.executable).resolve())
    rig.env |= {"VIRTUAL_ENV": f"{repo}/.venv", "PATH": f"{repo}/.venv/bin:{rig.env['PATH']}"}
    users_own = contents(repo / ".venv")

    model.on("break", bash("echo 'raise SystemExit(\"broken\")' > libs/helper/src/helper/__init__.py"))
    model.on("broken", bash("git checkout libs && uv pip install -e ."))
    row = start_and_take_the_hint(rig, "break", "calc")
    assert "broken" in rig.said(row["id"])[1]
    assert "+ calc==1" in rig.said(row["id"], "toolResult")[1]
    assert (row["check"]["status"], row["notes"]) == ("passed", [])
    rig.cli("rm", "--purge", row["id"])
    assert not [path for path in rig.left_in_trees() if row["id"] in path.name]

    rig.git("config", "agent-board.check", "calc | tee -a ~/checks | grep new")
    model.on("renew", bash("sed -i.bak s/old/new/ src/calc/__init__.py; rm src/calc/*.bak"))
    row = rig.finish("renew", "--worktree")
    assert row["check"]["output"] == f"helper new {row['worktree']['path']}/.venv\n"
    assert [each["path"] for each in row["changes"]["paths"]] == ["src/calc/__init__.py"]
    rig.commit({"moved on": ""})
    rig.cli("merge", row["id"])
    assert (rig.home / "checks").read_text().endswith(f"helper new {landing_worktree(rig)}/.venv\n")
    assert shell(rig, "calc") == f"helper new {repo}/.venv\n"
    assert (contents(repo / ".venv"), rig.git("status", "--porcelain")) == (users_own, "")


def test_an_npm_project_is_tested_in_its_worktrees_from_dispatch_to_landing(rig, repo, model):
    node = next(
        each for each in (TOOLS / "node/bin/node", Path(shutil.which("node") or "")) if each.is_file()
    )
    rig.env |= {f"npm_config_{name}": "false" for name in ("audit", "fund", "update_notifier")}
    rig.env["npm_config_offline"] = "true"
    install(rig, NPM_PROJECT, "npm install", node, node.with_name("npm"))
    rig.env["PATH"] = f"{repo}/node_modules/.bin:{rig.env['PATH']}"
    for prompt in ("try", "renew"):
        model.on(prompt, bash("sed -i.bak s/old/new/ packages/greet/cli.js; rm packages/greet/*.bak"))
    row = start_and_take_the_hint(rig, "try", "greet")
    assert row["check"]["output"] == "new\n"
    assert not Path(row["worktree"]["path"], "node_modules").exists()

    rig.git("config", "agent-board.check", "npm test && (cd node_modules/greet && pwd -P) >> ~/checks")
    row = rig.finish("renew", "--worktree")
    assert (row["check"]["status"], row["changes"]["files"]) == ("passed", 1)
    assert (rig.home / "checks").read_text() == f"{row['worktree']['path']}/packages/greet\n"
    rig.commit({"moved on": ""})
    rig.cli("merge", row["id"])
    assert (rig.home / "checks").read_text().endswith(f"{landing_worktree(rig)}/packages/greet\n")
    assert (shell(rig, "greet"), rig.git("status", "--porcelain")) == ("new\n", "")


def test_a_card_in_a_uv_project_is_checked_through_uv_and_names_the_set_up(rig, repo):
    rig.commit({"pyproject.toml": '[dependency-groups]\ntest = ["pytest"]\n', "uv.lock": ""})
    rig.cli("card", "add", "Frame it")
    said = rig.cli("card", "start", "1").stderr
    assert "checked with: uv run --frozen --group=test python -m pytest" in said
    assert "config agent-board.setup 'uv sync --frozen'" in said


def test_two_dev_servers_each_answer_their_own_sessions_check(rig, repo, model):
    serve = f'{sys.executable} -m http.server --bind 127.0.0.1 "$AGENT_BOARD_PORT" >/dev/null 2>&1 &'
    fetch = (
        "import sys, urllib.request as u; print(u.build_opener(u.ProxyHandler({})).open(sys.argv[1]).read())"
    )
    check = (
        f"until {sys.executable} -c '{fetch}' http://127.0.0.1:$AGENT_BOARD_PORT/name 2>/dev/null; do :; done"
    )
    sessions = {}
    for name, place in (("one", "--no-worktree"), ("two", "--worktree")):
        model.on(name, bash(f"printf {name} > name; {serve}"))
        sessions[name] = rig.run(name, place, "--check", check)
    told = {}
    for name, session in sessions.items():
        row = rig.settled(session)
        assert row["check"] == {"status": "passed", "output": f"b'{name}'\n"}
        request = next(each for each in model.requests if each.user_texts == [name])
        told[name] = re.search("<agent_board>(.*)</agent_board>", str(request.body["messages"][0]), re.S)[1]
        assert f"Ports {row['ports']['first']}-{row['ports']['first'] + 9} are yours" in told[name]
    assert "worktree" not in told["one"]
    assert all(each in told["two"] for each in (row["worktree"]["branch"], str(repo), "stash"))
