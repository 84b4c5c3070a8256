"""A git lock on a file server whose clock differs from ours."""

import time

from agent_board.workspace.making import stale_locks
from support.scratch_repository import Repository


def test_the_lock_of_a_running_git_is_kept_though_the_servers_clock_is_behind(tmp_path, monkeypatch):
    repository = Repository.create(tmp_path / "repo", {"a": "a"})
    index = repository.root / ".git/index"
    (lock := index.with_suffix(".lock")).touch()
    # The files keep the real time, and this machine is an hour ahead.
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + 3600)
    monkeypatch.setattr(stale_locks, "_PATIENCE", 0.2)
    for git_started, is_kept in ((time.time() - 1, True), (time.time() + 60, False)):
        monkeypatch.setattr(stale_locks, "_start_times_of_gits", lambda _, start=git_started: [start])
        stale_locks._clear(repository.git, [index], [repository.root])
        assert lock.exists() == is_kept
