"""What time will cure is waited out: usage limits, overloads and lost connections."""

import json
import time

import pytest
from agent_board.demo.model import Turn
from agent_board.domain.session import commands
from support.limits import (
    HOUR,
    LARGE,
    OTHER,
    SECOND,
    all_settled,
    limit,
    readers,
    retry_after,
    save_default_model,
    waiting,
)
from support.scripted_pi import Gate, writes

NO_CONNECTION = Turn("Connection error.", status=0)


async def test_fifty_sessions_come_through_a_five_hour_limit_with_few_tries(tree):
    save_default_model(tree)
    limit(tree, 5 * HOUR)
    sessions = await readers(tree, 50)
    await tree.clock.advance(5 * HOUR - 1)
    assert len(tree.pi.requests) < 40 and len(tree.pi.started) < 40
    assert all(row["state"] == "queued" and row["retry_at"] for row in tree.rows())
    assert await all_settled(tree, within=15 * 60 + 10) == {"idle"}
    for number, session in enumerate(sessions):
        assert tree.said(session).count(f"Task {number}.") == 1


async def test_with_no_time_named_the_tries_begin_soon_and_back_off_to_a_quarter_of_an_hour(tree):
    limit(tree, 2 * HOUR)
    session, delays = await tree.run("Task"), []
    for _ in range(9):
        delays.append(await waiting(tree, session))
        await tree.clock.advance(delays[-1] + 0.5)
    assert delays == pytest.approx([10, 20, 40, 80, 160, 320, 640, 900, 900], abs=1)


async def test_the_time_that_the_provider_names_is_kept_and_other_models_go_on(tree):
    tree.configure("max_running = 1")
    limit(tree, HOUR, error=retry_after(HOUR))
    first = await tree.run("First", read_only=True)
    assert await waiting(tree, first) == pytest.approx(HOUR, abs=1)
    row = tree.row(first)
    assert row["summary"].startswith(f"Waiting for {LARGE} until ") and "Usage limit" in row["summary"]
    assert row["error"] is None and row["limit"]["model"] == LARGE
    held = await tree.run("Held", read_only=True, model="large")
    assert (await tree.finish("Other", read_only=True, model=OTHER))["state"] == "idle"
    assert (await tree.finish("true", shell="true"))["state"] == "completed"
    assert tree.row(held)["retry_at"] == row["retry_at"] and not tree.pi.of(held)
    await tree.clock.advance(HOUR - 20)
    assert tree.pi.models_asked == [LARGE, OTHER]
    assert await all_settled(tree, within=30) == {"idle", "completed"}
    assert tree.row(first)["limit"] is tree.row(first)["retry_at"] is None


async def test_a_session_whose_model_is_known_only_once_pi_has_started_is_held_before_its_prompt(tree):
    limit(tree, HOUR, error=retry_after(HOUR))
    await waiting(tree, await tree.run("First", read_only=True))
    second = await tree.run("Second", read_only=True)
    await waiting(tree, second)
    assert len(tree.pi.requests) == 1 and tree.row(second)["pending"] == 1


async def test_one_probes_and_the_rest_follow_as_soon_as_it_is_answered(tree):
    save_default_model(tree)
    limit(tree, 60, error=retry_after(60))
    sessions = await readers(tree, 4)
    await waiting(tree, sessions[-1])
    gate = tree.pi.hold("recorded")
    await tree.clock.advance(70)
    assert gate.reached == 1
    gate.open()
    assert await all_settled(tree, within=1) == {"idle"}


async def test_resume_tries_now_and_the_rest_follow(tree):
    limit(tree, 60, error=retry_after(5 * HOUR))
    sessions = await readers(tree, 3)
    await tree.clock.advance(10)
    tries = len(tree.pi.requests)
    await tree.act(sessions[1], commands.Resume())
    await tree.clock.advance(60)
    assert len(tree.pi.requests) == tries + 1 and tree.row(sessions[1])["state"] == "queued"
    await tree.act(sessions[1], commands.Resume())
    assert await all_settled(tree, within=5) == {"idle"}


async def test_one_that_keeps_failing_while_others_get_through_fails_alone(tree):
    save_default_model(tree)
    tree.pi.refuse = lambda _, said: Turn("500 Oops", status=500) if said[0] == "Poison" else None
    poisoned = await tree.run("Poison", read_only=True)
    await waiting(tree, poisoned)
    while tree.row(poisoned)["state"] != "failed":
        assert (await tree.settled(await tree.run("Fine", read_only=True), within=100))["state"] == "idle"
        await tree.clock.advance(20)
        assert len(tree.rows()) < 12
    assert tree.row(poisoned)["error"] == "500 Oops"


