"""Each bounded channel, when it is full, does what its file says."""

import base64

import pytest
import trio
import trio.testing
from agent_board.actors import notifier
from agent_board.actors.api.table import REQUESTS
from agent_board.actors.kernel.mailbox import CAPACITY, Envelope, Mailbox
from agent_board.actors.persister import Persister
from agent_board.actors.roster.feed import Feed
from agent_board.actors.workers.attached_terminal import AttachedTerminal
from agent_board.actors.workers.extension_link import ExtensionLink
from agent_board.actors.workers.worker import BACKLOG
from agent_board.domain.environment import Environment
from agent_board.domain.session import commands
from agent_board.pi import rpc
from agent_board.pi.messages import encode, parse
from agent_board.protocol.request import Request
from agent_board.protocol.sessions import Act
from support.rig import alive
from support.scripted_pi import Gate
from support.simulation import blank, row


async def ignore(lines):
    pass


async def test_every_kind_of_request_has_a_handler(tree):
    assert {kind for kind, _ in REQUESTS.values()} == set(Request.__subclasses__())


async def test_a_full_mailbox_drops_an_offer_and_makes_a_sender_wait_its_turn(clock, nursery):
    mailbox = Mailbox()
    assert [mailbox.offer(Envelope(number)) for number in range(CAPACITY + 1)] == [True] * CAPACITY + [False]
    for late in ("first", "second"):
        nursery.start_soon(mailbox.put, Envelope(late))
        await clock.quiet()
    assert len(nursery.child_tasks) == 2
    taken = [(await mailbox.take()).message for _ in range(CAPACITY + 2)]
    assert (taken, mailbox.is_empty) == ([*range(CAPACITY), "first", "second"], True)


async def test_a_pi_that_outpaces_its_actor_is_slowed_down_and_loses_no_event(tree):
    tree.pi.on("task", gate := Gate())
    session = await tree.run("task")
    await tree.reached(gate)
    tree.store.block()
    tree.begin(Act(session, commands.Pin(True)))
    for _ in range(200):
        tree.pi.living[0].emit("message_end", message={"role": "toolResult", "usage": {"input": 1}})
    await tree.clock.advance(1)
    assert tree.parts.workers.by_session[session].events.statistics().tasks_waiting_send == 1
    tree.store.release()
    await tree.until(session, lambda row: row["usage"]["input"] == 1000 + 200)


async def test_a_queued_run_whose_nudge_met_a_full_mailbox_starts_all_the_same(tree):
    tree.configure("max_running = 1")
    tree.pi.on("first", Gate())
    await tree.run("first")
    session = await tree.run("second")
    tree.store.block()
    for _ in range(CAPACITY + 2):
        tree.begin(Act(session, commands.MarkRead()))
    await tree.clock.advance(1)
    tree.configure("max_running = 2")
    await tree.clock.quiet()
    tree.store.release()
    await tree.until(session, state="idle")


async def test_a_pi_that_stops_reading_counts_as_dead_and_is_restarted(tree):
    tree.pi.on("task", gate := Gate(), "Finished")
    session = await tree.run("task")
    await tree.reached(gate)
    for _ in range(BACKLOG + 2):
        tree.parts.workers.by_session[session].send(rpc.CLEAR_QUEUE)
    await tree.until(session, lambda row: "Pi stopped reading" in row["summary"])
    await tree.until(session, state="idle", last_text="Finished")


async def test_a_notifier_that_is_too_far_behind_drops_the_newest_and_logs_it(caplog):
    behind = notifier.Notifier()
    for _ in range(1001):
        behind.notify("true", row(), Environment({}))
    assert caplog.text.count("too far behind") == 1


async def test_a_notify_command_that_hangs_holds_up_no_session_and_is_killed_after_thirty_seconds(tree):
    hang = tree.shell_gate()
    tree.configure(f"notify = '{hang.command}'")
    await tree.finish("first")
    await tree.reached(hang)
    assert (await tree.finish("second"))["state"] == "idle"
    assert await tree.clock.seconds_until(lambda: hang.reached == 2) == pytest.approx(30, abs=0.1)
    assert not alive(hang.pids[0])


