"""What other extensions' background agents, servers, wake-ups and notices do to a session."""

import pytest
from agent_board.domain.policy import WARM_WORKERS
from agent_board.domain.session import commands
from agent_board.protocol.sessions import Act
from support.limits import HOUR, LARGE, OTHER, limit, retry_after, waiting
from support.scripted_pi import Gate, Tool, writes


def starts(tree, **running):
    """Returns a tool call that leaves something running in the background."""
    return Tool(lambda _: tree.pi.started[-1].has_running(**running))


async def with_agent(tree, *later, **options):
    """Returns a session whose model has finished while its agent works on, and its Pi."""
    tree.pi.on("task", starts(tree, agents=["scout"]), "Handed out", *later)
    session = await tree.run("task", **options)
    await tree.until(session, summary="Waiting for 1 background agent: scout")
    return session, tree.pi.started[-1]


async def test_checks_chains_and_follow_ups_wait_for_a_background_agent(tree, repo):
    session, pi = await with_agent(tree, writes({"late": "x"}), "Woken", check="test -e late", worktree=True)
    step = await tree.run("next step", after=(session,))
    await tree.send(session, "afterwards", follow_up=True)
    await tree.clock.advance(3600)
    assert tree.has(session, state="working", pid=pi.pid, unsent=["afterwards"])
    assert (tree.row(session)["check"]["status"], tree.row(step)["state"]) == ("pending", "queued")
    pi.wake()
    await tree.until(session, last_text="Woken")
    pi.has_running()
    assert (await tree.settled(step))["state"] == "idle"
    assert (tree.row(session)["check"]["status"], tree.said(session)) == ("passed", ["task", "afterwards"])


async def test_a_merge_takes_no_half_done_work(tree, repo):
    session, pi = await with_agent(tree, worktree=True)
    assert "running" in str(await tree.refused(Act(session, commands.Merge())))
    writes({"late": "x"}).action(repo / pi.plan.cwd)
    pi.has_running(servers=["dev"])
    assert (await tree.settled(session))["changes"]["files"] == 1
    await tree.act(session, commands.Merge())
    assert (repo / "late").exists()


async def test_a_background_agent_keeps_the_checkout_from_another_writer(tree, repo):
    other = (await tree.finish("earlier"))["id"]
    await tree.act(other, commands.MarkDone())
    session, pi = await with_agent(tree)
    await tree.send(other, "more")
    assert session in (await tree.until(other, state="queued"))["summary"]
    pi.has_running()
    await tree.until(other, state="idle")


async def test_an_agent_that_starts_at_rest_makes_a_run_that_timeout_bounds(tree):
    session = (await tree.finish("task", timeout=60))["id"]
    tree.pi.started[-1].has_running(agents=["nightly"])
    await tree.until(session, state="working", background=["agent: nightly"])
    row = await tree.until(session, state="failed", process="exited", within=100)
    assert "Timed out" in row["error"]
    assert row["background"] == []


@pytest.mark.parametrize("ending", ["Pi dies", "the supervisor dies"])
async def test_the_model_is_told_of_agents_that_were_cut_off(tree, ending):
    session, pi = await with_agent(tree)
    if ending == "Pi dies":
        pi.die()
    else:
        await tree.kill_and_restart()
    await tree.until(session, state="idle")
    assert "background agents were at work (scout)" in tree.said(session)[-1]


async def test_a_restart_lets_background_agents_finish(tree):
    session, pi = await with_agent(tree)
    tree.supervisor.leave("restart")
    await tree.clock.advance(5)
    assert pi.alive
    pi.has_running()
    await tree.gone()
    await tree.start()
    assert ((await tree.settled(session))["state"], tree.said(session)) == ("idle", ["task"])


async def test_a_server_keeps_its_pi_and_the_supervisor_until_it_ends(tree):
    tree.pi.on("task", starts(tree, servers=["dev"]), "Serving")
    session, pi = (await tree.finish("task"))["id"], tree.pi.started[-1]
    for _ in range(WARM_WORKERS + 1):
        await tree.finish("other")
    tree.supervisor.leave_when_idle()
    await tree.clock.advance(24 * 3600)
    assert (tree.pi.living, tree.row(session)["background"]) == ([pi], ["server: dev"])
    pi.has_running()
    await tree.clock.until(lambda: not pi.alive, "the idle Pi to end", within=3600)


async def test_the_row_says_when_a_server_was_lost_with_its_pi(tree):
    tree.pi.on("task", starts(tree, servers=["dev"]), "Serving")
    session = (await tree.finish("task"))["id"]
    await tree.kill_and_restart()
    await tree.until(session, state="idle", background=[], notices=["Warning: Ended along with Pi: dev"])


