"""What lands is what `diff` showed, in commits that the user's hooks have seen, and it can be taken back."""

import itertools

import pytest
from agent_board.domain.errors import Code
from agent_board.domain.session import commands
from agent_board.protocol.changes import Diff
from agent_board.protocol.sessions import Act, Purge
from support.landing import at_rest, count_checks, landing_of, merge_all, work, worktree_of
from support.thorough import STRIDE


def add_hook(tree, name, script):
    hook = tree.project / ".git/hooks" / name
    hook.write_text(f"#!/bin/sh\n{script}\n")
    hook.chmod(0o755)


def subjects(tree, *options):
    return tree.git("log", "--format=%s", *options).splitlines()


@pytest.mark.parametrize("squash", [False, True])
async def test_the_message_hook_sees_every_commit_and_a_message_can_be_given(tree, repo, squash):
    session = await work(tree, "file")
    tree.commit({"file": "work\n"}, cwd=worktree_of(tree, session), message="feat: committed")
    tree.commit({"mine": "x"})
    add_hook(
        tree,
        "commit-msg",
        'grep -q "^feat: " "$1" || { echo "say feat" >&2; exit 1; }\nprintf "\\nSeen: yes\\n" >> "$1"',
    )
    assert await merge_all(tree, session, squash=squash) == [Code.GIT_FAILED]
    assert "say feat" in landing_of(tree, session)["reason"]
    assert await merge_all(tree, session, squash=squash, message="feat: -x $(id)\r\n\r\n# Body") == [None]
    assert tree.git("log", "-1", "--format=%B") == "feat: -x $(id)\n\n# Body\n\nSeen: yes"


@pytest.mark.parametrize("how", ["reset", "amend"])
async def test_a_commit_that_the_user_has_dropped_does_not_come_back(tree, repo, how):
    tree.commit({"secret": "x", "kept": "x"}, message="Leak")
    session = await work(tree, "file")
    if how == "reset":
        tree.git("reset", "--hard", "HEAD~")
    else:
        tree.git("rm", "-q", "secret")
        tree.git("commit", "--amend", "-m", "No leak")
    before = tree.git("rev-parse", "main")
    assert await merge_all(tree, session) == [None]
    assert tree.git("diff", "--name-only", before, "main") == "file"
    assert "Leak" not in subjects(tree)


async def test_work_that_needs_a_dropped_commit_is_sent_back_to_be_rebased(tree, repo):
    tree.commit({"dropped": "one\n"})
    session = await work(tree, "task", {"dropped": "two\n", "file": "x"})
    tree.git("reset", "--hard", "HEAD~")
    assert await merge_all(tree, session, resolve=True) == [None]
    await tree.settled(session)
    assert "git rebase --onto main" in tree.said(session)[-1]
    folder = worktree_of(tree, session)
    tree.git("reset", "--hard", "main", cwd=folder)
    (folder / "file").write_text("x")
    assert "dropped" not in await tree.ask(Diff(session))
    assert await merge_all(tree, session) == [None]
    assert (repo / "file").exists() and not (repo / "dropped").exists()


async def test_the_commits_of_another_branch_that_the_session_ends_on_are_refused_by_name(tree, repo):
    tree.git("switch", "-c", "experiment")
    tree.commit({"half-done": "x"}, message="Half done")
    tree.git("switch", "main")
    experiment, session = tree.git("rev-parse", "experiment"), await work(tree, "file")
    tree.git("switch", "experiment", cwd=worktree_of(tree, session))
    refusal = await tree.refused(Act(session, commands.Merge()))
    assert "Half done" in str(refusal) and "experiment" in str(refusal)
    assert tree.git("rev-parse", "experiment") == experiment


async def test_work_on_a_branch_of_the_sessions_own_making_lands(tree, repo):
    session = await work(tree, "file")
    folder = worktree_of(tree, session)
    tree.git("switch", "-c", "feature", cwd=folder)
    tree.commit({"committed": "x"}, cwd=folder)
    (folder / "pending").write_text("x")
    assert await merge_all(tree, session) == [None]
    assert {"file", "committed", "pending"} <= set(tree.git("ls-files").split())


@pytest.mark.parametrize("has_diverged", [False, True])
async def test_what_came_from_upstream_neither_lands_nor_is_reverted(tree, repo, has_diverged):
    tree.commit({"theirs": "x"}, message="Theirs")
    tree.git("update-ref", "refs/remotes/origin/main", "HEAD")
    tree.git("reset", "--hard", "HEAD~")
    session = await work(tree, "file")
    tree.git("merge", "origin/main", cwd=worktree_of(tree, session))
    if has_diverged:
        tree.commit({"mine": "x"})
    assert await merge_all(tree, session) == [None]
    assert not (repo / "theirs").exists()
    await tree.act(session, commands.Unmerge())
    assert tree.git("diff", "--name-status", "HEAD~") == "D\tfile"
    assert await merge_all(tree, session) == [None]
    assert tree.git("diff", "--name-status", "HEAD~") == "A\tfile"


