"""The landing queue checks what waits together, lands what passes, and turns back the rest."""

import itertools
from pathlib import Path

import pytest
from agent_board.domain.errors import Code, Refusal
from agent_board.domain.session import commands
from agent_board.protocol.landing import MergeMany
from agent_board.protocol.sessions import Act, Purge
from support.landing import at_rest, count_checks, landing_of, merge_all, queue, work, worktree_of
from support.scripted_pi import Gate, writes
from support.thorough import IS_THOROUGH, if_thorough


async def test_work_that_passes_apart_but_not_together_has_the_later_turned_back(tree, repo):
    check = "if [ -e first ] && [ -e second ]; then echo they clash; exit 1; fi"
    first, second = [await work(tree, name, check=check) for name in ("first", "second")]
    assert await merge_all(tree, first, second) == [None, Code.CHECK_NOT_PASSED]
    assert (repo / "first").exists() and not (repo / "second").exists()
    landing = landing_of(tree, second)
    assert landing["status"] == "failed" and landing["reason"].endswith("they clash")
    assert (worktree_of(tree, second) / "second").exists()


@pytest.mark.parametrize("culprit", [None, if_thorough(0), 3, if_thorough(5)])
async def test_a_batch_is_checked_once_and_a_culprit_is_found_by_halving(tree, repo, culprit):
    sessions = [await work(tree, "bad" if number == culprit else f"file-{number}") for number in range(6)]
    runs = count_checks(tree, "[ ! -e bad ]")
    outcomes = await merge_all(tree, *sessions)
    assert outcomes == [Code.CHECK_NOT_PASSED if number == culprit else None for number in range(6)]
    assert len(runs()) == 1 if culprit is None else len(runs()) <= 6
    landed = [
        landing_of(tree, each)["commit"]
        for each, outcome in zip(sessions, outcomes, strict=True)
        if not outcome
    ]
    assert tree.git("rev-list", "--first-parent", "--reverse", "main").split()[1:] == landed
    assert tree.git("rev-list", "--merges", "--count", "main") == str(len(landed) - 1)
    assert tree.git("status", "--porcelain") == ""


async def test_a_target_that_fails_by_itself_blames_nobody_until_work_mends_it(tree, repo):
    innocent, breaker, fixer = [await work(tree, name) for name in ("innocent", "bad", "fix")]
    count_checks(tree, "[ -e fix ] && [ ! -e bad ]")
    refusal = await tree.refused(Act(innocent, commands.Merge(resolve=True)))
    assert refusal.details["target_fails"] and "by itself" in str(refusal)
    assert len(tree.said(innocent)) == 1 and landing_of(tree, innocent)["resolution"] is None
    assert await merge_all(tree, innocent, breaker, fixer) == [None, Code.CHECK_NOT_PASSED, None]
    assert "by itself" not in landing_of(tree, breaker)["reason"]


async def test_unchecked_and_forced_work_says_so(tree, repo):
    plain, forced = await work(tree, "plain"), await work(tree, "forced")
    await merge_all(tree, plain)
    runs = count_checks(tree, "false")
    await merge_all(tree, forced, force=True)
    assert all("unchecked" in landing_of(tree, each)["reason"] for each in (plain, forced))
    assert runs() == [] and len(tree.git("worktree", "list").splitlines()) == 1


async def test_a_tree_that_has_passed_is_not_checked_again_even_after_a_kill(tree, repo):
    session = await work(tree, "file")
    runs = count_checks(tree)
    (repo / "file").write_text("mine\n")
    assert await merge_all(tree, session) == [Code.IN_THE_WAY]
    (repo / "file").unlink()
    await tree.kill_and_restart()
    assert await merge_all(tree, session) == [None]
    assert len(runs()) == 1


async def test_a_file_of_the_users_holds_up_only_the_work_that_would_overwrite_it(tree, repo):
    sessions = [await work(tree, name) for name in "abc"]
    (repo / "b").write_text("mine\n")
    assert await merge_all(tree, *sessions) == [None, Code.IN_THE_WAY, None]
    assert (repo / "b").read_text() == "mine\n"


async def test_a_conflict_with_work_that_is_turned_back_is_none(tree, repo):
    culprit = await work(tree, "culprit", {"shared": "one\n", "bad": ""})
    second, third = [await work(tree, name, {"shared": name}) for name in ("second", "third")]
    count_checks(tree, "[ ! -e bad ]")
    assert await merge_all(tree, culprit, second, third) == [Code.CHECK_NOT_PASSED, None, Code.CONFLICT]
    assert landing_of(tree, third)["status"] == "conflict"