async def queued_wake_up(tree):
    tree.configure("max_running = 1")
    tree.pi.on("task", "Which one should I use?", "Woken")
    session, pi = (await tree.finish("task"))["id"], tree.pi.started[-1]
    tree.pi.on("busy", gate := Gate(), "Done")
    await tree.run("busy")
    await tree.reached(gate)
    pi.wake()
    row = await tree.until(session, state="queued", background=["wake-up: waiting to start"])
    assert "free slot" in row["summary"]
    return session, pi, gate


async def test_a_wake_up_waits_for_a_slot_however_long(tree):
    session, _, gate = await queued_wake_up(tree)
    await tree.clock.advance(3600)
    assert tree.said(session, "assistant") == ["Which one should I use?"]
    gate.open()
    await tree.until(session, state="idle", last_text="Woken", background=[])


async def test_a_wake_up_that_is_lost_leaves_the_row_as_it_was(tree):
    session, pi, _ = await queued_wake_up(tree)
    pi.die()
    row = await tree.until(session, state="needs_input", question="Which one should I use?")
    assert "before the run that an extension had asked for" in row["notices"][0]


async def test_a_wake_up_during_the_check_waits_for_it_and_is_checked_too(tree, repo):
    gate = tree.shell_gate()
    tree.pi.on("task", "Done", "Woken")
    session = await tree.run("task", check=gate.command)
    await tree.reached(gate)
    tree.pi.started[-1].wake()
    await tree.clock.advance(5)
    assert tree.row(session)["last_text"] == "Done"
    gate.open()
    assert ((await tree.settled(session))["last_text"], gate.reached) == ("Woken", 2)


async def test_notices_are_few_short_and_plain_and_flag_only_the_latest_run(tree):
    session, pi = (await tree.finish("task"))["id"], tree.pi.started[-1]
    for message in [*map(str, range(30)), "25", None, "\x1b[2Jlong\n" * 100_000]:
        pi.emit("extension_ui_request", id="n", method="notify", message=message)
    path = "/lib/node_modules/@scope/pack/src/index.ts"
    pi.emit("extension_error", extensionPath=path, event="turn_end", error="boom")
    row = await tree.until(session, flags=["extension error"], state="idle")
    *numbers, long, error = row["notices"]
    assert numbers == ["22", "23", "24", "26", "27", "28", "29", "25"]
    assert long[:10] == "long long "
    assert len(long) <= 500
    assert error == "Error: @scope/pack failed in turn_end: boom"
    await tree.send(session, "more")
    await tree.until(session, state="idle", flags=[], notices=row["notices"])


async def woken_during_a_limit(tree, **options):
    """Returns a session whose wake-up came while another session had found its model limited."""
    tree.pi.on("task", "Done", "Woken")
    session, pi = (await tree.finish("task", **options))["id"], tree.pi.started[-1]
    limit(tree, HOUR, error=retry_after(HOUR))
    await waiting(tree, await tree.run("refused", read_only=True))
    pi.wake()
    return session


async def test_a_wake_up_waits_out_a_limit(tree):
    session = await woken_during_a_limit(tree)
    await tree.clock.advance(HOUR - 60)
    assert tree.has(session, lambda row: row["retry_at"], state="queued", process="alive")
    assert tree.pi.models_asked == [LARGE, LARGE]
    await tree.until(session, state="idle", last_text="Woken", within=120)


async def test_a_wake_up_that_has_waited_too_long_fails_once(tree):
    session = await woken_during_a_limit(tree, timeout=60)
    row = await tree.until(session, state="failed", process="exited", within=120)
    assert "a longer wait than its --timeout of 60 s" in row["error"]


async def test_a_wake_up_takes_a_fallback(tree):
    tree.pi.on("first", "Done", "Woken")
    session, pi = (await tree.finish("first"))["id"], tree.pi.started[-1]
    limit(tree, HOUR, error=retry_after(HOUR))
    tree.configure(f'fallback_models = ["{OTHER}"]')
    tree.pi.on("refused", gate := Gate())
    await tree.run("refused", read_only=True)
    await tree.reached(gate)
    pi.wake()
    await tree.until(session, last_text="Woken")
    assert tree.pi.models_asked == [LARGE, LARGE, OTHER, OTHER]


async def test_a_server_outlives_the_wait_for_a_provider(tree):
    tree.pi.on("task", starts(tree, servers=["dev"]), retry_after(HOUR), "Done")
    session = await tree.run("task")
    await tree.until(session, lambda row: row["retry_at"], state="queued")
    await tree.until(session, state="idle", background=["server: dev"], within=2 * HOUR)
