"""A team's actor when its store fails, when it crashes, and when the supervisor is killed at any write."""

import pytest
from agent_board.domain.errors import Code
from agent_board.domain.policy import MAIL_SECONDS
from agent_board.domain.session import commands
from agent_board.domain.team import phases, requests
from agent_board.protocol import teams as actions
from agent_board.protocol.teams import StartCard
from support.scripted_pi import COST, Gate, writes

HOLDER = "0a1b2c3d"


def start(tree, **options):
    return StartCard(str(tree.project), 1, HOLDER, **options)


def request(tree, action, *arguments, **fields):
    return action.request(str(tree.project), *arguments, **fields)


async def ask(tree, action, *arguments, **fields):
    return await tree.ask(request(tree, action, *arguments, **fields))


async def card(tree, **fields):
    """Waits until the board shows these fields for the first card."""

    def matching():
        shown = tree.parts.feed.cards[0]
        return fields.items() <= shown.items() and shown

    return await tree.clock.until(matching, lambda: f"{fields} in {tree.parts.feed.cards}")


async def planned(tree, *work):
    """Starts a card, and returns once its plan awaits approval and all is at rest."""
    tree.pi.on("You hold card 1", writes({".pi/plans/greet.md": "A plan"}), "Planned")
    tree.pi.on("plan approved", *work)
    await ask(tree, actions.ADD, text="Greet")
    await tree.ask(start(tree))
    await card(tree, awaits="approve")
    await tree.clock.advance(5)


def reviewers(tree):
    return [row for row in tree.rows() if row["reviews"]]


def live_actors(tree):
    return len(tree.parts.branches["teams"].nursery.child_tasks)


def crash_once(monkeypatch, module, name):
    real = getattr(module, name)

    def crash(*arguments):
        monkeypatch.setattr(module, name, real)
        raise RuntimeError("a bug")

    monkeypatch.setattr(module, name, crash)


def hold_dispatches(tree, monkeypatch):
    """Returns a gate at which every dispatch now waits."""
    gate, real = Gate(), tree.parts.starter.start

    async def dispatch(*arguments):
        await gate.pass_through()
        await real(*arguments)

    monkeypatch.setattr(tree.parts.starter, "start", dispatch)
    return gate


async def test_a_change_is_neither_shown_nor_answered_until_it_is_stored(tree):
    tree.store.block()
    adding = tree.begin(request(tree, actions.ADD, text="Greet"))
    await tree.clock.until(lambda: tree.store.blocked)
    assert (adding.done, tree.parts.feed.cards) == (False, [])
    tree.store.release()
    assert (await adding.result())["number"] == 1
    await tree.clock.quiet()
    assert (len(tree.parts.feed.cards), live_actors(tree)) == (1, 0)


async def test_a_failing_store_refuses_changes_and_still_lets_cards_be_read(tree, repo):
    await ask(tree, actions.ADD, text="Greet")
    before = await ask(tree, actions.CARDS)
    tree.store.full = True
    for change in (request(tree, actions.ADD, text="Lost"), start(tree)):
        assert (await tree.refused(change)).code is Code.STORE_FAILED
    assert (await ask(tree, actions.CARDS), tree.rows()) == (before, [])
    tree.store.full = False
    assert (await ask(tree, actions.ADD, text="Kept"))["number"] == 2


async def test_a_card_goes_on_unprompted_once_the_store_works_again(tree, repo):
    tree.pi.on("Review the work", "VERDICT: PASS")
    await planned(tree, gate := Gate(), "Done")
    await ask(tree, actions.APPROVE, 1)
    await tree.reached(gate)
    tree.store.full = True
    gate.open()
    await tree.clock.advance(30)
    await card(tree, lane="execute")
    tree.store.full = False
    await card(tree, verdict="PASS")


async def test_a_refused_start_leaves_the_card_as_it_was(tree, repo):
    offered = (await tree.finish("other", read_only=True))["id"]
    await ask(tree, actions.ADD, text="Greet")
    before = await ask(tree, actions.OFFER, 1, offered)
    assert "thinking level" in str(await tree.refused(start(tree, thinking="nonsense")))
    assert (tree.parts.feed.cards, len(tree.rows())) == ([before], 1)


async def test_a_slow_start_keeps_its_card_and_holds_up_no_other(tree, repo, monkeypatch):
    await ask(tree, actions.ADD, text="Greet")
    gate = hold_dispatches(tree, monkeypatch)
    first, repeat = tree.begin(start(tree)), tree.begin(start(tree))
    await tree.reached(gate, 2)
    for rival in (StartCard(str(repo), 1, "4e5f6a7b"), request(tree, actions.RECLAIM, 1)):
        assert (await tree.refused(rival)).code is Code.WRONG_STATE
    assert (await ask(tree, actions.ADD, text="Meanwhile"))["number"] == 2
    gate.open()
    assert [(await each.result())["holder"] for each in (first, repeat)] == [HOLDER, HOLDER]
    assert [row["id"] for row in tree.rows()] == [HOLDER]


@pytest.mark.parametrize(("writes_made", "holder"), [(1, None), (2, HOLDER)])
async def test_after_a_kill_during_a_start_the_card_is_held_only_if_its_holder_exists(
    tree, repo, writes_made, holder
):
    await ask(tree, actions.ADD, text="Greet")
    tree.store.block(skip=writes_made - 1, written=True)
    tree.begin(start(tree))
    await tree.clock.until(lambda: tree.store.blocked)
    await tree.kill_and_restart()
    await tree.clock.quiet()
    await card(tree, holder=holder, lane="plan" if holder else "backlog")
    assert len(tree.rows()) == bool(holder)
    assert (await tree.ask(start(tree)))["holder"] == HOLDER
    await tree.until(HOLDER, state="idle")
    assert (len(tree.rows()), sum("You hold card" in text for text in tree.said(HOLDER))) == (1, 1)


