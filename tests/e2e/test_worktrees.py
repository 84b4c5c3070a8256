"""Isolation, with real git and real Pi."""

import shutil
from pathlib import Path

import pytest
from agent_board.demo.model import call
from support.rig import bash, eventually
from support.thorough import on_oldest_pi_if_thorough
from support.work import isolated, snapshot


def edit(line, text):
    return call("edit", path="app.txt", edits=[{"oldText": f"line {line}\n", "newText": f"{text}\n"}])


def test_three_tasks_on_one_file_all_land(rig, repo, model):
    for line in (2, 10, 18):
        model.on(f"Change {line}!", edit(line, f"changed {line}"), "Done")
    racers = [rig.start("run", f"Change {line}!") for line in (2, 10, 18)]
    ids = [racer.communicate()[0].split()[0] for racer in racers]
    rig.cli("wait", *ids)
    rows = rig.rows()
    assert sorted(row["worktree"] is None for row in rows) == [False, False, True]
    for row in rows:
        assert Path(row["cwd"], "app.txt").read_text().count("changed") == 1
        assert (row["changes"]["files"], row["changes"]["added"], row["changes"]["removed"]) == (1, 1, 1)
        assert (set(row["overlaps"]), row["project"]) == (set(ids) - {row["id"]}, str(repo))
    rig.git("commit", "-am", "The first writer's work")
    one, two = (row for row in rows if row["worktree"])
    assert one["worktree"]["branch"].startswith("board/change-")
    rig.cli("merge", one["id"])
    rig.cli("merge", two["id"], "--squash")
    assert (repo / "app.txt").read_text().count("changed") == 3
    assert len(rig.git("log", "-1", "--format=%p").split()) == 1
    assert (rig.git("branch"), rig.git("status", "-s"), rig.left_in_trees()) == (
        "* main",
        "",
        [],
    )
    rig.until(one["id"], state="completed", overlaps=[], process="exited")


def test_the_holder_decides_who_works_in_place(rig, repo, model):
    first = rig.finish("first")["id"]
    assert first in rig.refused("run", "second", "--no-worktree")
    assert rig.finish("reader", "--read-only")["worktree"] is None
    assert sorted(model.requests[-1].tools) == ["board_ask", "find", "grep", "ls", "read"]
    assert rig.finish("reader", "--tools", "read,grep")["worktree"] is None
    (repo / "app.txt").write_text("dirty")
    assert "uncommitted changes to 1 file" in rig.cli("run", "writer", "--tools", "read,bash").stderr
    rig.cli("done", first)
    model.on("heir", (gate := rig.gate()).turn)
    heir = rig.run("heir")
    gate.reached()
    rig.cli("reply", first, "again")
    assert heir in rig.until(first, state="queued")["summary"]
    rig.cli("wait", "writer")
    assert heir in rig.refused("merge", "writer")
    gate.open()
    assert rig.settled(first)["last_text"] == "Heard: again"


def test_outside_git_rows_that_share_a_folder_say_so(rig):
    one, two = rig.run("one"), rig.run("two")
    assert all("Shares its folder" in rig.show(each)["notes"][0] for each in (one, two))
    rig.cli("rm", two)
    assert rig.show(one)["notes"] == []
    assert "not in a git repository" in rig.refused("run", "three", "--worktree")


def test_before_the_first_commit_a_second_writer_waits(rig, model):
    rig.git("init")
    model.on("one", call("write", path="a", content="a\n"))
    one, two = rig.finish("one"), rig.run("two")
    assert one["changes"]["added"] == 1
    assert "no commit" in rig.until(two, state="queued")["summary"]
    rig.cli("done", one["id"])
    assert rig.settled(two)["state"] == "idle"


