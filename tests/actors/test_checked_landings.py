"""That a target moves only to a tree which a fresh clone would pass, and never to an unresolved conflict."""

import shutil

import pytest
from agent_board.domain.errors import Code
from agent_board.domain.session import commands
from agent_board.protocol.changes import Diff
from agent_board.protocol.landing import Check
from agent_board.protocol.request import new_id
from agent_board.protocol.sessions import Act, Purge
from agent_board.protocol.starting import Fork
from support.landing import count_checks, landing_of, merge_all, work, worktree_of


async def test_work_that_needs_an_ignored_file_is_turned_back_naming_it_and_the_file_is_kept(tree, repo):
    tree.commit({".gitignore": "coverage/\n"})
    count_checks(tree, "[ ! -e uses ] || cat shop/coverage/plans.py")
    session = await work(tree, "task", {"uses": "", "shop/coverage/plans.py": "plans\n"})
    assert await merge_all(tree, session) == [Code.CHECK_NOT_PASSED]
    assert "don't land: shop/coverage" in landing_of(tree, session)["reason"]
    assert await merge_all(tree, session, force=True) == [None]
    assert [each.read_text() for each in tree.root.glob("kept/**/plans.py")] == ["plans\n"]


async def test_what_a_check_has_made_goes_with_the_worktree_unless_it_was_edited(tree, repo):
    tree.commit({".gitignore": "dist/\n"})
    count_checks(tree, "mkdir -p dist; date > dist/a; date > dist/b")
    session = await work(tree, "task")
    await tree.ask(Check(session))
    (worktree_of(tree, session) / "dist/b").write_text("edited\n")
    assert await merge_all(tree, session) == [None]
    assert [each.name for each in tree.root.glob("kept/**/dist/*")] == ["b"]


async def test_generated_code_is_generated_from_the_tree_that_would_land(tree, repo):
    tree.commit({".gitignore": "generated\n", "schema": "good\n"})
    tree.git("config", "agent-board.setup", "[ -e generated ] || cp schema generated")
    count_checks(tree, "grep good generated")
    first, second = await work(tree, "first"), await work(tree, "second", {"schema": "bad\n"})
    assert await merge_all(tree, first) + await merge_all(tree, second) == [None, Code.CHECK_NOT_PASSED]


async def test_a_worktree_is_set_up_again_once_it_has_taken_in_the_target(tree, repo):
    tree.commit({".gitignore": "installed\n", "needs": "one\n"})
    tree.git("config", "agent-board.setup", f"cp needs installed; cp needs lock; echo >> {tree.home}/set-ups")
    count_checks(tree, "cmp needs installed")
    session = await work(tree, "task")
    tree.commit({"needs": "two\n"})
    tree.git("merge", "main", cwd=worktree_of(tree, session))
    assert [(await tree.ask(Check(session)))["status"] for _ in range(2)] == ["passed"] * 2
    assert len((tree.home / "set-ups").read_text()) == 2
    assert "lock" not in await tree.ask(Diff(session))


async def test_a_check_that_repairs_a_tracked_file_turns_the_work_back(tree, repo):
    session = await work(tree, "task", {"app.txt": "untidy\n"})
    count_checks(tree, "sed -i s/untidy/tidy/ app.txt")
    assert await merge_all(tree, session) == [Code.CHECK_NOT_PASSED]
    assert "The check changed app.txt" in landing_of(tree, session)["reason"]
    await tree.ask(Check(session))
    assert await merge_all(tree, session) == [None]
    assert (repo / "app.txt").read_text() == "tidy\n"


@pytest.mark.parametrize(
    ("attribute", "is_committed"), [("text", True), ("-diff", True), ("-diff", False), ("-merge", False)]
)
async def test_a_conflict_that_was_not_resolved_never_lands(tree, repo, attribute, is_committed):
    tree.commit({".gitattributes": f"app.txt {attribute}\n"})
    session = await work(tree, "task", {"app.txt": "ours\n"})
    tree.commit({"app.txt": "theirs\n"})
    script = "git commit -qam Ours; git merge main; " + ("git commit -qam Merged" if is_committed else "true")
    tree.git("-c", f"alias.both=!{script}", "both", cwd=worktree_of(tree, session))
    assert "app.txt" in str(await tree.refused(Act(session, commands.Merge(force=True))))
    (worktree_of(tree, session) / "app.txt").write_text("both\n")
    assert await merge_all(tree, session) == [None]


async def test_a_file_about_conflict_markers_lands(tree, repo):
    session = await work(tree, "task", {"app.txt": "<<<<<<< HEAD\nleft\n=======\nright\n>>>>>>> main\n"})
    assert await merge_all(tree, session) == [None]


async def test_the_targets_attributes_decide_a_merge_whatever_branch_the_user_is_on(tree, repo):
    tree.git("branch", "older")
    tree.commit({".gitattributes": "app.txt merge=union\n"})
    session = await work(tree, "task", {"app.txt": "ours\n"})
    tree.commit({"app.txt": "theirs\n"})
    tree.git("switch", "older")
    await tree.act(session, commands.Merge())
    assert tree.git("show", "main:app.txt") == "theirs\nours"


async def test_only_a_few_commit_hooks_run_at_once(tree, repo):
    sessions = [await work(tree, f"task-{number}", fence=False) for number in range(7)]
    (running := tree.home / "running").mkdir()
    script = f"touch {running}/$$; sleep 0.2; ls {running} | wc -l >> {tree.home}/counts; rm {running}/$$"
    (hook := repo / ".git/hooks/pre-commit").write_text(f"#!/bin/sh\n{script}\n")
    hook.chmod(0o755)
    assert not any(await merge_all(tree, *sessions))
    assert max(map(int, (tree.home / "counts").read_text().split())) <= 4


async def test_a_deleted_folder_with_recorded_work_is_neither_merged_nor_purged(tree, repo):
    session = await work(tree, "task")
    shutil.rmtree(worktree_of(tree, session))
    for request in (Act(session, commands.Merge()), Purge(session)):
        assert f"fork {session} --at 1" in str(await tree.refused(request))
    fork = (await tree.ask(Fork(session, new_id(), at=1)))["id"]
    assert await merge_all(tree, fork) == [None]
    assert (repo / "task").exists()


@pytest.mark.parametrize(
    "botch", ["sed -i '/^<<</d' app.txt", "sed -i '/^>>>/d' app.txt", "mv app.txt moved"]
)
async def test_a_conflict_that_was_half_resolved_or_renamed_never_lands(tree, repo, botch):
    session = await work(tree, "task", {"app.txt": "ours\n"})
    tree.commit({"app.txt": "theirs\n"})
    script = f"git commit -qam Ours; git merge main; {botch}; git add -A; git commit -qm Merged"
    tree.git("-c", f"alias.both=!{script}", "both", cwd=worktree_of(tree, session))
    assert "Conflict markers" in str(await tree.refused(Act(session, commands.Merge())))


async def test_a_clone_that_worktreeinclude_names_is_copied(tree, repo):
    tree.commit({".gitignore": "vendor/\n", ".worktreeinclude": "vendor/\n"})
    tree.git("clone", ".", "vendor/lib")
    session = await work(tree, "task")
    assert tree.git("status", "--short", cwd=worktree_of(tree, session) / "vendor/lib") == ""
    assert await merge_all(tree, session) == [None]


async def test_a_line_break_in_the_repositorys_path_is_named(tree, repo):
    tree.git("clone", ".", odd := tree.home / "two\nlines")
    assert "line break" in str(await tree.refused(tree.dispatch("task", cwd=str(odd))))
