"""What removing a worktree must keep although git does not show it, and which of git's locks are stale."""

import os
import subprocess

import pytest
from agent_board.domain.errors import Code, Refusal
from agent_board.domain.worktree import SetUpPeriod, Target, Worktree
from agent_board.workspace.making import stale_locks, worktrees
from agent_board.workspace.making.mending import git_folder_of
from agent_board.workspace.removing import removal
from agent_board.workspace.removing.retiring import retire_merged, retire_purged
from agent_board.workspace.unseen_files import unseen_files
from attrs import evolve
from support.scratch_repository import VARIABLES, Repository

IGNORED = "*.env\n*.pyc\nnode_modules/\n/build/\n/data/\n/env/\n"


@pytest.fixture
def source(tmp_path):
    return Repository.create(
        tmp_path / "source", {".gitignore": IGNORED, "app": "app\n", "src/build/a": "a\n"}
    )


@pytest.fixture
def worktree(source, tmp_path):
    head = source.run("rev-parse", "HEAD")
    made = Worktree(str(tmp_path / "tree"), "board/task", head, str(source.root), Target("main"), "ready")
    worktrees.register(source.git, made, head)
    worktrees.check_out(source.git, made)
    return made


@pytest.fixture
def tree(worktree, tmp_path):
    return Repository(tmp_path / "tree")


def test_what_tools_can_make_again_goes_with_a_purge(source, worktree, tree, tmp_path):
    made = ["node_modules/a/b", "env/pyvenv.cfg", "env/lib/a", "data/x/CACHEDIR.TAG", "a.pyc"]
    tree.write(dict.fromkeys(made, "made\n"))
    (tree.root / "node_modules/a").chmod(0o555)
    removal.unregister(
        source.git,
        worktree,
        retire_purged(source.git, worktree, "id", "session", force=False),
        operation_id="id",
    )
    removal.delete_set_aside(worktree)
    assert list(tmp_path.iterdir()) == [source.root]


def test_other_ignored_files_stop_a_purge_and_are_moved_aside_by_a_merge(source, worktree, tree, tmp_path):
    mine = ["a.env", "data/results", "src/build/b.env"]
    tree.write(dict.fromkeys([*mine, "data/node_modules/a"], "mine\n"))
    with pytest.raises(Refusal) as refused:
        retire_purged(source.git, worktree, "id", "session", force=False)
    assert (refused.value.code, refused.value.details["files"]) == (Code.WOULD_DESTROY, mine)
    keep = tmp_path / "kept/session/id"
    assert retire_merged(source.git, worktree, "id", worktree.base, keep).moved == mine
    assert [(keep / name).read_text() for name in mine] == ["mine\n"] * 3


def test_what_set_up_made_counts_only_if_changed_afterwards(worktree, tree):
    tree.write({"a.env": "made\n"})
    changed = (tree.root / "a.env").stat().st_ctime_ns
    assert unseen_files(tree.git, evolve(worktree, set_up=SetUpPeriod(changed, changed + 1))) == []
    assert unseen_files(tree.git, evolve(worktree, set_up=SetUpPeriod(0, changed))) == ["a.env"]


def test_a_copied_file_counts_only_if_edited(source, worktree, tree):
    source.write({"a.env": "copy\n", "b.env": "copy\n"})
    tree.write({"a.env": "copy\n", "b.env": "edit\n"})
    assert unseen_files(tree.git, evolve(worktree, copied=("a.env", "b.env"))) == ["b.env"]


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_counts(worktree, tree, mark):
    tree.run("update-index", mark, "app", ".gitignore")
    tree.write({"app": "edited\n"})
    assert unseen_files(tree.git, worktree) == ["app"]


def test_an_ignored_file_in_a_submodule_counts(worktree, tree):
    module = Repository.create(tree.root / "module", {".gitignore": IGNORED})
    tree.commit({".gitmodules": '[submodule "module"]\npath = module\nurl = ./module\n'})
    module.write({"a.env": "mine\n", "node_modules/a": "made\n"})
    assert unseen_files(tree.git, worktree) == ["module/a.env"]


def test_an_ignored_repository_is_kept_whole(worktree, tree):
    clone = Repository.create(tree.root / "data/clone", {"build/source": "mine\n"})
    clone.run("branch", "dist/only-here")
    assert unseen_files(tree.git, worktree) == ["data"]


def test_a_lock_is_cleared_only_once_no_git_could_own_it(source, worktree, tree, monkeypatch):
    monkeypatch.setattr(stale_locks, "_MOMENT", 0.01)
    monkeypatch.setattr(stale_locks, "_PATIENCE", 0.1)
    lock = git_folder_of(worktree) / "refs/heads/board/task.lock"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["git", "update-ref", "--stdin"], cwd=tree.root, env=VARIABLES, **pipes) as git:
        print(f"start\nupdate refs/heads/board/task {worktree.base}\nprepare", file=git.stdin, flush=True)
        assert [git.stdout.readline(), git.stdout.readline()] == ["start: ok\n", "prepare: ok\n"]
        stale_locks.mend_and_unlock(source.git, worktree)
        git.kill()
    assert lock.exists()
    monkeypatch.setattr(stale_locks, "_PATIENCE", 60)
    stale_locks.mend_and_unlock(source.git, worktree)
    assert not lock.exists()


@pytest.mark.skipif(
    os.geteuid() == 0, reason="Root can read anything. scripts/toolchains runs this as nobody"
)
@pytest.mark.parametrize("folder", ["closed", "build/closed"])
def test_a_folder_that_can_not_be_read_counts_as_work(source, worktree, tree, folder):
    tree.write({f"{folder}/work": "work\n"})
    (tree.root / folder).chmod(0)
    try:
        with pytest.raises((Refusal, PermissionError)):
            retire_purged(source.git, worktree, "id", "session", force=False)
    finally:
        (tree.root / folder).chmod(0o755)
    assert (tree.root / folder / "work").exists()
