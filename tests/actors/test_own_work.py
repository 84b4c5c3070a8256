"""That `diff`, `merge` and `push` agree on what is a session's own work, and take nothing else."""

import re

import pytest
from agent_board.domain.review.discarding import DiscardRequest
from agent_board.domain.session import commands
from agent_board.protocol.changes import Diff
from agent_board.protocol.landing import Push
from agent_board.protocol.request import new_id
from agent_board.protocol.review import Discard
from agent_board.protocol.sessions import Act
from agent_board.protocol.starting import Fork
from support.landing import go_on, merge_all, work, worktree_of
from support.scripted_pi import Gate


@pytest.fixture
def origin(tree, repo):
    tree.commit({".gitignore": ".env\n"})
    tree.git("init", "--bare", bare := tree.home / "origin.git")
    tree.git("remote", "add", "origin", bare)
    tree.git("push", "--set-upstream", "origin", "main")
    return bare


async def in_diff(tree, session, run=None):
    return re.findall(r"(?m)^diff --git a/(\S+)", await tree.ask(Diff(session, run)))


async def fork_of(tree, session):
    return (await tree.ask(Fork(session, new_id())))["id"]


def all_text_in(tree, repository, ref="--all"):
    return tree.git("-C", repository, "log", "--patch", "-m", ref)


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("step", [1, -1], ids=["original first", "fork first"])
async def test_what_has_landed_of_a_fork_or_its_original_is_the_base_of_the_other(tree, repo, together, step):
    original = await work(tree, "task", {"kept": "kept\n", "dropped": "dropped\n"})
    fork = await fork_of(tree, original)
    (worktree_of(tree, fork) / "dropped").unlink()
    (worktree_of(tree, original) / "later").write_text("later\n")
    first, second = [original, fork][::step]
    if together:
        assert await merge_all(tree, first, second, squash=True) == [None, None]
    else:
        assert await merge_all(tree, first, squash=True) == [None]
        assert await in_diff(tree, second) == (["dropped"] if second == fork else ["dropped", "later"])
        assert await merge_all(tree, second, squash=True) == [None]
    assert {"kept", "later"} <= set(tree.git("ls-files").split())
    assert (repo / "dropped").exists() is (second == original)


async def test_work_that_was_split_between_a_fork_and_its_original_all_lands(tree, repo):
    original = await work(tree, "task", {"a": "a\n", "b": "b\n"})
    fork = await fork_of(tree, original)
    for session, path in ((original, "b"), (fork, "a")):
        await tree.ask(Discard(session, DiscardRequest(new_id(), (path,))))
    assert await merge_all(tree, original, fork) == [None, None]
    assert {"a", "b"} <= set(tree.git("ls-files").split())


async def test_taking_back_a_part_of_a_squashed_pull_request_is_work(tree, repo, origin):
    session = await work(tree, "task", {"app.txt": "debug\n", "other": "other\n"})
    before = (repo / "app.txt").read_text()
    tree.git("merge", "--squash", (await tree.ask(Push(session)))["branch"])
    tree.git("commit", "-m", "Squashed")
    await go_on(tree, session, {"app.txt": before})
    tree.git("commit", "-am", "No debug", cwd=worktree_of(tree, session))
    assert await in_diff(tree, session) == ["app.txt"]
    assert await merge_all(tree, session) == [None]
    assert (repo / "app.txt").read_text() == before


async def test_what_a_fork_has_of_its_origin_is_its_work_again_after_an_unmerge(tree, repo):
    base = await work(tree, "base")
    follower = await fork_of(tree, base)
    await go_on(tree, follower, {"own": "own\n"})
    await go_on(tree, base, {"base": "changed\n"})
    assert await merge_all(tree, base) == [None]
    assert await in_diff(tree, follower) == ["own"]
    await tree.act(base, commands.Unmerge())
    assert await in_diff(tree, follower) == ["base", "own"]


async def test_steps_after_one_session_both_land_after_a_reply_has_changed_its_file(tree, repo):
    base = await work(tree, "base")
    steps = [await fork_of(tree, base) for _ in range(2)]
    for number, step in enumerate(steps):
        await go_on(tree, step, {f"step-{number}": "step\n"})
    await go_on(tree, base, {"base": "changed\n"})
    for session in (base, *steps):
        assert await merge_all(tree, session) == [None]
    assert (repo / "base").read_text() == "changed\n"


async def test_a_reply_after_a_squashed_pull_request_is_all_that_is_left_to_land(tree, repo, origin):
    session = await work(tree, "task", {"app.txt": "first\n", "other": "other\n"})
    tree.git("merge", "--squash", (await tree.ask(Push(session)))["branch"])
    tree.git("commit", "-m", "Squashed")
    await go_on(tree, session, {"app.txt": "second\n"})
    assert await in_diff(tree, session) == ["app.txt"]
    assert await merge_all(tree, session) == [None]
    assert (repo / "app.txt").read_text() == "second\n"


@pytest.mark.parametrize("branch", ["main", "origin/main"])
async def test_what_a_run_merges_in_is_in_no_diff(tree, repo, origin, branch):
    session = await work(tree, "task")
    tree.commit({"theirs": "theirs\n"})
    if branch != "main":
        tree.git("push")
        tree.git("reset", "--hard", "HEAD~")
        tree.commit({"unpushed": "unpushed\n"})
    tree.pi.on("update", gate := Gate())
    await tree.send(session, "update")
    await tree.reached(gate)
    tree.git("merge", branch, cwd=worktree_of(tree, session))
    (worktree_of(tree, session) / "more").write_text("more\n")
    gate.open()
    await tree.settled(session)
    assert [await in_diff(tree, session), await in_diff(tree, session, 2)] == [["more", "task"], ["more"]]