async def test_rows_show_their_place_and_the_output_of_the_running_check(tree, repo):
    first, second = await work(tree, "first"), await work(tree, "second")
    gate = tree.shell_gate()
    count_checks(tree, f"echo compiling; {gate.command}")
    await queue(tree, first)
    await tree.reached(gate)
    await queue(tree, second)
    row = await tree.until(first, lambda row: row["check"] == {"status": "running", "output": "compiling\n"})
    assert (row["landing"]["status"], row["landing"]["position"]) == ("checking", 1)
    assert (landing_of(tree, second)["status"], landing_of(tree, second)["position"]) == ("queued", 2)
    gate.open()
    await at_rest(tree)
    assert [landing_of(tree, each)["position"] for each in (first, second)] == [None, None]


async def stop(tree, session):
    await tree.act(session, commands.Stop())


async def reply(tree, session):
    await tree.send(session, "More")
    await tree.until(session, last_text="Heard: More")


async def edit(tree, session):
    (worktree_of(tree, session) / "leaves").write_text("edited\n")


async def commit(tree, session):
    tree.commit({"later": "x"}, cwd=worktree_of(tree, session))


async def purge(tree, session):
    await tree.ask(Purge(session, force=True))


@pytest.mark.parametrize("meddle", [stop, reply, edit, if_thorough(commit), if_thorough(purge)])
async def test_a_session_is_taken_out_of_its_batch_and_the_rest_land(tree, repo, meddle):
    leaves, stays = await work(tree, "leaves"), await work(tree, "stays")
    gate = tree.shell_gate()
    count_checks(tree, gate.command)
    await queue(tree, leaves, stays)
    await tree.reached(gate)
    await meddle(tree, leaves)
    gate.open()
    await at_rest(tree)
    assert (repo / "stays").exists() and not (repo / "leaves").exists()
    if meddle is not purge:
        assert landing_of(tree, leaves)["status"] == "failed"
        assert (worktree_of(tree, leaves) / "leaves").exists()


async def test_a_commit_of_the_users_during_the_check_has_it_done_again_on_the_new_tip(tree, repo):
    session, gate = await work(tree, "file"), tree.shell_gate()
    runs = count_checks(tree, f"{gate.command}; [ -e mine ]")
    await queue(tree, session)
    await tree.reached(gate)
    tree.commit({"mine": "x"})
    gate.open()
    await at_rest(tree)
    assert landing_of(tree, session)["status"] == "landed"
    assert runs()[-1] == tree.git("rev-parse", "main")


async def test_a_writer_in_the_checkout_refuses_a_plain_merge_and_delays_a_queued_one(tree, repo):
    session, gate = await work(tree, "file"), Gate()
    tree.pi.on("Write in place", gate)
    writer = await tree.run("Write in place")
    await tree.reached(gate)
    assert await merge_all(tree, session) == [Code.IN_USE]
    await queue(tree, session)
    await tree.until(session, lambda row: writer in row["landing"]["reason"])
    assert not (repo / "file").exists()
    gate.open()
    await at_rest(tree)
    assert (repo / "file").exists()


async def test_a_check_that_hangs_is_ended_and_the_rest_land(tree, repo):
    hangs, fine = await work(tree, "hangs"), await work(tree, "fine")
    gate = tree.shell_gate()
    tree.configure("check_seconds = 100")
    count_checks(tree, f"if [ -e hangs ]; then {gate.command}; fi")
    await queue(tree, hangs, fine)
    for times in (1, 2):
        await tree.reached(gate, times)
        await tree.clock.advance(101)
    await at_rest(tree)
    assert "check_seconds" in landing_of(tree, hangs)["reason"] and not gate.holding()
    assert landing_of(tree, fine)["status"] == "landed"


async def test_a_failed_combination_is_sent_back_and_its_fix_waits_for_the_user(tree, repo):
    first, second = await work(tree, "first"), await work(tree, "second")
    count_checks(tree, "if [ -e first ] && [ -e second ] && [ ! -e fix ]; then echo they clash; exit 1; fi")
    tree.pi.on("they clash", writes({"fix": "x"}))
    assert await merge_all(tree, first, second) == [None, Code.CHECK_NOT_PASSED]
    assert [landing_of(tree, each)["resolution"] for each in (first, second)] == [None, "possible"]
    assert await merge_all(tree, second, resolve=True) == [None]
    assert (await tree.settled(second))["landing"]["resolution"] == "sent_back"
    await at_rest(tree)
    assert (worktree_of(tree, second) / "first").exists() and not (repo / "second").exists()
    assert await merge_all(tree, second) == [None]
    assert (repo / "fix").exists()


async def test_a_shell_job_is_not_said_to_be_able_to_resolve_anything(tree, repo):
    job = (await tree.finish("job", shell="echo mine > file", worktree=True))["id"]
    tree.commit({"file": "theirs\n"})
    for resolve in (False, True):
        assert await merge_all(tree, job, resolve=resolve) == [Code.CONFLICT]
        landing = landing_of(tree, job)
        assert landing["resolution"] is None and "--resolve" not in landing["reason"]
        assert f"merge main in {worktree_of(tree, job)} by hand" in landing["reason"]


