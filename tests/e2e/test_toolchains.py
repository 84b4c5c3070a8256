"""Real toolchains in a fenced and in a confined session, from set-up to landing. None needs a network.

`scripts/test` tries each in one of the two. `scripts/toolchains` tries both, fetches the toolchains that are
missing, and also runs these as a user who is not root.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from agent_board.demo.model import call
from support.confinement import needs_bubblewrap
from support.rig import TOOLS, bash
from support.thorough import if_thorough

pytestmark = needs_bubblewrap
FENCED, CONFINED = (), ("--sandbox",)
fenced_first = pytest.mark.parametrize("flags", [FENCED, if_thorough(CONFINED)], ids=["fenced", "confined"])
confined_first = pytest.mark.parametrize("flags", [CONFINED, if_thorough(FENCED)], ids=["confined", "fenced"])
_FOLDERS = [TOOLS / "node/bin", TOOLS / "go/bin", Path(sys.executable).parent]


def use(rig, program, *folders):
    """Puts a program on the rig's PATH, or skips the test."""
    rig.env["PATH"] = os.pathsep.join([*map(str, (*folders, *_FOLDERS)), rig.env["PATH"]])
    if not shutil.which(program, path=rig.env["PATH"]):
        pytest.skip(f"{program} is not installed. scripts/toolchains fetches it")


