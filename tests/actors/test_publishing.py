"""`commit` and `push`: what they are refused for, and what happens when something else comes meanwhile."""

from pathlib import Path

import pytest
from agent_board.domain.environment import Environment
from agent_board.domain.errors import Code, Refusal
from agent_board.domain.session import commands
from agent_board.protocol.landing import Commit, Push
from agent_board.protocol.sessions import Act, Purge
from support.rig import alive
from support.scripted_pi import Gate, writes


@pytest.fixture
def origin(tree, repo):
    tree.git("init", "--bare", bare := tree.home / "origin.git")
    tree.git("remote", "add", "origin", bare)
    tree.git("push", "origin", "main")
    return bare


async def worked(tree, name="task"):
    tree.pi.on(name, writes({f"{name}.txt": "work\n"}))
    row = await tree.finish(name, worktree=True)
    return row["id"], row["worktree"]["branch"]


def hook(tree, name, body):
    path = tree.project / ".git/hooks" / name
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


async def test_a_commit_runs_hooks_in_the_askers_environment_and_the_row_says_why_one_failed(tree, repo):
    session, branch = await worked(tree)
    hook(tree, "commit-msg", 'grep -q "^$PREFIX" "$1" || { echo "wants $PREFIX" >&2; exit 1; }')
    tree.client.environment = Environment(tree.environment.variables | {"PREFIX": "feat:"})
    refusal = await tree.refused(Commit(session))
    assert "wants feat:" in str(refusal) and tree.row(session)["notes"] == [str(refusal)]
    assert (await tree.refused(Commit(session, " "))).code is Code.INVALID

    made = await tree.ask(Commit(session, "feat: --all\r\n\r\n# Why"))
    assert made == {
        "id": session,
        "branch": branch,
        "commit": tree.git("rev-parse", branch),
        "committed": True,
        "files": ["task.txt"],
    }
    assert tree.git("log", "-1", "--format=%B", branch) == "feat: --all\n\n# Why"
    assert await tree.ask(Commit(session)) == made | {"committed": False, "files": []}
    row = await tree.until(session, state="idle", notes=[])
    assert (row["changes"]["files"], tree.git("ls-tree", "main", "task.txt")) == (1, "")


async def test_neither_is_done_to_work_that_is_not_at_rest_on_a_branch_of_its_own(tree, origin):
    merged, _ = await worked(tree, "merged")
    await tree.act(merged, commands.Merge())
    queued, _ = await worked(tree, "queued")
    reader = (await tree.finish("reader", read_only=True))["id"]
    in_place = (await tree.finish("in place"))["id"]
    tree.pi.on("busy", gate := Gate())
    running = await tree.run("busy", worktree=True)
    await tree.reached(gate)
    tree.git("config", "agent-board.check", (check := tree.shell_gate()).command)
    await tree.act(queued, commands.Merge(wait=False))
    await tree.reached(check)
    causes = {
        merged: "already merged",
        queued: "queued to land",
        reader: "only reads",
        in_place: "Use git there",
        running: "still running",
    }
    for session, cause in causes.items():
        for request in (Commit(session), Push(session)):
            refusal = await tree.refused(request)
            assert cause in str(refusal) and refusal.code is Code.WRONG_STATE
    assert tree.git("for-each-ref", "refs/heads/board", cwd=origin) == ""


async def test_a_push_with_nowhere_to_go_commits_nothing(tree, repo):
    session, branch = await worked(tree)
    assert "git remote add" in str(await tree.refused(Push(session)))
    assert tree.git("rev-parse", branch) == tree.git("rev-parse", "main")


@pytest.mark.parametrize("slow", ["pre-commit", "pre-push"])
async def test_stop_ends_a_slow_hook_and_a_later_push_works(tree, origin, slow):
    (session, branch), gate = await worked(tree), tree.shell_gate()
    slow_hook, pushing = hook(tree, slow, gate.command), tree.begin(Push(session))
    await tree.reached(gate)
    await tree.act(session, commands.Stop())
    with pytest.raises(Refusal, match="was stopped") as raised:
        await pushing.result()
    assert raised.value.code is Code.INTERRUPTED and not alive(gate.pids[0])
    assert tree.git("for-each-ref", "refs/heads/board", cwd=origin) == ""
    slow_hook.unlink()
    await tree.ask(Push(session))
    assert tree.git("show", f"{branch}:task.txt", cwd=origin) == "work"


@pytest.mark.parametrize("slow", ["pre-commit", "pre-push"])
async def test_the_next_supervisor_finishes_a_push_with_one_commit(tree, origin, slow):
    (session, branch), gate = await worked(tree), tree.shell_gate()
    hook(tree, slow, gate.command)
    tree.begin(Push(session))
    await tree.reached(gate)
    await tree.kill()
    gate.open()
    await tree.start()
    row = await tree.until(session, lambda row: row["notes"])
    assert row["notes"] == [f"Pushed {branch} to origin, at {tree.git('rev-parse', branch)[:8]}."]
    assert tree.git("rev-list", "--count", branch, cwd=origin) == "2"


async def test_a_reply_a_merge_and_a_purge_wait_for_a_push_and_other_sessions_do_not(tree, origin):
    sessions = [(await worked(tree, name))[0] for name in ("replied", "merged", "purged", "other")]
    replied, merged, purged, other = sessions
    folders = [Path(tree.row(each)["cwd"]) for each in sessions[:3]]
    hook(tree, "pre-push", (gate := tree.shell_gate()).command)
    pushes = [tree.begin(Push(each)) for each in sessions[:3]]
    await tree.reached(gate, 3)
    await tree.send(replied, "more")
    waiting = [tree.begin(Act(merged, commands.Merge())), tree.begin(Purge(purged, force=True))]
    await tree.act(other, commands.Merge())
    await tree.until(replied, state="queued", summary="Waiting for a push in its checkout")
    assert all(folder.exists() for folder in folders) and not any(each.done for each in waiting)
    gate.open()
    assert [(await each.result())["pushed"] for each in pushes] == [True] * 3
    for each in waiting:
        await each.result()
    await tree.until(replied, state="idle", last_text="Heard: more")
    assert [folder.exists() for folder in folders] == [True, False, False]
