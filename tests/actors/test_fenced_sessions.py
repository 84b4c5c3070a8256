"""Which sessions are fenced, and where their worktrees go."""

import shlex
from pathlib import Path

import pytest
from agent_board.domain.environment import Environment
from agent_board.domain.errors import Code, Refusal
from agent_board.domain.session import commands
from agent_board.persistence.settings import load_settings
from agent_board.pi.folders import store_folder, worktrees_folder
from support.confinement import needs_bubblewrap
from support.landing import landing_of, merge_all, work, worktree_of
from support.scripted_pi import Gate

pytestmark = [pytest.mark.fenced, needs_bubblewrap]


async def test_the_task_outranks_gits_config_which_outranks_the_settings(tree, repo):
    async def is_fenced(**options):
        return (await tree.finish("task", **{"worktree": True} | options))["fenced"]

    assert [await is_fenced(), await is_fenced(fence=False), await is_fenced(shell="true")] == [
        True,
        False,
        False,
    ]
    assert await is_fenced(worktree=False) is False
    tree.configure("fence = false")
    assert [await is_fenced(), await is_fenced(fence=True)] == [False, True]
    tree.git("config", "agent-board.fence", "yes")
    assert await is_fenced() is True
    tree.git("config", "agent-board.fence", "perhaps")
    assert "true or false" in str(await tree.refused(tree.dispatch("task")))


async def test_a_reader_or_a_step_in_anothers_worktree_is_fenced_too(tree, repo):
    first = await work(tree, "first")
    reader = await tree.finish("read", cwd=str(worktree_of(tree, first)), read_only=True)
    step = await tree.finish("go on", after=(first,))
    assert [reader["fenced"], step["fenced"]] == [True, True]


async def test_a_changed_setting_holds_from_the_next_run_in_a_new_pi(tree, repo):
    row = await tree.finish("task", worktree=True)
    tree.configure("fence = false")
    assert tree.row(row["id"])["fenced"]
    await tree.send(row["id"], "again")
    again = await tree.until(row["id"], state="idle", fenced=False)
    assert again["pid"] != row["pid"]
    assert tree.said(row["id"]) == ["task", "again"]


async def test_a_running_session_is_let_out_between_two_steps(tree, repo):
    tree.pi.on("task", gate := Gate(), "Never reached.")
    session = await tree.run("task", worktree=True)
    await tree.reached(gate)
    assert (await tree.act(session, commands.Set(fence=False)))["fenced"]
    gate.open()
    await tree.until(session, state="idle", fenced=False)
    assert "Nothing was cut off" in tree.said(session)[-1]


async def test_no_fence_does_not_let_a_confined_session_out(tree, repo):
    assert "--no-sandbox" in str(await tree.refused(tree.dispatch("task", sandbox=True, fence=False)))
    session = await work(tree, "walled", sandbox=True)
    with pytest.raises(Refusal, match="confined"):
        await tree.act(session, commands.Set(fence=False))


async def test_a_landing_is_fenced_if_one_of_its_sessions_is_and_says_how_to_let_it_out(tree, repo):
    fenced, free = await work(tree, "fenced"), await work(tree, "free", fence=False)
    tree.git("config", "agent-board.check", f"touch {shlex.quote(str(repo))}/.git/checked")
    assert await merge_all(tree, free, fenced) == [None, Code.CHECK_NOT_PASSED]
    assert "--no-fence" in landing_of(tree, fenced)["reason"]
    await tree.act(fenced, commands.Set(fence=False))
    assert await merge_all(tree, fenced) == [None]


async def test_worktrees_from_before_the_setting_changed_stay_behind_the_fence(tree, repo):
    earlier = worktree_of(tree, await work(tree, "earlier"))
    tree.configure('worktrees = "~/elsewhere"')
    tree.git("init", other := tree.home / "other")
    tree.commit({"file": ""}, cwd=other)
    row = await tree.finish("task", cwd=str(other), worktree=True, check=f"! touch {earlier}/x")
    assert (Path(row["cwd"]).parent, row["check"]["status"]) == (tree.home / "elsewhere", "passed")


@pytest.mark.parametrize(
    ("root", "expected"),
    [
        (None, "agent-board-worktrees"),
        ("store", "store/trees"),
        (".pi/agent/agent-board", "agent-board-worktrees"),
    ],
)
def test_new_worktrees_go_where_no_name_begins_with_a_dot(tmp_path, root, expected):
    environment = Environment({"HOME": str(tmp_path)} | ({"AGENT_BOARD_ROOT": f"~/{root}"} if root else {}))
    assert worktrees_folder(environment, store_folder(environment), None) == tmp_path / expected


@pytest.mark.parametrize("value", ['"~/"', '"/"', '"relative"', "3", '""'])
def test_a_folder_for_worktrees_that_a_fence_could_not_cover_is_refused(tmp_path, value):
    (tmp_path / "config.toml").write_text(f"worktrees = {value}")
    with pytest.raises(Refusal, match="a folder for nothing else"):
        load_settings(tmp_path)


async def test_a_worktree_that_the_user_adds_is_behind_the_fence_from_the_next_run(tree, repo):
    async def pid_after_a_run():
        await tree.send(session, "again")
        return (await tree.settled(session))["pid"]

    session = await work(tree, "first")
    first = tree.row(session)["pid"]
    await work(tree, "other")
    assert await pid_after_a_run() == first
    tree.git("worktree", "add", tree.home / "hotfix")
    assert first != await pid_after_a_run() == await pid_after_a_run()


async def test_asking_for_a_fence_asks_for_a_worktree(tree, repo):
    assert (await tree.finish("task", fence=True))["fenced"]
    assert "Drop --fence" in str(await tree.refused(tree.dispatch("task", fence=True, worktree=False)))
