"""Merges and purges destroy nothing that exists nowhere else, and leave the user's checkout whole."""

import os
import signal
from pathlib import Path

import pytest
from support.rig import alive, bash, eventually
from support.work import hook, isolated, isolated_job, smudge_filter, snapshot

TWENTY_FILES = "for n in $(seq 10 29); do echo $n > $n.dat; done; echo changed >> app.txt"


def kept(rig, session):
    folder = rig.store / "kept" / session
    return {path.name: path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_purging_a_chain_spares_work_done_after_its_merge(rig, repo, model):
    first, tree = isolated(rig, bash("touch one"))
    second = rig.finish("second", "--after", first)["id"]
    rig.cli("merge", second)
    model.on("more", bash("echo precious > two"))
    rig.cli("reply", second, "more")
    rig.settled(second)
    assert "two" in rig.refused("rm", "--purge", second, first)
    assert [row["id"] for row in rig.rows()] == [second]
    assert "two" in rig.refused("rm", "--purge", second)
    assert (tree / "two").read_text() == "precious\n"


def test_a_half_removed_worktree_is_never_taken_for_work(rig, repo, model):
    rig.commit({f"d{n // 100}/{n}": "x" for n in range(3000)}, message="Add many files")
    session, tree = isolated(rig, bash("touch one"))
    supervisor, folders = rig.address.pid(), list(tree.glob("d*"))
    with rig.start("merge", session) as merge:
        # Without a pause, as the removal is over in a moment.
        while all(map(os.path.exists, folders)) and merge.poll() is None:
            pass
        os.kill(supervisor, signal.SIGKILL)
        merge.kill()
    eventually(lambda: not alive(supervisor))
    model.on("more", bash("touch two"))
    rig.cli("reply", session, "more")
    rig.settled(session)
    rig.cli("merge", session)
    assert len(rig.git("ls-tree", "-r", "main").splitlines()) == 3000 + len(["app", "lib", "one", "two"])
    eventually(lambda: not rig.left_in_trees(), "the worktrees to be removed")


def test_a_filter_that_fails_midway_leaves_the_checkout_untouched(rig, repo):
    smudge_filter(rig, '[ "$1" != 20.dat ] || exit 1')
    session, _ = isolated_job(rig, TWENTY_FILES)
    before = snapshot(rig)
    assert "Nothing was merged" in rig.refused("merge", session)
    assert snapshot(rig) == before


def test_a_merge_that_a_kill_interrupts_is_finished_by_the_next_supervisor(rig, repo):
    gate = rig.gate()
    smudge_filter(rig, f'[ "$1" != 20.dat ] || ({gate.command}) >&2')
    session, _ = isolated_job(rig, TWENTY_FILES)
    before = snapshot(rig)
    with rig.start("merge", session):
        gate.reached()
        rig.close()
    assert snapshot(rig) == before
    (repo / "src/lib.txt").write_text("edited since")
    gate.open()
    rig.until(session, lambda row: row["landing"]["status"] == "landed")
    assert (len(list(repo.glob("*.dat"))), rig.git("status", "-s")) == (20, "M src/lib.txt")


def test_a_commit_made_during_the_merge_is_kept_and_the_row_says_so(rig, repo):
    session, tree = isolated_job(rig, "touch one")
    hook(rig, "post-merge", (gate := rig.gate()).command)
    with rig.start("merge", session) as merge:
        gate.reached()
        rig.commit({"late": "precious"}, tree)
        gate.open()
        assert "kept" in merge.communicate()[0]
    row = rig.show(session)
    assert row["worktree"]["status"] == "ready"
    assert "kept" in " ".join(row["notes"])
    assert row["state"] == "idle"
    rig.cli("merge", session)
    assert (repo / "late").read_text() == "precious"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("echo precious > notes.md", "notes.md"),
        ("git update-index --assume-unchanged app.txt; echo precious > app.txt", "app.txt"),
    ],
)
def test_what_git_does_not_show_stops_a_purge_and_is_moved_aside_by_a_merge(rig, repo, command, name):
    rig.commit({".gitignore": "notes.md\nnode_modules/\n"})
    session, tree = isolated_job(rig, f"mkdir node_modules; touch node_modules/left-pad; {command}")
    refusal = rig.refused("rm", "--purge", session)
    assert name in refusal
    assert "node_modules" not in refusal
    said = rig.cli("merge", session).stdout
    assert name in said
    assert str(rig.store / "kept" / session) in said
    assert kept(rig, session) == {name: "precious\n"}
    assert not tree.exists()
    rig.cli("rm", "--purge", session)
    assert not (rig.store / "kept" / session).exists()