@pytest.mark.parametrize("skip", range(16))
async def test_a_kill_at_any_write_after_approval_repeats_no_letter_and_no_review(tree, repo, skip):
    tree.pi.on("Review the work", *["VERDICT: PASS"] * 2)
    await planned(tree, writes({"hello.txt": "hello\n"}), "Done")
    tree.store.block(skip=skip, written=True)
    tree.begin(request(tree, actions.APPROVE, 1))
    # Writes may share a commit, so the last of these kills may come only once all is over.
    await tree.clock.until(lambda: tree.store.blocked or "completed" in [r["state"] for r in reviewers(tree)])
    await tree.kill_and_restart()
    await tree.until((await card(tree, verdict="PASS"))["reviewer"], state="completed")
    await tree.until(HOLDER, state="needs_input")
    assert (len(reviewers(tree)), sum("plan approved" in text for text in tree.said(HOLDER))) == (1, 1)


async def test_a_reviewer_whose_card_was_taken_back_on_its_way_is_stopped(tree, repo, monkeypatch):
    tree.pi.on("Review the work", Gate())
    await planned(tree, "Done")
    gate = hold_dispatches(tree, monkeypatch)
    await ask(tree, actions.APPROVE, 1)
    await tree.reached(gate)
    await ask(tree, actions.RECLAIM, 1)
    gate.open()
    [reviewer] = await tree.clock.until(lambda: reviewers(tree))
    await tree.until(reviewer["id"], state="stopped")
    await tree.until(HOLDER, state="idle", review=None)
    await card(tree, lane="backlog", reviewer=None)


@pytest.mark.crashes
async def test_a_crash_refuses_the_request_in_hand_and_the_team_goes_on(tree, repo, monkeypatch):
    tree.pi.on("Review the work", "VERDICT: PASS")
    await planned(tree, "Done")
    crash_once(monkeypatch, requests, "apply")
    assert (await tree.refused(request(tree, actions.APPROVE, 1))).code is Code.INTERNAL
    await card(tree, awaits="approve")
    crash_once(monkeypatch, phases, "reviews_due")
    await ask(tree, actions.APPROVE, 1)
    await card(tree, verdict="PASS")
    assert len(reviewers(tree)) == 1


@pytest.mark.crashes
async def test_a_crash_during_a_start_refuses_it_and_frees_the_card(tree, repo, monkeypatch):
    await ask(tree, actions.ADD, text="Greet")
    gate = hold_dispatches(tree, monkeypatch)
    starting = tree.begin(start(tree))
    await tree.reached(gate)
    crash_once(monkeypatch, requests, "apply")
    await tree.refused(request(tree, actions.CARDS))
    await card(tree, lane="backlog", holder=None)
    assert (starting.outcome.code, tree.rows()) == (Code.INTERNAL, [])


@pytest.mark.crashes
async def test_a_team_that_keeps_crashing_delays_no_other(tree, monkeypatch):
    def advance(team, situation):
        assert team.repo != str(tree.project), "a bug"

    monkeypatch.setattr(phases, "advance", advance)
    await ask(tree, actions.ADD, text="Greet")
    await tree.clock.advance(5)
    elsewhere = tree.begin(actions.ADD.request(str(tree.home), text="Elsewhere"))
    assert (await elsewhere.result(within=0))["number"] == 1


@pytest.mark.parametrize("skip", range(3))
async def test_mail_arrives_once_whichever_write_a_kill_follows(tree, skip):
    tree.pi.on("busy", gate := Gate())
    session = await tree.run("busy")
    await tree.reached(gate)
    await tree.clock.advance(5)
    tree.store.block(skip=skip, written=True)
    tree.begin(request(tree, actions.MAIL, member=session, text="look out"))
    await tree.clock.until(lambda: tree.store.blocked)
    await tree.kill_and_restart()
    await tree.until(session, state="idle")
    assert sum("look out" in text for text in tree.said(session)) == 1
    assert await ask(tree, actions.INBOX, member=session) == []


async def test_waiting_mail_costs_nothing_and_expires(tree):
    session = (await tree.finish("resting"))["id"]
    await tree.act(session, commands.Stop())
    await ask(tree, actions.MAIL, member=session, text="old news")
    await tree.clock.advance(5)
    commits = tree.store.commits
    await tree.clock.advance(MAIL_SECONDS - 10)
    assert (len(await ask(tree, actions.INBOX, member=session)), tree.store.commits) == (1, commits)
    await tree.clock.advance(10)
    await tree.send(session, "wake up")
    await tree.until(session, state="idle")
    assert (tree.said(session), live_actors(tree)) == (["resting", "wake up"], 0)


async def test_a_reviewer_spends_from_its_holders_budget(tree, repo):
    await planned(tree, writes({"greet.txt": "Hello"}), "Done")
    await tree.act(HOLDER, commands.Set(budget=4.5 * COST))
    tree.pi.on("Review", Gate())
    await ask(tree, actions.APPROVE, 1)
    row = await tree.until(HOLDER, state="failed")
    assert "Over budget: this run and its children cost $0.05" in row["error"]
    await tree.until(reviewers(tree)[0]["id"], state="failed")


async def test_a_card_that_is_submitted_for_a_stopped_holder_has_no_verdict(tree, repo):
    await planned(tree, gate := Gate())
    await ask(tree, actions.APPROVE, 1)
    await tree.reached(gate)
    await tree.act(HOLDER, commands.Stop())
    await ask(tree, actions.SUBMIT, 1)
    assert f"{HOLDER} is stopped" in (await card(tree, verdict="none"))["note"]
