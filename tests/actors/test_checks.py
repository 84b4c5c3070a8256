"""A session's check: its own or its repository's, at the end of a run or when a person asks for it."""

import shutil
from pathlib import Path

import pytest
from agent_board.domain.errors import Code, Refusal
from agent_board.domain.session import commands
from agent_board.protocol import teams
from agent_board.protocol.landing import Check
from agent_board.protocol.teams import StartCard
from support.rig import alive
from support.scripted_pi import Gate, writes


def set_check(tree, command):
    tree.git("config", "agent-board.check", command)


async def worked(tree, **options):
    tree.pi.on("task", writes({"new.txt": "work\n"}))
    return await tree.finish("task", worktree=True, **options)


async def test_the_repositorys_check_is_that_of_writers_in_a_worktree_with_none_of_their_own(tree, repo):
    set_check(tree, "pwd")
    row = await worked(tree, cwd=str(repo / "src"))
    assert row["check"] == {"status": "passed", "output": row["worktree"]["path"] + "\n"}
    own = await worked(tree, cwd=str(repo / "src"), check="basename $PWD")
    assert own["check"]["output"] == "src\n"
    assert (await tree.finish("in place"))["check"] is None
    assert (await tree.finish("reader", worktree=True, read_only=True))["check"] is None

    set_check(tree, "echo broken; exit 3")
    await tree.send(row["id"], "more")
    assert "broken" in (await tree.until(row["id"], state="failed"))["error"]
    assert f"`echo broken; exit 3`, run in {row['worktree']['path']}, failed" in tree.said(row["id"])[-1]
    set_check(tree, "")
    await tree.send(row["id"], "again")
    await tree.until(row["id"], state="idle", check=None)


async def test_a_card_prefers_the_repositorys_check_and_is_not_given_it_while_it_is_planned(tree, repo):
    tree.commit({"Makefile": "test:\n\tfalse\n"})
    set_check(tree, "test -e greeting")
    tree.pi.on("You hold card 1", writes({".pi/plans/greet.md": "A plan"}), "Planned")
    tree.pi.on("plan approved", writes({"greeting": "hello"}), "Done")
    await tree.ask(teams.ADD.request(str(repo), text="Greet"))
    started = await tree.ask(StartCard(str(repo), 1, holder := "0a1b2c3d"))
    assert started["check"] == "test -e greeting"
    await tree.until(holder, state="needs_input", check=None, last_text="Planned")
    await tree.ask(teams.APPROVE.request(str(repo), 1))
    await tree.until(holder, check={"status": "passed", "output": ""})


async def test_a_check_that_hangs_is_ended_with_all_that_it_started_and_nothing_else(tree, repo):
    tree.configure("check_seconds = 30")
    gate, daemon = tree.shell_gate(), tree.home / "daemon"
    hang = f"echo begun; setsid env -i sleep 600 & echo $! > {daemon}; {gate.command}"
    session = await tree.run("task", worktree=True, check=f"[ -e {daemon} ] || {{ {hang}; }}")
    await tree.reached(gate)
    await tree.clock.advance(29)
    assert tree.row(session)["check"]["status"] == "running"
    await tree.until(session, state="idle")
    # In between, the shell may have reported a child that was ended before it.
    told = tree.said(session)[-1]
    assert "\nbegun\n" in told and told.endswith(
        "The check was ended after 30 s, the limit of check_seconds.\n"
    )
    assert not alive(gate.pids[0]) and not alive(int(daemon.read_text()))
    assert len(tree.pi.started) == 1


async def test_stop_ends_what_a_check_that_passed_left_running(tree, repo):
    row = await worked(tree, check="setsid sleep 600 >/dev/null 2>&1 & echo $!")
    assert alive(daemon := int(row["check"]["output"]))
    await tree.act(row["id"], commands.Stop())
    assert not alive(daemon)