async def test_an_answer_to_a_request_from_before_the_limit_does_not_end_it(tree):
    gate = tree.pi.hold("recorded")
    early = await tree.run("Early", read_only=True)
    await tree.reached(gate)
    tree.pi.hold("recorded").open()
    tree.pi.refuse = lambda _, said: None if said[0] == "Early" else retry_after(HOUR)
    await waiting(tree, await tree.run("Refused", read_only=True))
    held = await tree.run("Held", read_only=True, model=LARGE)
    gate.open()
    await tree.settled(early)
    await tree.clock.advance(60)
    assert not tree.pi.of(held)


async def test_the_wait_survives_kills_and_a_long_absence(tree):
    limit(tree, 10 * HOUR, error=retry_after(10 * HOUR))
    session = await tree.run("Task")
    await waiting(tree, session)
    await tree.clock.advance(5)
    retry_at = tree.row(session)["retry_at"]
    for _ in range(12):
        await tree.kill_and_restart()
    await tree.clock.advance(5)
    assert tree.has(session, state="queued", retry_at=retry_at) and len(tree.pi.requests) == 1
    await tree.kill()
    tree.clock.skip_wall_time(21 * HOUR)
    await tree.start()
    assert (await tree.settled(session))["state"] == "idle"
    assert len(tree.said(session)) == 2


async def test_a_machine_that_slept_past_the_time_tries_within_a_minute(tree):
    limit(tree, HOUR, error=retry_after(HOUR))
    await waiting(tree, session := await tree.run("Task"))
    tree.clock.skip_wall_time(HOUR)
    assert (await tree.settled(session, within=62))["state"] == "idle"


@pytest.mark.parametrize(
    ("settings", "bound", "seconds", "words"),
    [
        ("", None, 12 * HOUR, "after 12 h (limit_wait_hours)"),
        ("limit_wait_hours = 0.5", HOUR, HOUR / 2, "after 0.5 h"),
        ("", 600, 600, "after its --timeout of 600 s"),
    ],
)
async def test_the_wait_is_bounded_for_those_that_never_started_too(tree, settings, bound, seconds, words):
    tree.configure(settings)
    limit(tree, 48 * HOUR)
    await waiting(tree, await tree.run("First", read_only=True, timeout=bound))
    await tree.run("Held", read_only=True, timeout=bound, model=LARGE)
    began = time.time()
    assert await all_settled(tree, within=13 * HOUR) == {"failed"}
    assert time.time() - began == pytest.approx(seconds, abs=2)
    assert all(words in row["error"] and "Usage limit" in row["error"] for row in tree.rows())


async def test_with_no_patience_a_limit_fails_at_once(tree):
    tree.configure("limit_wait_hours = 0")
    limit(tree, HOUR)
    await readers(tree, 3, model=LARGE)
    assert await all_settled(tree, within=1) == {"failed"} and len(tree.pi.requests) == 3
    assert {row["error"] for row in tree.rows()} == {"429 Usage limit reached"}


@pytest.mark.parametrize("error", [Turn("401 Bad key", status=401), NO_CONNECTION])
async def test_what_time_cannot_cure_fails_at_once(tree, error):
    limit(tree, HOUR, error=error)
    assert (await tree.settled(await tree.run("Task"), within=1))["error"] == error.text


async def test_a_connection_that_had_been_working_is_waited_for_by_new_sessions_too(tree):
    tree.pi.on("Task", gate := Gate())
    session = await tree.run("Task", read_only=True)
    await tree.reached(gate)
    limit(tree, 3 * HOUR, error=NO_CONNECTION)
    gate.open()
    await waiting(tree, session)
    await tree.run("Later", read_only=True)
    assert await all_settled(tree, within=4 * HOUR) == {"idle"}


async def test_a_writer_keeps_its_checkout_while_it_waits_and_its_replies_stay_in_order(tree, repo):
    earlier = (await tree.finish("Earlier"))["id"]
    await tree.act(earlier, commands.MarkDone())
    tree.pi.on("First", writes({"half": "done"}), retry_after(100))
    first = await tree.run("First")
    await waiting(tree, first)
    await tree.act(earlier, commands.Set(model=OTHER))
    await tree.send(earlier, "Again")
    await tree.send(first, "Afterwards", follow_up=True)
    await tree.send(first, "Meanwhile")
    assert await all_settled(tree, within=110) == {"idle"}
    assert [text for text in tree.said(first) if "[agent-board]" not in text] == [
        "First",
        "Meanwhile",
        "Afterwards",
    ]
    assert tree.pi.requests[-1] == ["Earlier", "Again"]


async def test_stop_ends_the_wait_for_good(tree):
    limit(tree, 5)
    await waiting(tree, session := await tree.run("Task"))
    await tree.act(session, commands.Stop())
    await tree.clock.advance(HOUR)
    assert tree.has(session, state="stopped", retry_at=None, pending=0) and len(tree.pi.requests) == 1


async def test_a_limit_is_notified_once(tree):
    log = tree.home / "notified"
    tree.configure(f"notify = 'cat >> {log}'")
    limit(tree, HOUR)
    await readers(tree, 5)
    await tree.clock.advance(100)
    await tree.kill_and_restart()
    await tree.clock.advance(100)
    (row,) = map(json.loads, log.read_text().splitlines())
    assert row["limit"]["model"] == LARGE


