"""All worktrees share one stash, and a session must not keep what it takes from the user's part of it."""

import pytest
from agent_board.workspace.runs import shared_stash
from support.made_worktree import MadeWorktree
from support.scratch_repository import Repository


@pytest.fixture
def source(tmp_path):
    return Repository.create(tmp_path / "source", {"app": "app\n"})


@pytest.fixture
def stashed(source):
    """A session's worktree at the start of a run, while the user has an entry in the stash."""
    source.write({"app": "mine\n"})
    source.run("stash", "push", "-m", "precious")
    tree = MadeWorktree(source)
    shared_stash.begin_run(tree.git, 0)
    return tree


@pytest.mark.parametrize(
    ("verb", "log"), [("pop", ""), ("drop", "git stash drop -q"), ("clear", "git stash clear")]
)
def test_an_entry_that_a_session_takes_is_put_back_once(source, stashed, verb, log):
    before = source.run("stash", "list", "--format=%H %gs")
    stashed.run("stash", verb)
    assert "On main: precious" in shared_stash.put_back_taken(stashed.git, "board/tree", lambda _: log)
    assert shared_stash.put_back_taken(stashed.git, "board/tree", lambda _: log) is None
    assert source.run("stash", "list", "--format=%H %gs") == before


def test_the_user_and_the_session_may_each_pop_their_own(source, stashed):
    stashed.write({"app": "work\n"})
    stashed.run("stash")
    assert shared_stash.put_back_taken(stashed.git, "board/tree", lambda _: "git stash") is None
    log = "git stash pop\n" + stashed.run("stash", "pop")
    source.run("stash", "pop")
    assert shared_stash.put_back_taken(stashed.git, "board/tree", lambda _: log) is None
    assert source.run("stash", "list") == ""