async def test_asking_for_a_check_shows_its_result_and_tells_the_model_nothing(tree, repo):
    session = (await worked(tree))["id"]
    assert "git config agent-board.check" in str(await tree.refused(Check(session)))
    set_check(tree, "head -c 3000000 /dev/zero | tr '\\0' x; echo; echo last; exit 4")
    result = await tree.ask(Check(session))
    assert (result["status"], result["exit_status"]) == ("failed", 4)
    assert result["output"].startswith("… 1,951,430 earlier bytes") and result["output"].endswith("x\nlast\n")
    row = tree.row(session)
    assert (row["state"], row["check"]["status"], len(row["check"]["output"])) == ("idle", "failed", 2000)
    set_check(tree, "cat new.txt")
    assert (await tree.ask(Check(session)))["output"] == "work\n"
    await tree.kill_and_restart()
    assert tree.row(session)["check"]["status"] == "passed"
    assert (tree.said(session), len(tree.pi.started)) == (["task"], 1)


async def test_an_asked_check_runs_once_outlasts_an_idle_pi_and_holds_back_a_reply(tree, repo):
    tree.configure("idle_seconds = 5")
    session, gate = (await worked(tree))["id"], tree.shell_gate()
    set_check(tree, gate.command)
    asked = [tree.begin(Check(session)) for _ in range(2)]
    await tree.reached(gate)
    row = await tree.until(session, process="exited")
    assert row["summary"].startswith("Checking: ") and row["check"]["status"] == "running"
    await tree.send(session, "more")
    await tree.until(session, state="queued", summary="Waiting for its check")
    assert gate.reached == 1
    gate.open()
    assert [(await each.result())["status"] for each in asked] == ["passed", "passed"]
    await tree.until(session, state="idle", last_text="Heard: more")


@pytest.mark.parametrize("how", ["stop", "kill"])
async def test_an_interrupted_check_leaves_no_process_and_no_pass(tree, repo, how):
    session, gate = (await worked(tree))["id"], tree.shell_gate()
    set_check(tree, gate.command)
    asked = tree.begin(Check(session))
    await tree.reached(gate)
    if how == "kill":
        await tree.kill_and_restart()
    else:
        await tree.act(session, commands.Stop())
        with pytest.raises(Refusal, match="interrupted"):
            await asked.result()
    assert tree.row(session)["check"] == {"status": "failed", "output": "It was interrupted."}
    assert not alive(gate.pids[0])


async def test_a_check_is_refused_where_there_is_nothing_at_rest_to_check(tree, repo):
    merged = (await worked(tree))["id"]
    await tree.act(merged, commands.Merge())
    deleted = await tree.finish("deleted", worktree=True)
    shutil.rmtree(deleted["cwd"])
    set_check(tree, "true")
    in_place = (await tree.finish("in place"))["id"]
    tree.pi.on("busy", gate := Gate())
    running = await tree.run("busy", worktree=True)
    await tree.reached(gate)
    causes = {merged: "merged", deleted["id"]: "is gone", in_place: "no check", running: "still running"}
    for session, cause in causes.items():
        refusal = await tree.refused(Check(session))
        assert cause in str(refusal) and refusal.code is Code.WRONG_STATE


@pytest.mark.parametrize("own", [False, True])
async def test_a_pass_in_the_sessions_own_worktree_does_not_count_for_its_landing(tree, repo, own):
    runs = tree.home / "runs"
    command = f"echo >> {runs}"
    if not own:
        set_check(tree, command)
    row = await worked(tree, cwd=str(repo / "src"), check=command if own else None)
    Path(row["cwd"], "by-hand.txt").write_text("more\n")
    await tree.ask(Check(row["id"]))
    assert (await tree.act(row["id"], commands.Merge()))["landing"]["status"] == "landed"
    assert len(runs.read_text()) == 3


async def test_a_run_that_its_check_failed_quotes_the_last_whole_lines_without_their_rules(tree, repo):
    check = f"echo {'x' * 150}; echo ===== summary =====; echo FAILED test_a; echo; echo 1 failed; false"
    row = await tree.finish("task", check=check)
    assert row["error"] == "The check failed 3 times: summary · FAILED test_a · 1 failed"
