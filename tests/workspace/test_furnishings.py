"""What we, a hook or set-up made in a worktree is no part of the session's work, until it changes it."""

import shutil

import pytest
from agent_board.workspace import furnishings
from agent_board.workspace.making import mending
from support.made_worktree import MadeWorktree
from support.scratch_repository import Repository

ODD = "gen/[a] *é\\ "


@pytest.fixture
def source(tmp_path):
    files = {".gitignore": "node_modules/\n", "app": "app\n", "lock": "1\n", "old": "old\n"}
    return Repository.create(tmp_path / "source", files)


def set_up(tree):
    made = {"node_modules": "-> /nowhere", ODD: "made\n", "gen/b": "made\n", ".venv/lib/a": "a\n"}
    tree.write(made | {"lock": "2\n", "old": None})


@pytest.mark.parametrize("commits", [False, True])
def test_only_what_the_session_changed_is_shown_at_stake_and_committed(source, commits):
    config = (source.root / ".git/config").read_text()
    tree = MadeWorktree(source, set_up=set_up)
    assert (tree.changed(), tree.at_stake()) == ([], [])
    tree.write({"app": "work\n", "gen/new": "work\n", ".venv/lib/b": "installed\n"})
    if commits:
        tree.commit({})
    assert tree.changed() == ["app", "gen/new"]
    assert tree.at_stake() == ([] if commits else ["app", "gen/new"])
    assert tree.committed() == tree.committed() == ["app", "gen/new"]
    assert (tree.changed(), tree.at_stake(), tree.read("lock")) == (["app", "gen/new"], [], "2\n")
    assert tree.run("log", "--oneline", "--", "node_modules", "gen/b", ".venv") == ""
    source.write({"gen/b": "mine\n"})
    assert source.run("status", "--short") == "?? gen/"
    tree.remove()
    assert (source.root / ".git/config").read_text() == config


def test_a_furnishing_that_the_session_changes_or_adds_on_purpose_is_its_work(source):
    tree = MadeWorktree(source, set_up=set_up)
    tree.write({"lock": "3\n", ODD: "changed\n", "gen/b": "made\n"})
    assert tree.changed() == tree.at_stake() == [ODD, "lock"]
    tree.run("add", "--force", "gen/b")
    assert tree.committed() == [ODD, "gen/b", "lock"]


def test_the_users_own_global_patterns_still_apply(source, tmp_path):
    (tmp_path / "ignore").write_text("*.swp")
    source.run("config", "core.excludesFile", tmp_path / "ignore")
    tree = MadeWorktree(source, set_up=lambda tree: tree.write({"made": "made\n"}))
    tree.write({"a.swp": "x"})
    assert tree.run("status", "--short") == ""


def test_what_a_hook_makes_is_no_work_even_if_it_fails_or_a_pattern_asks_for_it(source):
    source.commit({".gitignore": "!wanted\n"})
    source.write({".git/hooks/post-checkout": "#!/bin/sh\ntouch wanted; echo 2 > lock; echo no >&2; exit 7"})
    tree = MadeWorktree(source)
    assert tree.note == "The post-checkout hook exited with status 7: no."
    assert (tree.read("wanted"), tree.changed(), tree.at_stake(), tree.committed()) == ("", [], [], [])


def test_a_fork_gets_the_work_and_not_the_furnishings(source):
    origin = MadeWorktree(source, set_up=set_up)
    origin.write({"app": "work\n", "new": "work\n"})
    assert not (MadeWorktree(source, "bare", seed=origin.seed()).root / "gen").exists()
    fork = MadeWorktree(source, "fork", seed=origin.seed(), set_up=set_up)
    assert fork.changed() == fork.committed() == ["app", "new"]


@pytest.mark.parametrize("swept", [False, True])
@pytest.mark.parametrize("merge_option", ["--no-commit", "--commit"])
def test_the_users_own_commit_of_the_same_change_is_never_undone(source, swept, merge_option):
    tree = MadeWorktree(source, set_up=lambda tree: tree.write({"lock": "2\n", "made": "made\n"}))
    tree.write({"app": "work\n"})
    tree.run("commit", "-m", "Work", "--all" if swept else "app")
    source.commit({"lock": "2\n", "made": "made\n"})
    furnishings.make_way(tree.git, source.git.commit("main"))
    tree.run("merge", merge_option, "main")
    assert tree.changed() == tree.committed() == ["app"]


def test_a_repository_that_set_up_cloned_stops_no_merge_until_it_has_work(source):
    tree = MadeWorktree(source, set_up=lambda tree: tree.run("clone", source.root, "vendor/lib"))
    assert (tree.changed(), tree.at_stake(), tree.committed()) == ([], [], [])
    tree.write({"vendor/lib/app": "work\n"})
    assert tree.at_stake() == ["vendor/lib/"]


def test_furnishings_are_found_again_when_git_has_lost_its_record(source):
    tree = MadeWorktree(source, set_up=lambda tree: tree.write({"node_modules": "-> /", "lock": "2\n"}))
    tree.write({"new": "work\n", "old": None})
    shutil.rmtree(source.root / ".git/worktrees")
    mending.mend(source.git, tree.worktree)
    assert tree.committed() == ["new", "old"]
