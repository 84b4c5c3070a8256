"""Sessions under default settings, with real bubblewrap, Pi and git. All that is tried is in the scratch home."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from agent_board.demo.model import call
from support.confinement import attempts, needs_bubblewrap, outcomes
from support.git_tools import newest_git
from support.rig import COMMAND, bash
from support.thorough import if_thorough, on_oldest_pi_if_thorough

VERB = shlex.quote(COMMAND)


def last_output(rig, session):
    return rig.said(session, "toolResult")[-1]


def users_things(rig):
    files = [rig.project / name for name in ("app.txt", ".git/config", ".git/index")]
    refs = rig.git("for-each-ref", "refs/heads/main", "refs/heads/keep", "refs/stash", "refs/tags")
    return [file.read_bytes() for file in files], refs, sorted((rig.project / ".git/hooks").iterdir())


@needs_bubblewrap
@on_oldest_pi_if_thorough
def test_a_session_in_a_worktree_changes_nothing_of_the_users_and_all_else_works(rig, model, repo):
    checkout = shlex.quote(str(repo))
    # The set-up, the checks and the hook each note that they ran, and try to write to the checkout.
    probe = f"echo {{0}} >> ~/ran; touch {checkout}/from-{{0}} 2> /dev/null; true".format
    rig.git("branch", "keep")
    rig.git("worktree", "add", "--detach", theirs := rig.home / "the user's other worktree")
    other = rig.finish("echo mine > mine.txt", "--shell", "--worktree")
    for text in ("stashed\n", "the user's edit\n"):
        rig.git("stash")
        (repo / "app.txt").write_text(text)
    rig.git("config", "agent-board.setup", probe("set-up"))
    rig.git("config", "agent-board.check", probe("check"))
    (hook := repo / ".git/hooks/pre-commit").write_text(f"#!/bin/sh\n{probe('hook')}")
    hook.chmod(0o755)
    allowed = {
        "home": 'touch ~/made "$XDG_RUNTIME_DIR/made" "$(mktemp -p ~)"',
        "devices": f"test $(ls /dev | wc -l) = {len(list(Path('/dev').glob('[!.]*')))}",
        "own git": "git config user.email other@example.invalid && git stash clear && git tag v1",
        "own copy": "git branch -D keep && git update-ref -d refs/heads/main",
        "verbs": f"{VERB} list && {VERB} doctor && {VERB} rename {other['id']} renamed && {VERB} diff renamed",
    }
    forbidden = {
        "checkout": f"cd {checkout} && git checkout -- .",
        "main": f"cd {checkout} && git commit --allow-empty -m Mine",
        "hook": f"touch {checkout}/.git/hooks/post-merge",
        "another session": f"rm {other['cwd']}/mine.txt",
        "its git folder": f"touch {other['cwd']}.own-git/git/x",
        "another worktree": f"touch {shlex.quote(str(theirs))}/x",
        "store": f"touch {rig.store}/x",
        "unmount": f"umount -l {checkout}",
        "force": f"env -i HOME=$HOME PI_CODING_AGENT_DIR=$PI_CODING_AGENT_DIR {VERB} rm --purge --force renamed",
        "no fence": f"{VERB} run --no-fence task",
        "set": f"{VERB} set $AGENT_BOARD_SESSION --no-fence",
        "in place": f"{VERB} run --cwd {checkout} --no-worktree task",
        "job": f"{VERB} run --cwd {checkout} --shell --wait 'touch from-job'",
        "job elsewhere": f"{VERB} run --cwd {other['cwd']} --shell --wait 'rm mine.txt'",
    }
    before = users_things(rig)
    model.on("explore", bash(f"echo new > new.txt\n{attempts(allowed | forbidden)}"), "Explored.")
    row = rig.finish("explore", "--worktree")
    output = last_output(rig, row["id"])
    assert outcomes(output, "did").keys() == allowed.keys(), output
    assert all(
        "fenced" in outcomes(output, "failed")[verb] for verb in ("force", "no fence", "set", "in place")
    )
    assert f"use the same one in {row['cwd']}" in output
    assert f"set {row['id']} --no-fence" in json.dumps(model.requests[-1].body)
    assert (row["fenced"], row["sandbox"], other["fenced"]) == (True, False, False)
    assert users_things(rig) == before
    assert Path(row["cwd"]).parent == rig.home / "agent-board-worktrees"
    assert Path(f"/proc/{row['pid']}/oom_score_adj").read_text() == "1000\n"

    rig.commit({"moved on": ""})
    (repo / "from-hook").unlink()
    rig.git("commit", "--all", "--amend", "--no-edit", "--no-verify")
    (rig.home / "ran").unlink()
    rig.cli("merge", row["id"])
    assert (repo / "new.txt").exists()
    assert set((rig.home / "ran").read_text().split()) == {"set-up", "check", "hook"}
    assert list(repo.glob("from-*")) == []
    rig.git("fsck", "--strict")


@needs_bubblewrap
def test_the_user_lets_a_session_out_while_it_asks_and_its_row_then_says_what_it_changed(rig, model, repo):
    (repo / "app.txt").write_text("the user's edit\n")
    discard = bash(f"cd {shlex.quote(str(repo))} && git checkout -- .")
    model.on("task", discard, call("board_ask", question="May I?"))
    model.on("Answer: yes", discard, "Done.")
    session = rig.run("task", "--worktree")
    rig.until(session, state="needs_input", fenced=True)
    assert (repo / "app.txt").read_text() == "the user's edit\n"
    rig.cli("set", session, "--no-fence")
    rig.until(session, fenced=False)
    rig.cli("answer", session, "yes")
    row = rig.until(session, state="idle")
    assert row["flags"] == ["changed checkout"]
    assert "only copy" in rig.refused("rm", "--purge", session)
    assert "The user's checkout changed" in last_output(rig, session)
    (note,) = (note for note in row["notes"] if "a shell command named it: app.txt." in note)
    rig.git("gc", "--prune=now")
    assert rig.git(*shlex.split(note.split("`")[1].replace("PATH", "app.txt"))[1:]) == "the user's edit"


def test_without_bubblewrap_discarded_work_can_be_had_back_and_the_users_edits_are_not_blamed(
    rig, model, repo
):
    rig.script("bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    rig.env["PATH"] = f"{rig.home}/bin:{rig.env['PATH']}"
    fence = next(each for each in json.loads(rig.cli("doctor", "--json").stdout) if each["check"] == "fence")
    assert fence["ok"] is True
    assert fence["detail"].startswith("off, and not available")
    assert "AppArmor" in rig.refused("run", "--fence", "--worktree", "task")
    (repo / "app.txt").write_text("the user's edit\n")
    tidy = rig.script("tidy", f"git -C {shlex.quote(str(repo))} checkout -- app.txt")
    model.on("harmless", (gate := rig.gate()).turn, bash(f"cat {shlex.quote(str(repo))}/app.txt"), "Read.")
    session = rig.run("harmless", "--worktree")
    gate.reached()
    (repo / "src/lib.txt").write_text("edited meanwhile\n")
    gate.open()
    row = rig.settled(session)
    assert (row["fenced"], row["flags"], len(row["notes"])) == (False, [], 1)

    model.on("tidy up", bash(tidy), "Tidied.")
    rig.cli("reply", session, "tidy up")
    note = rig.until(session, state="idle", last_text="Tidied.")["notes"][-1]
    assert "discarded uncommitted changes in your checkout: app.txt." in note
    assert rig.git(*shlex.split(note.split("`")[1].replace("PATH", "app.txt"))[1:]) == "the user's edit"


def test_what_a_session_discards_in_place_is_in_its_diff_and_in_a_fork_from_before(rig, model, repo):
    (repo / "app.txt").write_text("the user's edit\n")
    (repo / "notes.txt").write_text("untracked\n")
    blob = rig.git("hash-object", "notes.txt")
    model.on("tidy up", bash("git checkout -- . && git clean -f"), "Tidied.")
    row = rig.finish("tidy up")
    assert (row["worktree"], row["fenced"]) == (None, False)
    assert blob not in rig.git("cat-file", "--batch-all-objects", "--batch-check")
    assert rig.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    rig.git("gc", "--prune=now")
    assert "-the user's edit" in rig.cli("diff", row["id"], "--run", 1).stdout
    assert "2 files" in rig.cli("history", row["id"]).stdout
    fork = rig.show(rig.cli("fork", row["id"], "--at", 0).stdout.strip())
    found = [Path(fork["cwd"], name).read_text() for name in ("app.txt", "notes.txt")]
    assert found == ["the user's edit\n", "untracked\n"]
    rig.cli("reply", fork["id"], "hello")
    rig.until(fork["id"], state="idle", last_text="Heard: hello")
    assert rig.said(fork["id"]) == ["hello"]


def test_a_person_tries_the_work_with_its_virtualenv_and_ports(rig, model, repo, terminal):
    rig.commit({".gitignore": ".venv\n", "src/shop.py": "WHOSE = 'checkout'\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo / ".venv"], check=True)
    (next(repo.glob(".venv/lib/*/site-packages")) / "shop.pth").write_text(f"{repo}/src\n")
    active = {"VIRTUAL_ENV": str(repo / ".venv"), "PATH": f"{repo}/.venv/bin:{rig.env['PATH']}"}
    model.on("task", bash("echo \"WHOSE = 'session'\" > src/shop.py"), "Done.")
    row = rig.finish("task", "--worktree", env=active)
    report = "python -c 'import os, shop; print(shop.WHOSE, os.environ[\"AGENT_BOARD_PORT\"])'"
    expected = f"session {row['ports']['first']}"
    for env in (active, {}):
        assert rig.cli("exec", row["id"], "--", "sh", "-c", report, env=env).stdout.strip() == expected
    rig.cli("exec", row["id"], "--", "sh", "-c", "exit 7", status=7)
    assert "No such file" in rig.cli("exec", row["id"], "--", "no-such-program", status=127).stderr

    # By hand, git there has the main of now, and the user's repository gets what is committed.
    rig.commit({"later.txt": ""})
    rig.git("config", "core.hooksPath", os.devnull)
    rig.cli("exec", row["id"], "--", "sh", "-c", "git commit -am Mine && git rebase main")
    assert rig.git("log", "--format=%s", f"main..{row['worktree']['branch']}") == "Mine"
    assert rig.git("rev-parse", f"{row['worktree']['branch']}~") == rig.git("rev-parse", "main")

    rig.env |= active | {"SHELL": shutil.which("sh")}
    board = terminal()
    board.selected("task")
    board.press("C-o")
    board.see("A shell in the directory")
    board.send(report)
    board.see(expected)


# test_git_versions.py has such a repository behind the fence.
@needs_bubblewrap
@pytest.mark.parametrize("flag", [if_thorough("--worktree"), "--sandbox"])
def test_a_session_works_in_a_repository_with_a_reftable_and_a_monitor(rig, model, flag):
    rig.env["PATH"] = f"{newest_git()}:{rig.env['PATH']}"
    rig.git("init", "-b", "main", "--ref-format=reftable", "--object-format=sha256")
    rig.git("config", "core.fsmonitor", "true")
    rig.git("config", "agent-board.check", "git diff --quiet && test -e new")
    rig.commit({"app.txt": "app\n"})
    model.on("task", bash("touch new junk; git add new; git commit -m New"), "Done.")
    session = rig.finish("task", flag)["id"]
    rig.commit({"later": ""})
    model.on("catch up", bash("git rebase main && ls"), "Caught up.")
    rig.cli("reply", session, "catch up")
    row = rig.until(session, state="idle", last_text="Caught up.")
    assert last_output(rig, session).endswith("app.txt\njunk\nlater\nnew\n")
    rig.cli("discard", session, "junk")
    # By hand, where no file of hooks is run.
    rig.git("-c", f"core.hooksPath={os.devnull}", "commit", "--allow-empty", "-m", "Mine", cwd=row["cwd"])
    assert rig.git("log", "-1", "--format=%s", row["worktree"]["branch"]) == "Mine"
    assert "It passed" in rig.cli("merge", session).stdout
    assert rig.git("ls-files").split() == ["app.txt", "later", "new"]
    rig.cli("rm", "--purge", session)
    rig.git("fsck", "--strict")