def test_a_worktree_is_ready_to_use_and_its_secrets_stay_out_of_the_merge(rig, repo):
    (library := rig.home / "library").mkdir()
    rig.git("init", cwd=library)
    rig.commit({"code": "v1"}, library)
    rig.git("-c", "protocol.file.allow=always", "submodule", "add", library, "vendor/my lib")
    rig.commit(
        {
            ".gitignore": ".env\nbuilt\nother\n",
            ".worktreeinclude": "\ufeff.env\r\n",
            ".pi/agent-board-setup": "pwd > built",
        }
    )
    for name in (".env", "other"):
        (repo / name).write_text("mine")
    rig.trust({repo: True})
    rig.configure('isolation = "always"')
    inside = "cd ../vendor/my*; echo v2 > code; git commit -qam v2"
    rig.model.on("task", bash(f"pwd; echo theirs > ../.env; echo built > ../.gitignore; {inside}"))
    row = rig.finish("task", cwd=repo / "src")
    tree = Path(row["worktree"]["path"])
    assert rig.said(row["id"], "toolResult") == [f"{tree}/src\n"]
    assert (tree / "built").read_text() == f"{tree}\n"
    assert not (tree / "other").exists()
    assert ".env b/" not in rig.cli("diff", row["id"]).stdout
    rig.cli("merge", row["id"])
    assert (repo / ".env").read_text() == "mine"
    assert ".env" not in rig.git("ls-files").split()
    rig.git("submodule", "update")
    assert (repo / "vendor/my lib/code").read_text() == "v2\n"


def test_set_up_needs_a_yes_and_trust_carries_over_exactly(rig, repo):
    rig.extension("""require("fs").writeFileSync("loaded", "")""", repo / ".pi")
    rig.commit({".pi/agent-board-setup": "touch built"})
    rig.trust({rig.store: True})
    for answer in ("no", "yes"):
        session, tree = isolated(rig)
        assert "agent-board-setup" in rig.show(session)["question"]
        assert not tree.exists()
        rig.cli("answer", session, answer)
        assert rig.settled(session)["state"] == "idle"
        assert (tree / "built").exists() == (answer == "yes")
        assert not (tree / "loaded").exists()
    rig.trust({repo: True, rig.store: False})
    _, tree = isolated(rig)
    assert (tree / "built").exists()
    assert (tree / "loaded").exists()


@pytest.mark.parametrize("fault", ["branch", "script", "stop"])
def test_a_worktree_that_cannot_be_made_leaves_nothing(rig, repo, model, fault):
    gate = rig.gate()
    if fault == "branch":
        rig.git("branch", "board")
        rig.git("branch", "agent-board")
    else:
        rig.commit(
            {".pi/agent-board-setup": "echo no compiler; exit 3" if fault == "script" else gate.command}
        )
    session = rig.run("task", "--worktree", "--trust")
    if fault == "stop":
        gate.reached()
        rig.cli("stop", session)
    else:
        assert {"branch": "heads/agent-board", "script": "no compiler"}[fault] in rig.settled(session)[
            "error"
        ]
    assert (
        model.requests,
        rig.left_in_trees(),
        rig.git("branch", "--list", "board/*"),
    ) == ([], [], "")
    assert len(rig.git("worktree", "list").splitlines()) == 1
    eventually(lambda: len(rig.processes()) == 1)


@on_oldest_pi_if_thorough
def test_writes_aimed_at_other_checkouts_are_redirected(rig, repo):
    _, sibling = isolated(rig)
    (rig.home / "link").symlink_to(repo)
    targets = [repo / "app.txt", sibling / "app.txt", "~/link/app.txt", rig.home / "elsewhere"]
    session, tree = isolated(rig, *(call("write", path=str(path), content="x") for path in targets))
    assert [text.endswith(f"use {tree}/app.txt") for text in rig.said(session, "toolResult")] == [
        True
    ] * 3 + [False]
    assert rig.git("status", "-s") == rig.git("status", "-s", cwd=sibling) == ""