async def test_a_hook_that_empties_the_message_refuses_the_commit(tree, repo):
    session = await work(tree, "file")
    tree.git("add", "file", cwd=worktree_of(tree, session))
    tree.git("commit", "-m", "Own", cwd=worktree_of(tree, session))
    add_hook(tree, "commit-msg", ': > "$1"')
    refusal = await tree.refused(Act(session, commands.Merge(squash=True)))
    assert "message empty" in str(refusal) and not (repo / "file").exists()


@pytest.mark.parametrize("target", ["gone", "detached"])
async def test_what_each_session_is_told_to_merge_by_hand_has_its_work(tree, repo, target):
    if target == "detached":
        tree.git("switch", "--detach")
    sessions = {name: await work(tree, name) for name in ("first", "second", "strayed")}
    strayed = worktree_of(tree, sessions["strayed"])
    tree.git("commit", "--allow-empty", "-m", "Left behind", cwd=strayed)
    tree.git("switch", "--detach", "HEAD~", cwd=strayed)
    tree.git("branch", "-m", "main", "renamed")
    assert await merge_all(tree, *sessions.values()) == [Code.WRONG_STATE] * 3
    for name, session in sessions.items():
        holder = landing_of(tree, session)["reason"].removesuffix(" by hand.").split()[-1]
        assert (holder == tree.row(session)["worktree"]["branch"]) == (name != "strayed")
        tree.git("merge", holder)
        assert (repo / name).read_text() == "work\n"


async def test_an_unmerge_whose_target_is_gone_names_no_branch_to_merge(tree, repo):
    await merge_all(tree, session := await work(tree, "file"))
    tree.git("branch", "-m", "renamed")
    refusal = await tree.refused(Act(session, commands.Unmerge()))
    assert str(refusal).endswith("Restore it, then unmerge again.")


@pytest.mark.parametrize("squash", [False, True])
async def test_unmerge_reverts_one_landing_of_a_batch_and_merging_again_brings_it_back(tree, repo, squash):
    sessions = [await work(tree, name) for name in "abc"]
    await merge_all(tree, *sessions, squash=squash)
    for session, name in zip(sessions[:2], "ab", strict=True):
        before = tree.git("rev-parse", "main")
        row = await tree.act(session, commands.Unmerge())
        assert (
            tree.git("rev-parse", "main~") == before
            and tree.git("diff", "--name-status", before) == f"D\t{name}"
        )
        assert (row["landing"]["status"], row["state"]) == ("reverted", "idle")
        assert "deleted" not in " ".join(row["notes"])
        assert (worktree_of(tree, session) / name).exists()
        await tree.until(session, lambda row: row["changes"]["files"] == 1)
        assert f"+++ b/{name}" in await tree.ask(Diff(session))
    assert await merge_all(tree, *sessions[:2]) == [None, None]
    assert {"a", "b", "c"} <= set(tree.git("ls-files").split())


async def test_an_unmerge_that_breaks_the_check_or_conflicts_leaves_the_row_landed(tree, repo):
    session = await work(tree, "file")
    assert (await tree.refused(Act(session, commands.Unmerge()))).code is Code.WRONG_STATE
    await merge_all(tree, session)
    count_checks(tree, "[ -e file ]")
    assert (await tree.refused(Act(session, commands.Unmerge()))).code is Code.CHECK_NOT_PASSED
    tree.commit({"file": "later\n"})
    assert (await tree.refused(Act(session, commands.Unmerge()))).code is Code.CONFLICT
    assert landing_of(tree, session)["status"] == "landed" and (repo / "file").read_text() == "later\n"


async def test_an_unmerge_reverts_once_whichever_write_a_kill_follows(tree, repo):
    for number in itertools.count(0, STRIDE):
        session = await work(tree, name := f"file-{number}")
        await merge_all(tree, session)
        before, unmerge = tree.git("rev-parse", "main"), commands.Unmerge(key=name)
        tree.store.block(skip=number, written=True)
        pending = tree.begin(Act(session, unmerge))
        await tree.clock.until(
            lambda pending=pending: tree.store.blocked or pending.done, "a write", within=60
        )
        if pending.done:
            tree.store.release()
            break
        await tree.kill_and_restart()
        await at_rest(tree)
        assert (await tree.act(session, unmerge))["landing"]["status"] == "reverted", number
        assert tree.git("rev-parse", "main~") == before and not (repo / name).exists()
        assert await merge_all(tree, session) == [None] and (repo / name).exists()
    assert number > 8


async def test_landed_work_is_given_back_after_a_reset_and_a_gc_though_no_ref_of_ours_kept_it(tree, repo):
    session = await work(tree, "file")
    await merge_all(tree, session)
    await at_rest(tree)
    assert tree.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    for command in ("reset --hard HEAD~", "reflog expire --expire=now --all", "gc --prune=now"):
        tree.git(*command.split())
    (repo / ".git/ORIG_HEAD").unlink()
    assert await merge_all(tree, session) == [None]
    assert (repo / "file").read_text() == "work\n"
    tree.git("fsck", "--strict")
    await tree.ask(Purge(session))
    assert list(tree.root.glob("records/*/")) == []