async def test_each_refusal_leaves_the_other_sessions_of_the_call_to_land(tree, repo):
    reader = (await tree.finish("Read"))["id"]
    on_main = await work(tree, "on-main")
    tree.git("switch", "-c", "other")
    on_other = await work(tree, "on-other")
    outcomes = await merge_all(tree, "nobody", reader, on_main, on_other, on_main)
    assert outcomes == [Code.NOT_FOUND, Code.WRONG_STATE, None, None, None]
    assert [tree.git("diff", "--name-only", f"{each}~", each) for each in ("main", "other")] == [
        "on-main",
        "on-other",
    ]


async def test_a_child_and_its_parent_land_in_one_call_in_either_order(tree, repo):
    for order in (1, -1):
        parent = await work(tree, f"parent{order}")
        child = await work(tree, f"child{order}", cwd=str(worktree_of(tree, parent)))
        assert await merge_all(tree, *(parent, child)[::order]) == [None, None]
        assert (repo / f"parent{order}").exists() and (repo / f"child{order}").exists()


async def test_a_request_that_differs_from_the_queued_one_is_refused(tree, repo):
    session, gate = await work(tree, "file"), tree.shell_gate()
    count_checks(tree, gate.command)
    await queue(tree, session)
    assert await merge_all(tree, session, squash=True) == [Code.WRONG_STATE]
    gate.open()


async def test_a_repeated_request_gets_the_same_refusal_and_runs_no_check(tree, repo):
    session = await work(tree, "bad")
    runs = count_checks(tree, "[ ! -e bad ]")
    request = Act(session, commands.Merge(key="once"))
    first, count = await tree.refused(request), len(runs())
    await tree.kill_and_restart()
    again = await tree.refused(request)
    assert (str(again), again.details, len(runs())) == (str(first), first.details, count)


async def test_a_batch_with_a_culprit_ends_the_same_whichever_write_a_kill_follows(tree, repo):
    # Each try takes three sessions.
    for number in itertools.count(0, 1 if IS_THOROUGH else 6):
        tree.git("config", "agent-board.check", "")
        sessions = [await work(tree, f"{name}-{number}") for name in ("a", "bad", "c")]
        count_checks(tree, "! ls bad-*")
        before = tree.git("rev-parse", "main")
        tree.store.block(skip=number, written=True)
        pending = tree.begin(MergeMany(tuple(sessions), commands.Merge(squash=True)))
        await tree.clock.until(
            lambda pending=pending: tree.store.blocked or pending.done, "a write", within=60
        )
        if pending.done:
            tree.store.release()
            break
        await tree.kill_and_restart()
        await at_rest(tree)
        assert [landing_of(tree, each)["status"] for each in sessions] == ["landed", "failed", "landed"], (
            number
        )
        assert tree.git("log", "--format=%s", f"{before}..").split() == [f"c-{number}", f"a-{number}"]
        if number > 16:
            break
    assert number > 8


async def test_the_landing_worktree_keeps_only_caches_and_is_set_up_for_each_tree(tree, repo):
    log = tree.home / "log"
    tree.commit({".gitignore": "cache\nlitter\n"})
    sessions = [await work(tree, name) for name in "ab"]
    tree.git("config", "agent-board.setup", f"echo set-up >> {log}; mkdir 'made [by] set-up'")
    warm = f"mkdir -p cache; echo x >> cache/CACHEDIR.TAG; wc -l < cache/CACHEDIR.TAG >> {log}"
    count_checks(tree, f"{warm}; ls made* && mkdir litter litter/inner && chmod a-w litter src")
    for session in sessions:
        assert await merge_all(tree, session) == [None]
    assert log.read_text().split() == ["set-up", "1", "set-up", "2"]


async def test_a_check_that_switches_branch_or_deletes_its_worktree_harms_nothing(tree, repo):
    tree.git("branch", "mine")
    mine, session = tree.git("rev-parse", "mine"), await work(tree, "a", fence=False)
    for check in ("git switch -q mine", 'rm -rf "$PWD"'):
        count_checks(tree, check)
        assert await merge_all(tree, session) != [None]
    count_checks(tree)
    assert await merge_all(tree, session) == [None]
    assert tree.git("rev-parse", "mine") == mine


async def test_a_sessions_check_runs_in_its_subfolder_and_covers_earlier_steps_of_its_chain(tree, repo):
    first = await work(tree, "first", {"work": "x"}, cwd=str(repo / "src"))
    await tree.finish("Go on", after=(first,), cwd=str(repo / "src"), check="[ -e work ] && [ ! -e ../mine ]")
    tree.commit({"mine": "x"})
    assert await merge_all(tree, first) == [Code.CHECK_NOT_PASSED]
    tree.git("rm", "-q", "mine")
    tree.commit({"other": "x"})
    assert await merge_all(tree, first) == [None]
    assert Path(repo, "src/work").exists()


async def test_a_message_that_git_could_not_take_is_refused_at_once(tree, repo):
    session = await work(tree, "file")
    for message in (" \n", "a\0b"):
        with pytest.raises(Refusal, match="commit message"):
            await merge_all(tree, session, message=message)