def test_a_failed_check_goes_back_twice_and_blocks_the_merge(rig, repo, model):
    model.on("The check", bash("touch fixed"))
    session, _ = isolated(rig, flags=["--check", "test -e fixed"])
    assert (rig.show(session)["state"], rig.show(session)["check"]["status"]) == ("idle", "passed")
    session, _ = isolated(rig, edit(1, "x"), flags=["--check", "echo 3 tests broke; false"])
    assert "3 tests broke" in rig.until(session, state="failed")["error"]
    assert ["3 tests broke" in text for text in rig.said(session)] == [False, True, True]
    assert "--force" in rig.refused("merge", session)
    rig.cli("merge", session, "--force")


def test_a_check_that_a_crash_interrupts_runs_again(rig, repo):
    gate = rig.gate()
    session = rig.run("task", "--check", gate.command)
    gate.reached()
    rig.kill_supervisor()
    assert rig.show(session)["state"] in ("queued", "working")
    gate.reached(2)
    gate.open()
    assert rig.settled(session)["check"]["status"] == "passed"
    assert rig.said(session) == ["task"]


def test_a_conflict_leaves_the_checkout_alone_and_the_session_can_resolve_it(rig, repo, model):
    session, tree = isolated(rig, edit(1, "theirs"))
    (repo / "app.txt").write_text("mine\n")
    before = snapshot(rig)
    assert "app.txt" in rig.refused("merge", session)
    assert snapshot(rig) == before
    rig.commit({"unrelated": "x"})
    (repo / "src/lib.txt").write_text("uncommitted")
    before = snapshot(rig)
    assert "conflicts with main in app.txt" in rig.refused("merge", session)
    rig.cli("merge", session, "--resolve")
    rig.settled(session)
    assert "markers are still in app.txt" in rig.refused("merge", session)
    assert snapshot(rig) == before
    model.on("really", call("write", path="app.txt", content="both\n"))
    rig.cli("reply", session, "really")
    assert [file["path"] for file in rig.settled(session)["changes"]["paths"]] == ["app.txt"]
    rig.cli("merge", session)
    assert ((repo / "app.txt").read_text(), (repo / "src/lib.txt").read_text()) == ("both\n", "uncommitted")
    model.on("more", bash("pwd; cat app.txt"))
    rig.cli("reply", session, "more")
    assert rig.settled(session)["worktree"]["status"] == "ready"
    assert rig.said(session, "toolResult")[-1] == f"{tree}\nboth\n"


def test_diff_and_fork_cover_committed_uncommitted_and_untracked_work(rig, repo, model):
    session, tree = isolated(
        rig, edit(1, "committed"), bash("git commit -qam c; echo new > 'né w'"), edit(20, "pending")
    )
    diff = rig.cli("diff", session).stdout
    assert all(part in diff for part in ("+committed", "+pending", "+++ b/né w"))
    fork = rig.show(rig.cli("fork", session).stdout.strip())
    assert (fork["state"], fork["usage"]["turns"], fork["worktree"]["target"]) == ("idle", 0, "main")
    assert rig.cli("diff", fork["id"]).stdout == diff
    model.on("diverge", bash("touch only-fork"))
    rig.cli("reply", fork["id"], "diverge")
    rig.settled(fork["id"])
    assert model.requests[-1].user_texts == ["task 0.", "diverge"]
    assert Path(fork["cwd"], "only-fork").exists()
    assert not (tree / "only-fork").exists()
    assert rig.git("status", "-s", cwd=tree).count("??") == 1


def test_delete_keeps_work_and_purge_refuses_to_destroy_it(rig, repo, model):
    session, tree = isolated(rig, bash("echo x > untracked"))
    assert "untracked" in rig.refused("rm", "--purge", session)
    assert not rig.show(session)["archived"]
    rig.cli("rm", session)
    assert (tree / "untracked").exists()
    rig.cli("restore", session)
    model.on("commit", bash("git add -A; git commit -qm precious"))
    rig.cli("reply", session, "commit")
    rig.settled(session)
    assert "precious" in rig.refused("rm", "--purge", session)
    rig.cli("rm", "--purge", "--force", session)
    clean, _ = isolated(rig)
    rig.cli("rm", "--purge", clean)
    assert (rig.git("branch"), rig.left_in_trees(), rig.rows("--all")) == ("* main", [], [])