async def test_a_fallback_is_used_meanwhile_and_a_later_run_goes_back(tree):
    save_default_model(tree)
    tree.configure(f'fallback_models = ["{OTHER}", "{SECOND}"]')
    limit(tree, 100, LARGE, OTHER)
    row = await tree.finish("Task")
    assert row["state"] == "idle" and row["model"] == SECOND and row["flags"] == ["fallback"]
    assert tree.pi.models_asked == [LARGE, OTHER, SECOND] and LARGE in row["notes"][0]
    await tree.kill_and_restart()
    await tree.clock.advance(100)
    await tree.send(row["id"], "Again")
    row = await tree.settled(row["id"])
    assert tree.pi.models_asked[3:] == [LARGE] and row["model"] == LARGE and not row["notes"]


async def test_a_new_session_goes_straight_to_the_fallback_while_the_limit_stands(tree):
    save_default_model(tree)
    tree.configure(f'fallback_models = ["{OTHER}"]')
    limit(tree, HOUR, error=retry_after(HOUR))
    tree.pi.on("Long", gate := Gate())
    await tree.run("Long", read_only=True)
    await tree.reached(gate)
    assert (await tree.finish("New", read_only=True))["model"] == OTHER
    assert tree.pi.models_asked == [LARGE, OTHER, OTHER]


async def test_a_fallback_that_cannot_be_used_is_named_and_the_wait_goes_on(tree):
    tree.configure(f'fallback_models = ["no/such", "{OTHER}"]')
    refusals = {LARGE: retry_after(100), OTHER: Turn("401 Bad key", status=401)}
    tree.pi.refuse = lambda model, _: refusals.pop(model, None)
    await waiting(tree, session := await tree.run("Task"))
    assert tree.has(session, model=LARGE, notes=[f"The fallback {OTHER} can't be used: 401 Bad key"])
    assert (await tree.settled(session, within=110))["state"] == "idle"
    assert tree.pi.models_asked == [LARGE, OTHER, LARGE]
    await tree.send(session, "Again")
    assert (await tree.settled(session))["notes"] == []


async def test_a_fallback_that_is_added_during_the_wait_is_taken_with_no_client_connecting(tree):
    limit(tree, HOUR, error=retry_after(HOUR))
    await waiting(tree, session := await tree.run("Task"))
    (tree.root / "config.toml").write_text(f'fallback_models = ["{OTHER}"]')
    assert (await tree.settled(session, within=62))["model"] == OTHER


async def test_a_shorter_limit_wait_applies_to_those_that_are_waiting(tree):
    limit(tree, HOUR, error=retry_after(HOUR))
    await waiting(tree, session := await tree.run("Task"))
    await tree.clock.advance(1)
    tree.configure("limit_wait_hours = 0.1")
    assert "a longer wait than 0.1 h" in (await tree.settled(session, within=361))["error"]


async def test_once_the_time_has_come_a_wait_for_a_slot_is_not_held_against_the_provider(tree):
    tree.configure("max_running = 1")
    limit(tree, 5)
    await waiting(tree, session := await tree.run("Task", read_only=True, timeout=100))
    tree.pi.on("Long", gate := Gate())
    await tree.run("Long", read_only=True, model=OTHER)
    await tree.clock.advance(200)
    assert tree.has(session, summary="Waiting for a free slot (max_running is 1)", retry_at=None)
    gate.open()
    assert await all_settled(tree, within=5) == {"idle"}


async def test_a_chain_behind_a_limit_survives_a_long_absence_whole(tree):
    limit(tree, HOUR, error=retry_after(HOUR))
    await waiting(tree, first := await tree.run("Task"))
    await tree.run("Next", after=(first,))
    await tree.kill()
    tree.clock.skip_wall_time(13 * HOUR)
    await tree.start()
    assert await all_settled(tree, within=10) == {"idle"}


async def test_a_reset_that_is_further_off_than_it_would_wait_is_said_at_once(tree):
    limit(tree, 120 * HOUR, error=retry_after(120 * HOUR))
    row = await tree.finish("Task")
    assert row["state"] == "failed"
    assert "is limited until" in row["error"]
    assert "longer wait than 12 h (limit_wait_hours)" in row["error"]


async def test_a_wait_keeps_its_length_when_the_clock_is_set_back(tree):
    tree.pi.on("Task", retry_after(8), "Done", retry_after(8), "Done again")
    session = await tree.run("Task")
    await waiting(tree, session)
    tree.clock.skip_wall_time(-HOUR)
    assert await tree.clock.seconds_until(lambda: tree.has(session, state="idle")) == pytest.approx(8, abs=1)
    await tree.send(session, "Again")
    assert await waiting(tree, session) == pytest.approx(8, abs=1)