async def test_an_old_file_with_crlf_under_a_newer_rule_is_no_work(tree, repo):
    (repo / "old.txt").write_bytes(b"one\r\ntwo\r\n")
    tree.git("add", ".")
    tree.git("commit", "-m", "Old")
    (repo / ".gitattributes").write_text("*.txt text eol=lf\n")
    tree.git("add", ".gitattributes")
    tree.git("commit", "-m", "Rule")
    session = await work(tree, "task")
    (worktree_of(tree, session) / "old.txt").touch()
    assert await in_diff(tree, session) == ["task"]
    assert (await tree.act(session, commands.Merge()))["state"] == "completed"
    assert tree.git("diff", "--name-only", "HEAD~", "HEAD") == "task"


async def test_a_reply_after_its_target_was_renamed_has_the_merged_work(tree, repo):
    session = await work(tree, "task")
    await tree.act(session, commands.Merge())
    tree.git("branch", "--move", "trunk")
    await go_on(tree, session, {"more": "more\n"})
    assert (worktree_of(tree, session) / "task").exists()


@pytest.mark.parametrize("verb", ["push", "merge"])
async def test_a_copied_file_and_its_secret_are_in_no_commit(tree, repo, origin, verb):
    (repo / ".env").write_text("DEBUG=true\nJWT_SECRET=changeme\nSTRIPE_KEY_LIVE=sk-12345678\n")
    tree.git("config", "agent-board.setup", 'cp "$AGENT_BOARD_SOURCE/.env" .')
    session = await work(
        tree, "task", {".gitignore": "other\n", ".env.example": "DEBUG=true\nJWT_SECRET=changeme\n"}
    )
    folder = worktree_of(tree, session)
    tree.commit({".env.bak": (folder / ".env").read_text()}, cwd=folder)
    tree.git("add", ".env", cwd=folder)
    tree.git("commit", "--allow-empty", "-m", "All", cwd=folder)
    request = Push(session, as_is=True) if verb == "push" else Act(session, commands.Merge())
    assert ".env.bak has a secret" in str(await tree.refused(request))
    (folder / ".env.bak").unlink()
    await tree.ask(request)
    published = all_text_in(tree, origin) if verb == "push" else all_text_in(tree, repo, "main")
    assert "+DEBUG=true" in published and "sk-123" not in published


@pytest.mark.parametrize("is_dropped", [False, True])
async def test_a_push_names_the_users_unpushed_commits_and_refuses(tree, repo, origin, is_dropped):
    tree.commit({"private": "private\n"}, message="Private")
    session = await work(tree, "task")
    if is_dropped:
        tree.git("reset", "--hard", "HEAD~")
    assert "Private" in str(await tree.refused(Push(session)))
    assert "private" not in all_text_in(tree, origin)
    assert (await tree.ask(Push(session, as_is=True)))["pushed"]


async def test_what_was_discarded_is_in_no_commit_unless_it_was_pushed_which_is_said(tree, repo, origin):
    async def discard(path):
        return (await tree.ask(Discard(session, DiscardRequest(new_id(), (path,)))))["was_pushed"]

    session = await work(tree, "task", {"early": "early\n", "kept": "kept\n"})
    assert (await tree.ask(Push(session)))["files"] == ["early", "kept"]
    tree.commit({"keys.txt": "hunter2\n", "more": "more\n"}, cwd=worktree_of(tree, session))
    assert [await discard("keys.txt"), await discard("early")] == [False, True]
    assert (await tree.ask(Push(session)))["folded"]
    assert "+more" in all_text_in(tree, origin) and "hunter2" not in all_text_in(tree, origin)
    await tree.act(session, commands.Merge())
    assert "early" not in all_text_in(tree, repo, "main")


async def test_an_undo_gives_back_what_a_filter_strips_and_a_failed_discard_changes_nothing(tree, repo):
    tree.git("config", "filter.strip.clean", "grep -v output")
    tree.commit({".gitattributes": "*.nb filter=strip\n", "a.nb": "old\n", "z.nb": "old\n"})
    files = {"a.nb": "new\noutput\n", "z.nb": "new\n", "added/b": "b\n"}
    session = await work(tree, "task", files)

    def on_disk():
        return {name: (worktree_of(tree, session) / name).read_text() for name in files}

    tree.git("config", "filter.strip.required", "true")
    tree.git("config", "filter.strip.smudge", "[ %f != z.nb ] && cat")
    await tree.refused(Discard(session, DiscardRequest(new_id(), (".",))))
    assert on_disk() == files
    tree.git("config", "filter.strip.smudge", "cat")
    await tree.ask(Discard(session, DiscardRequest(new_id(), (".",))))
    assert await in_diff(tree, session) == []
    await tree.ask(Discard(session, DiscardRequest(new_id(), undo=True)))
    assert on_disk() == files


async def test_a_diff_that_git_can_not_stage_is_an_error(tree, repo):
    session = await work(tree, "task")
    (worktree_of(tree, session) / "GIT~1").mkdir()
    (worktree_of(tree, session) / "GIT~1/file").write_text("work\n")
    assert "GIT~1" in str(await tree.refused(Diff(session)))