async def test_an_extension_that_stops_reading_is_hung_up_on(clock, nursery):
    ours, _theirs = trio.testing.lockstep_stream_pair()
    link = ExtensionLink(ours)
    nursery.start_soon(link.serve, None, ignore)
    for _ in range(2000):
        link.send({"type": "board_result"})
    await clock.quiet()
    assert not link.closed
    for _ in range(2):
        link.send({"type": "board_result"})
    await clock.until(lambda: link.closed)


async def test_a_call_beyond_the_limit_is_refused_until_another_is_cancelled(clock, nursery):
    ours, theirs = trio.testing.memory_stream_pair()
    begun = []

    async def never_answer(call):
        begun.append(call["id"])
        await trio.sleep_forever()

    async def send(kind, *ids):
        await theirs.send_all(b"".join(encode({"type": kind, "id": str(each)}) for each in ids))
        await clock.quiet()

    nursery.start_soon(ExtensionLink(ours).serve, never_answer, ignore)
    await send("board_call", *range(257))
    refusal = parse(await theirs.receive_some())
    assert refusal["id"] == "256"
    assert "Too many calls" in refusal["error"]
    assert len(begun) == 256
    await send("board_cancel", 0)
    await send("board_call", "again")
    assert begun[-1] == "again"


async def test_a_call_whose_id_is_in_use_is_refused_and_harms_neither_the_first_nor_the_link(clock, nursery):
    ours, theirs = trio.testing.memory_stream_pair()
    link, gate = ExtensionLink(ours), Gate()

    async def answer(call):
        await gate.pass_through()
        return "done"

    nursery.start_soon(link.serve, answer, ignore)
    await theirs.send_all(encode({"type": "board_call", "id": "same"}) * 2)
    await clock.quiet()
    gate.open()
    await clock.quiet()
    refusal, result = map(parse, (await theirs.receive_some()).splitlines())
    assert "error" in refusal
    assert result["text"] == "done"
    assert link.closed is False


async def test_a_terminal_that_stops_reading_is_detached(clock, nursery):
    ours, _theirs = trio.testing.lockstep_stream_pair()
    terminal = AttachedTerminal(ExtensionLink(ours), {})
    nursery.start_soon(terminal.listen)
    for _ in range(1000):
        terminal.write(b"drawing")
    await clock.quiet()
    assert not terminal.dismissed.is_set()
    for _ in range(3):
        terminal.write(b"drawing")
    assert terminal.farewell["reason"] == "Detached, as the terminal stopped reading."


async def test_a_terminal_whose_keys_pi_does_not_read_is_detached(clock, nursery):
    ours, theirs = trio.testing.memory_stream_pair()
    terminal = AttachedTerminal(ExtensionLink(ours), {})
    nursery.start_soon(terminal.listen)
    key = encode({"type": "input", "data": base64.b64encode(b"k").decode()})
    await theirs.send_all(key * 1000)
    await clock.quiet()
    assert not terminal.dismissed.is_set()
    await theirs.send_all(key)
    await clock.quiet()
    assert terminal.farewell["reason"] == "Detached, as Pi stopped reading."


async def test_a_client_that_does_not_read_costs_one_slot_per_row():
    feed = Feed()
    with feed.subscription() as subscription:
        subscription.watch([], only=False)
        for number in range(1000):
            feed.publish(row(last_text=f"text {number}"))
        assert subscription.next_frame().count('"last_text": "text 999"') == 1
        assert subscription.next_frame() is None


async def test_changes_that_pile_up_share_a_commit(clock, nursery):
    commits = []

    class CountingStore:
        def write(self, sessions, records, spending):
            commits.append(sorted(sessions))

    persister = Persister(CountingStore())
    nursery.start_soon(persister.run)
    for key in "abab":
        persister.save_soon(blank(key))
        await clock.advance(0.05)
    await clock.advance(1)
    assert commits == [["a", "b"]]
