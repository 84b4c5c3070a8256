"""Upgrading from each release, whose source is taken from this repository's history."""

import io
import shutil
import subprocess
import sysconfig
import tarfile
import venv
from pathlib import Path

import agent_board
import pytest
from agent_board.demo.model import call
from support.confinement import needs_bubblewrap
from support.rig import CHECKOUT, PATIENCE, bash, eventually
from support.thorough import if_thorough

RELEASES = {"0.1.0": "bb1577b", "0.2.0": "fcfd2d4"}


class Installation:
    """A release in a virtual environment of its own, which borrows the tests' libraries."""

    def __init__(self, rig, version):
        self._rig = rig
        # It would not know the rig's settings.
        rig.always_configure("")
        archive = subprocess.run(["git", "archive", RELEASES[version]], cwd=CHECKOUT, capture_output=True)
        if archive.returncode:
            pytest.skip(
                f"needs commit {RELEASES[version]}, which this clone lacks: run `git fetch --unshallow`"
            )
        venv.create(folder := rig.home / "installation", symlinks=True)
        (site,) = folder.glob("lib/*/site-packages")
        (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
        self.package = site / "agent_board"
        self.command = [folder / "bin/python", "-P", "-m", "agent_board"]
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as source:
            # Some releases of Python 3.11 lack the `filter` argument, and later ones warn if none is set.
            source.extraction_filter = lambda member, _: member
            source.extractall(self.package)
        assert self.cli("--version") == f"agent-board {version}"

    def cli(self, *arguments):
        options = {"env": self._rig.env, "cwd": self._rig.project, "stdin": subprocess.DEVNULL}
        done = subprocess.run(
            [*self.command, *arguments], capture_output=True, text=True, timeout=PATIENCE, **options
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def upgrade(self):
        """Replaces its files with this version's, as pip does."""
        shutil.rmtree(self.package)
        shutil.copytree(Path(agent_board.__file__).parent, self.package)
        assert self.cli("--version") == f"agent-board {agent_board.__version__}"


@pytest.fixture
def old(rig):
    return Installation(rig, "0.1.0")


@needs_bubblewrap
def test_the_worktrees_stashes_and_records_of_0_2_0_are_whole(rig, repo, model):
    old = Installation(rig, "0.2.0")
    rig.git("init", library := rig.home / "library")
    rig.commit({"lib.txt": "lib\n"}, cwd=library)
    rig.git("-c", "protocol.file.allow=always", "submodule", "add", library, "library")
    rig.commit({})
    (repo / "app.txt").write_text("the user's\n")
    rig.git("stash")
    (repo / "AGENTS.md").write_text("Untracked, and so copied.\n")
    work = """
        echo committed > NAME-committed; git add .; git commit -qm NAME
        echo stashed > NAME-stashed; git add .; git stash -q
        echo staged > NAME-staged; git add .; echo junk > junk; echo scratch > scratch
    """
    sessions = {}
    for name, flag in (("plain", "--worktree"), ("confined", "--sandbox")):
        model.on(name, bash(work.replace("NAME", name)), "Done.")
        sessions[name] = session = old.cli("run", flag, "--wait", name)
        model.on("tidy", bash("rm scratch"), "Tidied.")
        old.cli("reply", session, "tidy")
        old.cli("wait", session)
        old.cli("discard", session, "junk")
        old.cli("comment", "add", session, f"{name}-staged:1", "Why?")
    model.on("landed", bash("echo landed > landed"), "Done.")
    old.cli("merge", landed := old.cli("run", "--worktree", "--wait", "--check", "true", "landed"))
    looks = [
        (*verb.split(), session, *more)
        for session in sessions.values()
        for verb, *more in (
            ["diff"],
            ["diff", "--run", "1"],
            ["diff", "--run", "2"],
            ["comment list"],
            ["history"],
        )
    ]
    before, stash = [old.cli(*look) for look in looks], rig.git("stash", "list")
    old.cli("supervisor", "stop")

    rig.cli("supervisor", "start")
    rig.rows()
    assert rig.git("for-each-ref", "refs/agent-board") == ""
    assert "worktrees/" not in (repo / ".git/config").read_text()
    assert "landing-" not in rig.git("worktree", "list")
    rig.git("gc", "--prune=now")
    assert [rig.cli(*look).stdout.strip() for look in looks] == before
    for name, session in sessions.items():
        rig.cli("discard", session, "--undo")
        go_on = "git status --short | cut -c4- | grep -v junk; cat junk; git -C library log --format=%s; git stash pop -q; git stash list; touch ~/my*/app.txt"
        model.on("go on", bash(go_on), "Went on.")
        rig.cli("reply", session, "go on")
        row = rig.until(session, state="idle", last_text="Went on.")
        assert (row["fenced"], row["sandbox"]) == (True, name == "confined")
        assert rig.said(session, "toolResult")[-1].startswith(f"{name}-staged\njunk\nAdd lib.txt\ntouch: ")
        rig.cli("discard", session, "junk")
        rig.cli("merge", session)
        assert {path.name for path in repo.glob(f"{name}-*")} == {
            f"{name}-{each}" for each in ("committed", "stashed", "staged")
        }
    assert rig.git("stash", "list") == stash
    fork = rig.show(rig.cli("fork", sessions["plain"], "--at", 1).stdout.strip())
    assert Path(fork["cwd"], "scratch").read_text() == "scratch\n"
    rig.cli("unmerge", landed)
    rig.git("fsck", "--strict")
    with pytest.raises(AssertionError, match="newer agent-board"):
        rig.cli("supervisor", "stop")
        old.cli("list")


@pytest.mark.parametrize("release", [if_thorough("0.1.0"), "0.2.0"])
def test_a_restart_carries_on_the_old_supervisors_session_and_its_work_is_merged(rig, repo, model, release):
    old, gate = Installation(rig, release), rig.gate()
    model.on("ready", bash("echo ready > ready.txt"), "Done")
    ready = old.cli("run", "--worktree", "--wait", "ready")
    model.on("task", bash(f"echo before >> work.txt; {gate.command}"), bash("echo after >> work.txt"), "Done")
    model.on("queued", bash("echo reply >> work.txt"), "Replied")
    session = old.cli("run", "--worktree", "task")
    gate.reached()
    old.cli("reply", session, "queued", "--follow-up")
    old.upgrade()
    assert f"The supervisor ({release}) is older" in rig.refused("list")

    with rig.start("supervisor", "restart") as restart:
        eventually(lambda: "Restarting" in rig.log())
        gate.open()
        assert restart.wait() == 0
    row = rig.until(session, state="idle", last_text="Replied", pending=0)
    task, note, reply = rig.said(session)
    assert task == "task"
    assert "Nothing was cut off" in note
    assert reply == "queued"
    assert len(gate.pids()) == 1

    rig.until(ready, lambda row: row["forecast"])
    rig.cli("merge", ready, session)
    assert (repo / "ready.txt").exists()
    assert (repo / "work.txt").read_text() == "before\nafter\nreply\n"
    assert (rig.git("show", "main:work.txt"), rig.git("status", "--porcelain")) == (
        "before\nafter\nreply",
        "",
    )
    eventually(lambda: not Path(row["worktree"]["path"]).exists(), "its worktree to go")


def test_an_extension_that_was_left_at_its_old_path_is_told_what_to_run(rig, model, terminal, old):
    rig.pi_settings(quietStartup=True)
    old.cli("install-extension")
    rig.cli("supervisor", "start")
    assert "Run `agent-board install-extension`" in rig.cli("doctor", status=1).stdout

    model.on("lead", call("board_delegate", task="quick"))
    pi = terminal("pi", size=(160, 50))
    pi.see("large •")
    pi.send("lead")
    pi.see("install-extension")
    assert rig.rows() == []

    rig.cli("install-extension")
    rig.cli("doctor")