def test_rows_outlive_what_users_do_to_the_repository(rig, repo):
    def revive():
        rig.cli("reply", session, "again")
        row = rig.settled(session)
        return row["error"] or row["notes"][-1]

    session, tree = isolated(rig, bash("touch kept; git add -A; git commit -qm kept; touch loose"))
    shutil.rmtree(repo / ".git/worktrees")
    assert "lost its record" in revive()
    assert rig.git("status", "-s", cwd=tree) == "?? loose"
    shutil.rmtree(tree)
    rig.git("worktree", "prune")
    assert "kept" in rig.cli("diff", session).stdout
    assert "made again from its branch" in revive()
    rig.git("branch", "-m", "main", "trunk")
    assert "main is gone" in rig.refused("merge", session)
    rig.git("branch", "main")
    rig.cli("merge", session)
    assert "kept" in rig.git("ls-tree", "main")
    assert not (repo / "kept").exists()
    shutil.rmtree(repo)
    rig.project = rig.home
    assert "could not be made" in revive()
    rig.cli("rm", "--purge", session)


def test_a_folder_that_reappears_is_not_taken_for_the_worktree(rig, repo, model):
    # Behind a fence, the folder itself can't be removed.
    rig.configure("fence = false")
    session, tree = isolated(rig, bash('rm -rf "$PWD"'), call("write", path="new.txt", content="x"))
    rig.cli("merge", session)
    (tree / ".idea").mkdir(parents=True)
    model.on("more", bash("touch more.txt"))
    rig.cli("reply", session, "more")
    rig.settled(session)
    rig.cli("merge", session)
    assert rig.git("ls-files").split() == ["app.txt", "more.txt", "new.txt", "src/lib.txt"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("mkdir svc; cd svc; git init; git commit --allow-empty -m x", "repository of its own"),
        ("echo theirs > app.txt; git commit -am x; git rebase other", "A rebase is under way"),
        ("git rm app.txt; git commit -m x; git merge other", "conflict in app.txt is not resolved"),
        ("touch x; cd ~/my*; git rebase --root --exec false", "being rebased"),
    ],
)
def test_a_merge_that_would_lose_or_garble_work_is_refused(rig, repo, command, cause):
    rig.git("checkout", "-b", "other")
    rig.commit({"app.txt": "other\n"})
    rig.git("checkout", "main")
    before = rig.git("rev-parse", "main")
    rig.configure("fence = false")
    session, tree = isolated(rig, bash(command))
    assert cause in rig.refused("merge", session)
    assert rig.git("rev-parse", "main") == before
    assert tree.exists()


def test_a_queued_worktree_starts_from_the_branch_it_was_dispatched_on(rig, repo, model):
    rig.configure("max_running = 1")
    model.on("holder", (gate := rig.gate()).turn)
    rig.run("holder")
    queued = rig.run("queued")
    rig.git("checkout", "-b", "experiment")
    rig.commit({"wip": "x"})
    gate.open()
    assert not Path(rig.settled(queued)["cwd"], "wip").exists()


def test_a_pass_does_not_outlive_later_work_and_a_stop_ends_a_slow_hook(rig, repo, model):
    session, _ = isolated(rig, edit(1, "x"), flags=["--check", "true"])
    model.on("more", "Should I go on?")
    rig.cli("reply", session, "more")
    assert rig.settled(session)["check"]["status"] == "pending"
    Path(rig.script("hook", (gate := rig.gate()).command)).rename(repo / ".git/pre-commit")
    rig.git("config", "core.hooksPath", repo / ".git")
    with rig.start("merge", session, "--force") as merge:
        gate.reached()
        rig.cli("stop", session)
        assert merge.wait() == 1
    assert rig.git("log", "--oneline").count("\n") == 0
