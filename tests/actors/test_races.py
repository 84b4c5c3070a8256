"""Requests and events that arrive at the same moment. Trio runs ready tasks in a random order."""

import pytest
from agent_board.actors.kernel.mailbox import CAPACITY
from agent_board.demo.model import Turn
from agent_board.domain.errors import Code, Refusal
from agent_board.domain.session import commands
from agent_board.protocol.sessions import Act, Purge
from support.scripted_pi import Die, Gate, Script


def states(tree):
    return sorted(row["state"] for row in tree.rows())


def watch_most_at_work(tree):
    """Returns a list whose one item is the most sessions that have been shown working at once."""
    most = [0]

    def count(*_):
        most[0] = max(most[0], states(tree).count("working"))

    tree.parts.directory.observers.append(count)
    return most


async def test_simultaneous_dispatches_never_exceed_max_running(tree):
    tree.configure("max_running = 2")
    tree.pi.on("task", *[gate := Gate()] * 8)
    most = watch_most_at_work(tree)
    await tree.ask_at_once(*(tree.dispatch("task") for _ in range(8)))
    await tree.clock.advance(10)
    assert (states(tree), gate.reached) == (["queued"] * 6 + ["working"] * 2, 2)
    gate.open()
    await tree.clock.until(lambda: states(tree) == ["idle"] * 8)
    assert most == [2]


async def test_simultaneous_replies_never_exceed_max_running_while_the_store_is_slow(tree):
    sessions = [(await tree.finish("task"))["id"] for _ in range(4)]
    tree.configure("max_running = 1")
    most = watch_most_at_work(tree)
    tree.store.block()
    for session in sessions:
        tree.begin(Act(session, commands.Send("key", "again")))
    await tree.clock.advance(1)
    tree.store.release()
    for session in sessions:
        await tree.until(session, state="idle", last_text="Heard: again")
    assert most == [1]


async def test_queued_runs_say_why_and_start_in_order(tree):
    tree.configure("max_running = 1")
    tree.pi.on("first", gate := Gate())
    sessions = []
    for prompt in ("first", "b", "c", "d"):
        sessions.append(await tree.run(prompt))
        await tree.clock.advance(1)
    assert ["slot" in tree.row(session)["summary"] for session in sessions] == [False, True, True, True]
    gate.open()
    await tree.until(sessions[-1], state="idle")
    assert [said[0] for said in tree.pi.requests] == ["first", "first", "b", "c", "d"]


async def test_raising_max_running_starts_what_is_queued(tree):
    tree.configure("max_running = 1")
    tree.pi.on("first", Gate())
    await tree.run("first")
    second = await tree.run("second")
    await tree.clock.advance(1)
    assert tree.has(second, state="queued")
    tree.configure("max_running = 2")
    await tree.until(second, state="idle")


async def test_of_simultaneous_writers_one_gets_the_checkout_and_the_rest_a_worktree(tree, repo):
    rows = await tree.ask_at_once(*(tree.dispatch("task") for _ in range(3)))
    assert [row["worktree"] for row in rows].count(None) == 1
    assert len({row["cwd"] for row in rows}) == 3


async def test_of_simultaneous_writers_that_insist_on_the_checkout_one_is_accepted(tree, repo):
    outcomes = await tree.ask_at_once(*(tree.dispatch("task", worktree=False) for _ in range(4)))
    assert (sum(isinstance(outcome, Refusal) for outcome in outcomes), len(tree.rows())) == (3, 1)


async def test_simultaneous_replies_to_two_sessions_of_one_checkout_run_one_after_the_other(tree, repo):
    sessions = []
    for _ in range(2):
        sessions.append((await tree.finish("task"))["id"])
        await tree.act(sessions[-1], commands.MarkDone())
    tree.pi.on("again", gate := Gate())
    most = watch_most_at_work(tree)
    await tree.ask_at_once(*(Act(session, commands.Send("key", "again")) for session in sessions))
    await tree.clock.advance(10)
    assert sum("writing in the same checkout" in row["summary"] for row in tree.rows()) == 1
    gate.open()
    await tree.clock.until(lambda: states(tree) == ["idle"] * 2)
    assert most == [1]


async def test_a_dispatch_that_races_its_own_repeats_makes_one_session(tree, repo):
    request = tree.dispatch("task")
    rows = await tree.ask_at_once(*[request] * 4)
    assert {(row["id"], row["worktree"]) for row in rows} == {(request.task.id, None)}
    await tree.clock.advance(10)
    assert (tree.said(request.task.id), len(tree.rows()), len(tree.pi.started)) == (["task"], 1, 1)


async def test_a_reply_that_races_its_own_repeats_is_said_once(tree):
    session = (await tree.finish("task"))["id"]
    await tree.ask_at_once(*[Act(session, commands.Send("key", "again"))] * 4)
    await tree.clock.advance(10)
    assert tree.said(session) == ["task", "again"]


@pytest.mark.parametrize("point", Script.POINTS)
async def test_a_stop_at_any_point_of_a_run_stays_stopped_and_loses_no_prompt(tree, point):
    gate = tree.pi.hold(point)
    session = await tree.run("task")
    await tree.reached(gate)
    tree.begin(Act(session, commands.Stop()))
    await tree.clock.advance(1)
    gate.open()
    await tree.clock.advance(3600)
    row = tree.row(session)
    assert (row["state"], row["process"], len(tree.pi.started), tree.pi.living) == (
        "stopped",
        "exited",
        1,
        [],
    )
    assert tree.said(session) + row["unsent"] == ["task"]


