"""Which sessions are confined, and how the rest of the board gets on with one. Only Pi is scripted."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from agent_board.actors.api import routing as api
from agent_board.actors.roster.caller import Caller, Inside
from agent_board.domain.confinement.enclosure import SANDBOX
from agent_board.domain.errors import Code, Refusal
from agent_board.domain.session import commands
from agent_board.domain.team.vocabulary import TeamRequest
from agent_board.protocol.adopting import Adopt
from agent_board.protocol.landing import Check, Commit, MergeMany, Push, SaveCheck
from agent_board.protocol.request import new_id
from agent_board.protocol.sessions import Act, PickAttempt, Purge
from agent_board.protocol.starting import Dispatch, DispatchMany, Prewarm, SaveSetUp
from agent_board.protocol.teams import StartCard, Teamwork
from agent_board.protocol.watching import Hello, Show
from agent_board.workspace.confinement import bubblewrap
from support.confinement import needs_bubblewrap
from support.scripted_pi import Gate, writes


async def as_if_inside(tree, session, request):
    """Answers a request as the gateway does once it has found the client to be in that session's sandbox."""
    client = Caller(
        subscription=tree.client.subscription,
        inside=Inside(tree.parts.environments.mark(session), is_confined=True),
    )
    claimed = replace(tree.environment, variables={"XDG_CACHE_HOME": str(tree.project)})
    await api.answer(tree.parts, Hello(claimed), client)
    outside, tree.client = tree.client, client
    try:
        return await tree.ask(request)
    except Refusal as refusal:
        return refusal.code
    finally:
        tree.client = outside


@needs_bubblewrap
async def test_the_flag_outranks_gits_config_which_outranks_the_setting(tree, repo):
    async def is_confined(**options):
        return (await tree.finish("look", read_only=True, **options))["sandbox"]

    assert not await is_confined()
    tree.configure("sandbox = true")
    assert [await is_confined(), await is_confined(sandbox=False)] == [True, False]
    tree.git("config", "agent-board.sandbox", "no")
    assert [await is_confined(), await is_confined(sandbox=True)] == [False, True]
    tree.git("config", "agent-board.sandbox", "perhaps")
    assert "Make it true or false" in str(await tree.refused(tree.dispatch("task")))


async def test_a_machine_that_cannot_confine_refuses_with_the_remedy_and_leaves_no_row(
    tree, repo, monkeypatch
):
    bwrap = tree.home / "bwrap"
    bwrap.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    bwrap.chmod(0o755)
    tree.environment.variables["PATH"] = f"{tree.home}:{tree.environment.variables['PATH']}"
    if sys.platform == "linux":
        refusal = await tree.refused(tree.dispatch("task", sandbox=True))
        assert refusal.code is Code.NOT_SET_UP
        assert all(part in str(refusal) for part in ("uid map", "AppArmor", "--no-sandbox"))
    monkeypatch.setattr(bubblewrap, "sys", SimpleNamespace(platform="darwin"))
    assert "only for Linux" in str(await tree.refused(tree.dispatch("task", sandbox=True)))
    assert tree.rows() == []


async def test_a_session_that_began_elsewhere_is_adopted_only_if_it_may_stay_unconfined(tree, repo):
    file = tree.home / "mine.jsonl"
    file.write_text(json.dumps({"type": "session", "version": 3, "id": "mine", "cwd": str(repo)}) + "\n")
    tree.configure("sandbox = true")
    assert "--no-sandbox" in str(await tree.refused(Adopt(new_id(), str(file))))
    assert not (await tree.ask(Adopt(new_id(), str(file), unconfined=True)))["sandbox"]


@needs_bubblewrap
async def test_a_writable_folder_opens_neither_the_checkout_nor_the_store_inside_it(tree, repo):
    tree.git("config", "agent-board.writable", "relative")
    assert "begins with /" in str(await tree.refused(tree.dispatch("task", sandbox=True)))
    tree.git("config", "agent-board.writable", "~")
    command = "for folder in ~ . ~/agent ~/agent/agent-board; do touch $folder/made; done; true"
    await tree.finish(command, shell=command, sandbox=True)
    assert list(tree.home.rglob("made")) == [tree.home / "made"]


@needs_bubblewrap
async def test_a_spare_stands_in_only_for_a_task_that_is_confined_as_it_is(tree, repo):
    async def pis_after(typed, sent):
        task = tree.dispatch("look", read_only=True).task
        await tree.ask(Prewarm(replace(task, sandbox=typed)))
        await tree.clock.until(lambda: tree.pi.of(task.id), "a spare")
        await tree.ask(Dispatch(replace(task, sandbox=sent)))
        await tree.settled(task.id)
        return task.id, [SANDBOX in pi.plan.variables for pi in tree.pi.of(task.id)]

    assert (await pis_after(True, True))[1] == [True]
    assert (await pis_after(False, True))[1] == [False, True]
    session, pis = await pis_after(True, False)
    assert pis == [True, False]
    assert not [*tree.root.glob(f"tmp/{session}"), *tree.home.glob(f"agent/sessions/*{session}")]


