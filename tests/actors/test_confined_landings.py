"""Whatever runs a confined session's work on its way to the target is confined. Only Pi is scripted."""

import pytest
from agent_board.domain.errors import Code
from agent_board.domain.session import commands
from agent_board.protocol.landing import Check, Commit, Push
from agent_board.protocol.watching import Show
from agent_board.workspace.making.worktrees import was_confined
from support.confinement import needs_bubblewrap
from support.landing import at_rest, landing_of, merge_all, queue, work, worktree_of
from support.rig import alive

pytestmark = needs_bubblewrap


def probe(name):
    """Returns a command that notes whether it could write to the home folder."""
    return f'echo "{name} $(touch ~/escaped 2> /dev/null && echo free || echo confined)" >> ~/allowed/log'


@pytest.fixture
def ran(tree, repo):
    """Gives a function that returns what the probes have noted since it was last called."""
    log = tree.home / "allowed/log"
    log.parent.mkdir()
    tree.git("config", "agent-board.writable", str(log.parent))

    def take():
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return set(lines)

    return take


async def test_all_that_a_landing_runs_is_confined_if_one_of_its_sessions_is(tree, repo, ran):
    tree.commit({".gitignore": "left\n"})
    free = await work(tree, "free", check=probe("own"))
    walled = await work(tree, "walled", {"walled": "", ".gitattributes": "walled filter=x\n"}, sandbox=True)
    later = await work(tree, "later")
    hook = repo / ".git/hooks/post-checkout"
    hook.write_text(f"#!/bin/sh\n{probe('hook')}")
    hook.chmod(0o755)
    tree.git("config", "filter.x.smudge", f"case $PWD in */landing-*) {probe('filter')};; esac; cat")
    tree.git("config", "agent-board.setup", probe("set-up"))
    uses_git = "echo x > app.txt && git stash -q && git branch -f main HEAD~"
    tree.git("config", "agent-board.check", f"{probe('check')}; touch left; {uses_git}")
    ran()
    assert await merge_all(tree, free, walled) == [None, None]
    assert ran() == {f"{name} confined" for name in ("filter", "hook", "set-up", "check", "own")}
    assert tree.git("stash", "list") == ""

    tree.git("config", "agent-board.check", f"{probe('check')}; [ ! -e left ]")
    assert await merge_all(tree, later) == [None]
    assert ran() == {f"{name} free" for name in ("filter", "hook", "set-up", "check")}
    assert tree.git("branch", "--list", "board/*") == ""


async def test_a_check_that_needs_more_room_says_so_and_turns_back_only_the_confined_work(tree, repo):
    walled, free = await work(tree, "walled", sandbox=True), await work(tree, "free")
    tree.git("config", "agent-board.check", "touch ~/out/made")
    (tree.home / "out").mkdir()
    assert await merge_all(tree, walled, free) == [Code.CHECK_NOT_PASSED, None]
    assert "agent-board.writable" in landing_of(tree, walled)["reason"]
    tree.git("config", "agent-board.writable", "~/out")
    assert await merge_all(tree, walled) == [None]


async def test_a_confined_step_confines_the_landing_of_the_row_whose_worktree_it_shares(tree, repo, ran):
    first = await work(tree, "first")
    await tree.finish("second", after=(first,), sandbox=True)
    tree.git("config", "agent-board.check", probe("check"))
    assert await merge_all(tree, first) == [None]
    assert ran() == {"check confined"}


async def test_confined_work_is_reverted_given_back_confined_and_landed_again(tree, repo, ran):
    session = await work(tree, "walled", sandbox=True)
    await merge_all(tree, session)
    tree.commit({"later": ""})
    tree.git("config", "agent-board.check", probe("check"))
    await tree.act(session, commands.Unmerge())
    await at_rest(tree)
    assert ran() == {"check confined"}
    assert not (repo / "walled").exists()
    assert was_confined(tree.parts.directory.find(session).work.worktree)
    assert await merge_all(tree, session) == [None]
    assert ran() == {"check confined"}
    assert (repo / "walled").exists()


async def test_a_confined_check_is_begun_again_after_a_kill_and_a_commit_meanwhile_is_noticed(tree, repo):
    session = await work(tree, "walled", sandbox=True)
    gate = tree.shell_gate()
    tree.git("config", "agent-board.writable", "~")
    tree.git("config", "agent-board.check", f"touch {repo}/escaped; {gate.command}")
    await queue(tree, session)
    await tree.reached(gate)
    await tree.kill_and_restart()
    await tree.reached(gate, 2)
    assert not alive(gate.pids[0])
    tree.commit({"more": ""}, cwd=worktree_of(tree, session))
    gate.open()
    await at_rest(tree)
    assert "changed since it was queued" in landing_of(tree, session)["reason"]
    assert not (repo / "walled").exists() and not (repo / "escaped").exists()


async def test_check_commit_and_push_run_nothing_of_the_sessions_unconfined(tree, repo, ran):
    tree.git("init", "--bare", origin := tree.home / "origin.git")
    tree.git("remote", "add", "origin", origin)
    hooks = ("pre-commit", "pre-push")
    tree.git("config", "core.hooksPath", "hooks")
    session = await work(
        tree, "walled", {f"hooks/{name}": f"#!/bin/sh\n{probe(name)}" for name in hooks}, sandbox=True
    )
    for name in hooks:
        (worktree_of(tree, session) / "hooks" / name).chmod(0o755)
    tree.git("config", "agent-board.check", probe("check"))
    assert (await tree.ask(Check(session)))["status"] == "passed"
    committed = await tree.ask(Commit(session))
    assert (await tree.ask(Push(session, as_is=True)))["pushed"]
    assert ran() == {"check confined", "pre-commit confined"}
    assert tree.git("rev-parse", committed["branch"], cwd=origin) == committed["commit"]
    assert tree.git("rev-parse", f"origin/{committed['branch']}") == committed["commit"]


async def test_a_confined_row_shows_its_conflicts_and_notices_a_merge_by_hand(tree, repo):
    session = await work(tree, "walled", {"app.txt": "ours\n", "new": "new\n"}, sandbox=True)
    tree.commit({"app.txt": "theirs\n"})
    assert (await tree.ask(Show(session)))["conflicts"] == ["app.txt"]
    committed = await tree.ask(Commit(session))
    # Until its changes have been counted again.
    await tree.clock.advance(10)
    tree.git("merge", "--no-edit", "--strategy-option=theirs", committed["branch"])
    row = await tree.ask(Show(session))
    assert (row["conflicts"], row["landing"]["status"]) == ([], "landed")