def test_nothing_is_removed_under_a_reader(rig, repo, model):
    session, tree = isolated_job(rig, "true")
    reader = rig.run((gate := rig.gate()).command, "--shell", "--cwd", tree / "src")
    gate.reached()
    assert reader in rig.refused("rm", "--purge", session)
    assert reader in rig.refused("rm", "--purge", "--force", session)
    assert not rig.show(session)["archived"]
    gate.open()
    rig.settled(reader)
    rig.cli("rm", "--purge", session)
    assert not tree.exists()


def test_purges_that_race_leave_neither_rows_nor_files(rig, repo):
    first, _ = isolated_job(rig, "true")
    second = rig.finish("true", "--shell", "--after", first)["id"]
    for purge in [rig.start("rm", "--purge", each) for each in (first, second, first, second)]:
        assert "Internal" not in purge.communicate()[0]
    assert (rig.rows("--all"), rig.left_in_trees(), rig.git("branch")) == ([], [], "* main")


def test_a_purge_that_a_kill_interrupts_is_finished_by_the_next_supervisor(rig, repo):
    session, _ = isolated_job(rig, "true")
    branch_goes = f"grep -q ' 0* refs/heads/board/' || exit 0; {(gate := rig.gate()).command}"
    hook(rig, "reference-transaction", branch_goes)
    with rig.start("rm", "--purge", session):
        gate.reached()
        rig.close()
    gate.open()
    eventually(lambda: not rig.rows("--all"), "the row to go")
    assert (rig.left_in_trees(), rig.git("branch")) == ([], "* main")


def test_a_removal_that_fails_says_so_and_keeps_the_row(rig, repo):
    session, _ = isolated_job(rig, "true")
    refusing = hook(rig, "reference-transaction", "echo branches are frozen >&2; exit 1")
    assert "frozen" in rig.refused("rm", "--purge", session)
    assert Path(rig.show(session)["output_file"]).exists()
    refusing.unlink()
    rig.cli("rm", "--purge", session)
    assert (rig.rows("--all"), rig.left_in_trees(), rig.git("branch")) == ([], [], "* main")


def test_a_purge_says_that_the_repository_is_gone_rather_than_guess_what_is_unmerged(rig, repo):
    session, tree = isolated_job(rig, "touch one")
    rig.project = repo.rename(rig.home / "moved")
    assert "Put the repository back" in rig.refused("rm", "--purge", session)
    assert (tree / "one").exists()


@pytest.mark.parametrize("afterwards", ["git submodule deinit -f lib", 'rm -rf "$PWD"'])
def test_a_submodules_commits_outlive_its_folder(rig, repo, afterwards):
    (library := rig.home / "library").mkdir()
    rig.git("init", cwd=library)
    rig.commit({"code": "v1"}, library)
    rig.git("-c", "protocol.file.allow=always", "submodule", "add", library, "lib")
    rig.git("commit", "-m", "Add the library")
    bump = "(cd lib; echo v2 > code; git commit -qam precious); git commit -qam Bump"
    session, _ = isolated_job(rig, f"{bump}; {afterwards}")
    assert "precious in the submodule lib" in rig.refused("rm", "--purge", session)
    assert "kept" not in rig.cli("merge", session).stdout
    rig.git("submodule", "update", "--init")
    assert (repo / "lib/code").read_text() == "v2\n"