@pytest.mark.parametrize("ticks", range(0, 40, 4))
async def test_a_stop_that_races_the_spawn_leaves_no_pi(tree, ticks):
    session = (await tree.finish("task"))["id"]
    await tree.act(session, commands.Stop())
    tree.begin(Act(session, commands.Send("key", "again")))
    await tree.parts.directory.changed.until(lambda: tree.has(session, state="working"))
    await tree.clock.ticks(ticks)
    await tree.act(session, commands.Stop())
    await tree.clock.advance(60)
    row = tree.row(session)
    assert (row["state"], tree.pi.living, tree.parts.workers.by_token) == ("stopped", [], {})
    assert tree.said(session) + row["unsent"] == ["task", "again"]


@pytest.mark.parametrize("ticks", range(0, 20, 4))
async def test_a_stop_that_races_the_end_of_a_run_starts_no_follow_up(tree, ticks):
    gate = tree.pi.hold("settling")
    session = await tree.run("task")
    await tree.reached(gate)
    await tree.send(session, "later", follow_up=True)
    gate.open()
    await tree.clock.ticks(ticks)
    await tree.act(session, commands.Stop())
    asked = len(tree.pi.requests)
    await tree.clock.advance(60)
    row = tree.row(session)
    assert (row["state"], tree.pi.living, len(tree.pi.requests)) == ("stopped", [], asked)
    assert tree.said(session) + row["unsent"] == ["task", "later"]


async def test_a_stop_during_the_pause_before_a_restart_is_not_undone(tree):
    tree.pi.on("task", Die())
    session = await tree.run("task")
    await tree.until(session, lambda row: "Restarting" in row["summary"])
    await tree.act(session, commands.Stop())
    await tree.clock.advance(60)
    assert (tree.row(session)["state"], len(tree.pi.started)) == ("stopped", 1)


@pytest.mark.parametrize("stop_first", [True, False])
async def test_of_a_stop_and_a_reply_sent_together_the_later_one_decides(tree, stop_first):
    tree.pi.on("task", gate := Gate())
    session = await tree.run("task")
    await tree.reached(gate)
    both = [Act(session, commands.Stop()), Act(session, commands.Send("key", "reply"))]
    await tree.ask_at_once(*(both if stop_first else reversed(both)))
    await tree.clock.advance(60)
    row = tree.row(session)
    assert (row["state"], row["unsent"]) == (("idle", []) if stop_first else ("stopped", ["reply"]))


async def test_a_reply_that_pi_queues_as_it_settles_is_sent_again(tree):
    gate = tree.pi.hold("settling")
    session = await tree.run("task")
    await tree.reached(gate)
    await tree.send(session, "just too late")
    await tree.clock.advance(1)
    gate.open()
    await tree.until(session, state="idle", pending=0)
    assert tree.said(session) == ["task", "just too late"]


async def test_a_reply_at_the_moment_that_an_idle_pi_is_ended_gets_a_new_one(tree):
    session = (await tree.finish("task"))["id"]
    await tree.clock.until(lambda: not tree.pi.living, within=601)
    await tree.send(session, "again")
    await tree.until(session, state="idle", last_text="Heard: again")
    assert (tree.said(session), len(tree.pi.living)) == (["task", "again"], 1)


async def test_replies_keep_their_order_through_a_full_mailbox(tree):
    session = (await tree.finish("task"))["id"]
    texts = [f"reply {number}" for number in range(CAPACITY + 4)]
    tree.store.block()
    replies = [tree.begin(Act(session, commands.Send(text, text))) for text in texts]
    await tree.clock.advance(1)
    assert not any(reply.done for reply in replies)
    tree.store.release()
    await replies[-1].result()
    await tree.until(session, state="idle", pending=0)
    assert tree.said(session) == ["task", *texts]


async def test_a_reply_behind_a_purge_is_refused_or_kept_but_never_lost(tree):
    session = (await tree.finish("task"))["id"]
    await tree.act(session, commands.Archive())
    purged, reply = await tree.ask_at_once(Purge(session), Act(session, commands.Send("key", "late")))
    assert purged is None
    assert isinstance(reply, Refusal)
    assert tree.rows() == []
    assert (await tree.refused(Act(session, commands.Stop()))).code is Code.NOT_FOUND


async def test_a_late_summary_overwrites_neither_a_failure_nor_the_users_name(tree):
    tree.pi.on("break", Turn("it broke", status=400))
    session = (await tree.finish("task"))["id"]
    await tree.act(session, commands.Rename("mine"))
    await tree.send(session, "break")
    cost = (await tree.until(session, state="failed"))["usage"]["cost"]
    assert [request["kind"] for request in tree.pi.summary_requests] == ["title", "summary"]
    for request in tree.pi.summary_requests:
        tree.pi.living[0].answer_summary(request, "All is well")
    await tree.clock.quiet()
    row = tree.row(session)
    assert row["state"] == "failed"
    assert row["name"] == "mine"
    assert "it broke" in row["summary"]
    assert row["usage"]["cost"] > cost