@needs_bubblewrap
@pytest.mark.parametrize("worktree", [None, True])
async def test_a_confined_step_goes_on_with_unconfined_work_but_never_in_the_checkout(tree, repo, worktree):
    tree.pi.on("first", writes({"first.txt": "first"}))
    first = await tree.finish("first", worktree=worktree)
    step = await tree.finish("second", after=(first["id"],), sandbox=True)
    assert step["worktree"] and (step["cwd"] == first["cwd"]) == bool(worktree)
    command = "git add first.txt && git commit -m First && ! touch ~/stray"
    job = await tree.finish(command, shell=command, after=(step["id"],))
    assert (job["sandbox"], job["exit_status"]) == (True, 0), job["last_text"]
    await tree.clock.until(
        lambda: tree.git("log", "-1", "--format=%s", step["worktree"]["branch"]) == "First", "it"
    )


@needs_bubblewrap
async def test_a_confined_session_commands_only_what_it_started_and_never_changes_the_repository(tree, repo):
    caller, other = [(await tree.finish(name, sandbox=True))["id"] for name in ("caller", "other")]
    started = await as_if_inside(tree, caller, tree.dispatch("helper"))
    assert started["sandbox"]
    await tree.settled(started["id"])
    assert "XDG_CACHE_HOME" not in tree.pi.of(started["id"])[0].plan.variables
    assert (await as_if_inside(tree, caller, Act(started["id"], commands.Stop())))["state"] == "stopped"
    assert (await as_if_inside(tree, caller, Show(other)))["id"] == other
    for request in (
        Act(other, commands.Stop()),
        Act(caller, commands.Merge()),
        Act(started["id"], commands.Archive()),
        Act(caller, commands.Unmerge()),
        MergeMany((caller,), commands.Merge()),
        Commit(started["id"]),
        Push(started["id"]),
        Check(other),
        SaveCheck(caller, "true"),
        SaveSetUp(str(repo), "true"),
        Purge(started["id"]),
        Adopt(new_id(), "file"),
        tree.dispatch("escape", sandbox=False),
        tree.dispatch("take over", after=(other,)),
        DispatchMany((tree.dispatch("take over", after=(other,)).task,)),
        DispatchMany((tree.dispatch("escape", sandbox=False).task,)),
        PickAttempt(started["id"]),
        Act(other, commands.Set(model="scripted/large")),
    ):
        assert await as_if_inside(tree, caller, request) is Code.NOT_ALLOWED, request
    assert await as_if_inside(tree, "unknown", tree.dispatch("task")) is Code.NOT_ALLOWED


@needs_bubblewrap
async def test_the_holder_of_a_card_that_a_confined_session_starts_is_confined(tree, repo):
    caller = (await tree.finish("caller", sandbox=True))["id"]
    await as_if_inside(tree, caller, Teamwork(str(repo), TeamRequest("add", text="Frame it")))
    await tree.ask(Teamwork(str(repo), TeamRequest("lead", member=caller)))
    holder = new_id()
    started = await as_if_inside(tree, caller, StartCard(str(repo), 1, holder))
    assert started["holder"] == holder
    assert tree.row(holder)["sandbox"]


@needs_bubblewrap
async def test_a_conflict_is_resolved_in_a_confined_worktree_across_a_kill_and_lands(tree, repo):
    tree.pi.on("edit", writes({"app.txt": "ours\n"}))
    session = (await tree.finish("edit", sandbox=True))["id"]
    tree.commit({"app.txt": "theirs\n"})
    assert (await tree.refused(Act(session, commands.Merge()))).code is Code.CONFLICT
    tree.pi.on("conflict", gate := Gate(), writes({"app.txt": "both\n"}))
    await tree.act(session, commands.Merge(resolve=True))
    await tree.reached(gate)
    assert "<<<<<<<" in Path(tree.row(session)["cwd"], "app.txt").read_text()
    await tree.kill_and_restart()
    await tree.settled(session)
    await tree.act(session, commands.Merge())
    assert (repo / "app.txt").read_text() == "both\n"
    assert tree.git("branch", "--list", "board/*") == ""


@needs_bubblewrap
async def test_work_that_was_started_in_a_confined_worktree_lands_there(tree, repo):
    tree.pi.on("inner", writes({"inner.txt": "inner\n"}))
    outer = await tree.finish("outer", sandbox=True)
    inner = await as_if_inside(tree, outer["id"], tree.dispatch("inner", cwd=outer["cwd"]))
    await tree.settled(inner["id"])
    await tree.act(inner["id"], commands.Merge())
    assert tree.git("status", "--short", cwd=outer["cwd"]) == ""
    await tree.act(outer["id"], commands.Merge())
    assert (repo / "inner.txt").read_text() == "inner\n"
