"""What changes around a landing costs no other session its place, skips no check, and is on the row."""

import pytest
from agent_board.domain.errors import Code
from agent_board.domain.session import commands
from agent_board.protocol.sessions import Act, Enter, Purge
from agent_board.protocol.watching import Watch
from support.landing import at_rest, count_checks, landing_of, merge_all, queue, work, worktree_of
from support.scripted_pi import writes


async def test_a_file_that_cannot_be_checked_out_turns_back_only_its_own_session(tree, repo):
    sessions = [await work(tree, name) for name in ("first", "bad.dat", "last")]
    tree.commit({".gitattributes": "*.dat filter=broken\n"})
    for key, value in {"smudge": "false", "clean": "cat", "required": "true"}.items():
        tree.git("config", f"filter.broken.{key}", value)
    assert await merge_all(tree, *sessions) == [None, Code.GIT_FAILED, None]
    assert tree.git("status", "--porcelain") == "" and not (repo / "bad.dat").exists()


async def test_a_check_whose_folder_has_become_a_file_has_failed(tree, repo):
    tree.commit({"part/kept": "x"})
    remover = await work(tree, "remover")
    tree.git("rm", "-r", "part", cwd=worktree_of(tree, remover))
    (worktree_of(tree, remover) / "part").write_text("a file now")
    inside = await work(tree, "inside", {"../outside": "x"}, cwd=str(repo / "part"), check="true")
    assert await merge_all(tree, remover, inside) == [None, Code.CHECK_NOT_PASSED]
    assert "no longer a folder" in landing_of(tree, inside)["reason"]


async def test_a_later_step_keeps_its_check_in_the_queue_even_if_it_is_purged(tree, repo):
    other, first = await work(tree, "other"), await work(tree, "first")
    tree.pi.on("second", writes({"second": "x"}))
    second = (await tree.finish("second", after=(first,), check="[ -e second ]"))["id"]
    gate = tree.shell_gate()
    count_checks(tree, gate.command)
    await queue(tree, other, first)
    await tree.reached(gate)
    refusal = await tree.refused(Act(second, commands.Set(check="false")))
    assert f"stop {first}" in str(refusal)
    await tree.ask(Purge(second))
    gate.open()
    await at_rest(tree)
    assert [landing_of(tree, each)["status"] for each in (other, first)] == ["landed"] * 2
    assert "[ -e second ]" in landing_of(tree, first)["reason"]


async def test_a_row_counts_what_would_land_after_the_target_drops_a_commit_that_it_has(tree, repo):
    session = await work(tree, "file")
    await tree.ask(Watch())
    tree.commit({"dropped": "x"})
    await tree.ask(Enter(session))
    tree.git("merge", "main", cwd=worktree_of(tree, session))
    find = tree.parts.directory.find
    await tree.clock.until(lambda: find(session).comparison.shared, "the merge to be noticed", within=10)
    await tree.clock.advance(10)
    assert tree.row(session)["changes"]["files"] == 1
    tree.git("reset", "--hard", "HEAD~")
    await tree.until(session, lambda row: row["changes"]["files"] == 2)


async def test_a_landed_row_counts_what_landed_and_not_what_its_run_left(tree, repo):
    session = await work(tree, "file")
    (worktree_of(tree, session) / "by-hand").write_text("x\n")
    assert await merge_all(tree, session) == [None]
    assert [each["path"] for each in tree.row(session)["changes"]["paths"]] == ["by-hand", "file"]


async def test_a_check_that_is_changed_during_a_landing_decides_it(tree, repo):
    session, gate = await work(tree, "file"), tree.shell_gate()
    count_checks(tree, gate.command)
    await queue(tree, session)
    await tree.reached(gate)
    tree.git("config", "agent-board.check", "false")
    gate.open()
    await at_rest(tree)
    assert landing_of(tree, session)["status"] == "failed" and not (repo / "file").exists()


@pytest.mark.parametrize("needed", ["ignored", "hidden"])
async def test_a_pass_that_may_rest_on_files_that_do_not_land_does_not_count(tree, repo, needed):
    tree.commit({".gitignore": "ignored\n", "hidden": "old\n"})
    session = await work(tree, "file", check=f"grep new {needed}")
    tree.git("update-index", "--assume-unchanged", "hidden", cwd=worktree_of(tree, session))
    tree.pi.on("again", writes({needed: "new\n"}))
    await tree.send(session, "again")
    await tree.until(session, lambda row: row["check"]["status"] == "passed")
    await tree.settled(session)
    assert await merge_all(tree, session) == [Code.CHECK_NOT_PASSED]
