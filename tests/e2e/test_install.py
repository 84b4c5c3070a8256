"""Setting up: the installed product, its completions and the demo."""

import subprocess
import sys
import zipfile

import psutil
from support.rig import CHECKOUT, bash, eventually
from support.terminal import PROMPT

SOURCES = ("actors", "cli", "demo", "domain", "persistence", "pi", "protocol", "ui", "workspace")


def test_a_wheel_built_from_a_git_url_holds_every_source_and_runs_the_main_job(rig, model, terminal):
    def run(*command, **options):
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    # A copy of the working tree, so that uncommitted work is tested too.
    files = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT).splitlines()
    files = [name for name in files if (CHECKOUT / name).exists()]
    for name in files:
        (rig.project / name).parent.mkdir(parents=True, exist_ok=True)
        (rig.project / name).write_bytes((CHECKOUT / name).read_bytes())
    rig.git("init")
    rig.commit({})
    run(
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "--wheel-dir",
        rig.home,
        f"git+{rig.project.as_uri()}",
    )
    (wheel,) = rig.home.glob("*.whl")
    packed = {name.removeprefix("agent_board/") for name in zipfile.ZipFile(wheel).namelist()}
    assert {name for name in files if name.startswith(tuple(f"{each}/" for each in SOURCES))} <= packed

    run(sys.executable, "-m", "venv", "--without-pip", venv := rig.home / "venv")
    run(sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-compile", wheel)
    # A project's own files must never be imported in place of ours.
    (elsewhere := rig.home / "elsewhere").mkdir()
    (elsewhere / "trio.py").write_text("raise SystemExit('imported from the project')")
    options = {"env": rig.env, "cwd": elsewhere}
    session = run(venv / "bin/agent-board", "run", "--wait", "--agent", "explore", "task", **options).strip()
    assert "Heard: task" in run(venv / "bin/agent-board", "logs", session, **options)

    # A task that is typed in the board runs in a worktree, and is merged from the board.
    rig.configure('isolation = "always"')
    model.on("greeting", bash("pwd > greeting.txt"), "Wrote it")
    board = terminal(str(venv / "bin/agent-board"))
    board.see("Heard: task")
    board.paste("Add a greeting")
    board.press("Enter")
    board.see("[ Start ]")
    board.press("Enter")
    board.see("bash .ci/run")
    board.press("n")
    board.see("Ready for review 1", "Wrote it", "1f +1 -0")
    assert not (rig.project / "greeting.txt").exists()
    board.click("Add a greeting")
    board.press("M", "y")
    board.see("Done 1")
    assert rig.git("show", "HEAD:greeting.txt").startswith(str(rig.trees))
    assert (rig.project / "greeting.txt").exists()
    assert rig.git("status", "--porcelain") == ""
    assert psutil.Process(rig.address.pid()).cmdline()[0] == str(venv / "bin/python")


def test_completions_offer_verbs_and_ids_and_start_nothing(rig):
    def complete(line):
        words = {
            "_AGENT_BOARD_COMPLETE": "bash_complete",
            "COMP_WORDS": line,
            "COMP_CWORD": str(line.count(" ")),
        }
        return rig.cli(env=words).stdout.split()

    assert all(
        "_AGENT_BOARD_COMPLETE" in rig.cli("completions", shell).stdout for shell in ("bash", "zsh", "fish")
    )
    assert (complete("agent-board unp"), complete("agent-board stop "), rig.processes()) == (
        ["plain,unpin"],
        [],
        [],
    )
    session = rig.run("task")
    assert complete("agent-board stop ") == [f"plain,{session}"]


def test_the_demo_teaches_with_the_users_keys_needs_no_account_and_leaves_nothing(rig, terminal):
    rig.configure('[keys]\nreview = "W"')
    board = terminal("agent-board demo", size=(80, 24))

    def obey(advice, *keys):
        board.see(advice)
        board.press(*keys)

    board.see("scripted model", "Needs input 2", "Ready for review 3", "Failed 1", "Running 1", "check ✓")
    board.press("Home")
    obey("Press space to answer", "Space")
    obey("Type the number", "1", "Enter")
    obey("2/5  Press esc", "Escape")
    obey("Press W to review", "W")
    board.see("0 of 3 files read")
    obey("press c to comment", "Down", "c")
    board.see("Write anything")
    board.send("Say more")
    obey("Press S to send", "S")
    obey("3/5  Land two sessions", "M")
    # The round comes back to the first session if that has finished by then.
    board.see("2 more to review")
    obey("Press y", "y")
    board.see("I added a docstring", "Say more")
    obey("Press M to land this one too", "M")
    obey("Press y", "y")
    obey("4/5  This passes its check alone", "M")
    obey("Press y", "y")
    board.see("turned back", "Done 2")
    obey("5/5  Turned back", "Space")
    board.see("19 != 17")
    obey("Press esc", "Escape")
    obey("then M", "M")
    obey("Press r", "r")
    obey("A fix never lands by itself", "W")
    obey("Press M to land it", "M")
    obey("Press y", "y")
    board.see("Done 3", "q quits")
    board.press("q")
    board.see("cleared away", PROMPT)
    eventually(lambda: not rig.processes(lambda process: process.name().split(":")[0] not in ("tmux", "sh")))
    assert [path.name for path in rig.store.iterdir()] == ["config.toml"]