def by_hand(rig, command):
    done = subprocess.run(command, shell=True, cwd=rig.project, env=rig.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def work_and_land(rig, flags, *turns, set_up=None, check="true", edits=None):
    """Has a session take these turns and write one file, and lands that. Returns its tools' output.

    `edits` names a file that they change among its packages, which is all that the landing may keep.
    """
    for key, command in {"setup": set_up, "check": check}.items():
        rig.git("config", f"agent-board.{key}", command or "")
    rig.model.on("work", *turns, bash("echo work > work.txt"), "Done.")
    row = rig.finish("work", "--worktree", *flags)
    assert (row["state"], row["fenced"]) == ("idle", True), row["error"]
    failed = [each["message"] for each in rig.entries(row["id"]) if each.get("message", {}).get("isError")]
    assert not failed, failed[0]["content"]
    assert row["check"]["status"] == "passed", row["check"]["output"]
    assert [each["path"] for each in row["changes"]["paths"]] == ["work.txt"]
    rig.cli("merge", row["id"])
    assert [each.name for each in rig.store.glob("kept/**/*") if each.is_file()] == ([edits] if edits else [])
    assert (rig.project / "work.txt").exists()
    return "\n".join(rig.said(row["id"], "toolResult"))


def add_node_project(rig):
    package = rig.home / "package"
    package.mkdir()
    (package / "package.json").write_text('{"name": "dep", "version": "1.0.0"}')
    (package / "index.js").write_text("module.exports = 1\n")
    with tarfile.open(rig.project / "dep.tgz", "w:gz") as archive:
        archive.add(package, "package")
    manifest = {"name": "app", "version": "1.0.0", "dependencies": {"dep": "file:dep.tgz"}}
    rig.commit({"package.json": json.dumps(manifest), ".gitignore": "node_modules\n"})
    rig.env["npm_config_update_notifier"] = "false"


@pytest.mark.parametrize(
    ("manager", "flags"),
    [
        ("npm", CONFINED),
        if_thorough("pnpm-10", FENCED),
        ("pnpm-12", CONFINED),
        if_thorough("npm", FENCED),
        if_thorough("pnpm-10", CONFINED),
        if_thorough("pnpm-12", FENCED),
    ],
    ids={FENCED: "fenced", CONFINED: "confined"}.get,
)
def test_a_javascript_project_gets_dependencies_of_its_own(rig, repo, flags, manager):
    program = manager.partition("-")[0]
    use(rig, program, TOOLS / manager / "node_modules/.bin")
    add_node_project(rig)
    by_hand(rig, f"{program} install --offline" + (" --no-audit" if program == "npm" else ""))
    rig.commit({})
    set_up = "npm ci --offline --no-audit" if program == "npm" else "pnpm install --frozen-lockfile --offline"
    where = "pnpm store path" if program == "pnpm" else "npm config get cache"
    output = work_and_land(
        rig, flags, bash(f"echo 'module.exports = 2' > node_modules/dep/index.js; cd src; {where}"),
        set_up=set_up, check="node -e 'require(\"dep\")'", edits="index.js",
    )  # fmt: skip
    assert by_hand(rig, "node -p 'require(\"dep\")'") == "1"
    assert by_hand(rig, where) in output.splitlines()


def add_wheel(folder):
    folder.mkdir()
    files = {
        "dep.py": "VALUE = 1\ndef main(): print('the tool ran')\n",
        "dep-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: dep\nVersion: 1\n",
        "dep-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "dep-1.dist-info/entry_points.txt": "[console_scripts]\ndep = dep:main\n",
    }
    files["dep-1.dist-info/RECORD"] = "".join(f"{name},,\n" for name in (*files, "dep-1.dist-info/RECORD"))
    with zipfile.ZipFile(folder / "dep-1-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)


@confined_first
def test_uv_and_uvx_work_and_an_edit_in_the_virtualenv_stays_there(rig, repo, flags):
    use(rig, "uv")
    add_wheel(repo / "wheels")
    project = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["dep"]\n'
    rig.commit({"pyproject.toml": f'{project}[tool.uv]\nno-index = true\nfind-links = ["wheels"]\n'})
    rig.env |= {"UV_PYTHON": os.path.realpath(sys.executable), "UV_OFFLINE": "1"}
    by_hand(rig, "uv sync")
    rig.commit({})
    (theirs,) = repo.glob(".venv/lib/*/site-packages/dep.py")
    output = work_and_land(
        rig, flags, bash("uvx --no-index --find-links wheels dep"),
        call("write", path=str(theirs.relative_to(repo)), content="VALUE = 2\n"),
        set_up="uv sync --frozen", check="uv run --frozen python -c 'import dep'", edits="dep.py",
    )  # fmt: skip
    assert "the tool ran" in output
    assert theirs.read_text().startswith("VALUE = 1")


@confined_first
def test_cargo_builds_with_a_dependency_that_it_must_fetch(rig, repo, flags):
    use(rig, "cargo")
    rig.env.setdefault("RUSTUP_HOME", os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup"))
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'.format
    rig.git("init", dep := rig.home / "dep")
    rig.commit({"Cargo.toml": package("dep"), "src/lib.rs": "pub const ONE: u8 = 1;\n"}, cwd=dep)
    manifest = f'{package("app")}[dependencies]\ndep = {{ git = "file://{dep}" }}\n'
    rig.commit({"Cargo.toml": manifest, "src/lib.rs": "pub use dep::ONE;\n", ".gitignore": "/target\n"})
    by_hand(rig, "cargo generate-lockfile && rm -r ~/.cargo/git")
    rig.commit({})
    rig.env["CARGO_TARGET_DIR"] = str(repo / "target")
    work_and_land(rig, flags, check="cargo check --locked")
    assert not (repo / "target").exists()
    rig.commit({".gitignore": "/target\nlocal.rs\n"})
    assert "src/local.rs" in turned_back(rig, flags, "echo 'mod local;' >> src/lib.rs; touch src/local.rs")


@confined_first
def test_go_builds_with_a_module_that_it_must_fetch(rig, repo, flags):
    use(rig, "go")
    versions = rig.home / "proxy/example.invalid/dep/@v"
    versions.mkdir(parents=True)
    (versions / "v1.0.0.mod").write_text("module example.invalid/dep\n")
    (versions / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as module:
        module.writestr("example.invalid/dep@v1.0.0/dep.go", "package dep\nconst One = 1\n")
    source = 'package app\nimport "example.invalid/dep"\nconst One = dep.One\n'
    rig.commit({"go.mod": "module app\ngo 1.20\nrequire example.invalid/dep v1.0.0\n", "app.go": source})
    rig.env |= {"GOPROXY": f"file://{rig.home}/proxy", "GOSUMDB": "off", "GOFLAGS": "-modcacherw"}
    by_hand(rig, "go mod tidy && rm -r ~/go")
    rig.commit({})
    work_and_land(rig, flags, check="go build ./...")


@fenced_first
def test_pre_commit_installs_its_hook_in_the_worktree_alone(rig, repo, flags):
    use(rig, "pre-commit")
    hook = {"id": "note", "name": "noted", "entry": "true", "language": "system", "always_run": True}
    rig.commit({".pre-commit-config.yaml": json.dumps({"repos": [{"repo": "local", "hooks": [hook]}]})})
    by_hand(rig, "pre-commit install")
    theirs = (repo / ".git/hooks/pre-commit").read_bytes()
    # As from the worktree's own virtualenv, whose Python the hook then names.
    set_up = f"mkdir -p .venv && ln -sf {sys.executable} .venv/python && PYTHONPATH={shlex.quote(os.pathsep.join(sys.path))} "
    set_up += ".venv/python -m pre_commit install -t pre-commit -t commit-msg && pre-commit install -t pre-commit -t commit-msg"
    output = work_and_land(rig, flags, bash("git commit --allow-empty -m Empty"), set_up=set_up)
    assert "noted" in output
    assert (repo / ".git/hooks/pre-commit").read_bytes() == theirs
    assert not (repo / ".git/hooks/commit-msg").exists()
    rig.commit({"later": ""})


@fenced_first
def test_husky_sets_the_hooks_of_the_worktree_alone(rig, repo, flags):
    use(rig, "husky", TOOLS / "husky/node_modules/.bin")
    rig.commit({".husky/pre-commit": "echo husky ran\n"})
    assert "husky ran" in work_and_land(rig, flags, bash("git commit --allow-empty -m Empty"), set_up="husky")
    assert "hookspath" not in rig.git("config", "--list")


@confined_first
def test_ssh_reads_settings_that_include_a_file_of_roots(rig, repo, flags):
    use(rig, "ssh")
    # ssh finds its settings by the user's account and not by HOME, so this names them.
    (rig.home / ".ssh").mkdir()
    (settings := rig.home / ".ssh/config").write_text(
        "Host build\n  Port 2222\nInclude /etc/ssh/ssh_config\n"
    )
    assert "port 2222" in work_and_land(rig, flags, bash(f"ssh -F {settings} -G build"))


@confined_first
def test_commits_are_signed_though_no_gpg_agent_runs_yet(rig, repo, flags):
    use(rig, "gpg")
    by_hand(rig, "gpg --batch --passphrase '' --quick-generate-key test@example.invalid ed25519")
    by_hand(rig, "gpgconf --kill all")
    rig.git("config", "commit.gpgSign", "true")
    rig.git("config", "user.signingKey", "test@example.invalid")
    work_and_land(rig, flags, bash("git commit --allow-empty -m Empty"))
    assert rig.git("log", "-2", "--format=%G?").split() == ["G", "G"]


def turned_back(rig, flags, command):
    """Has a session do work that passes in its own worktree. Returns why its merge is refused."""
    rig.model.on("break", bash(command), "Done.")
    row, tip = rig.finish("break", "--worktree", *flags), rig.git("rev-parse", "main")
    assert row["check"]["status"] == "passed"
    refusal = rig.cli("merge", row["id"], status=1).stderr
    assert rig.git("rev-parse", "main") == tip
    return refusal


@fenced_first
def test_a_new_file_that_pre_commit_did_not_see_does_not_land(rig, repo, flags):
    use(rig, "pre-commit")
    hook = {"id": "no-todo", "name": "no TODO", "entry": "TO[D]O:", "language": "pygrep"}
    rig.commit({".pre-commit-config.yaml": json.dumps({"repos": [{"repo": "local", "hooks": [hook]}]})})
    rig.git("config", "agent-board.check", "pre-commit run --all-files")
    assert "new.py:1" in turned_back(rig, flags, "echo 'TODO: finish' > new.py")


@fenced_first
def test_a_package_that_npm_installed_without_saving_it_does_not_pass_a_landing(rig, repo, flags):
    use(rig, "npm")
    add_node_project(rig)
    rig.git("config", "agent-board.setup", "npm install --offline --no-package-lock --no-audit")
    rig.git("config", "agent-board.check", """node -e 'require("dep")'""")
    assert "Cannot find module 'dep'" in turned_back(rig, flags, "npm pkg delete dependencies")
