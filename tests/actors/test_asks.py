"""A member asks another a question and waits: answers, deadlines, circles, slots and kills."""

import pytest
from agent_board.demo.model import call
from agent_board.domain.errors import Code
from agent_board.domain.session import commands
from agent_board.protocol import teams as actions
from support.scripted_pi import Gate


def team(action, **arguments):
    return call("board_team", action=action, **arguments)


def question(tree, member, text="Which port?", **fields):
    return actions.ASK.request(str(tree.project), member=member, text=text, **fields)


async def member(tree, name, **options):
    return (await tree.finish(name, team=True, **{"read_only": True} | options))["id"]


def times_told(tree, session, text):
    return sum(text in each for each in (*tree.said(session), *tree.said(session, "toolResult")))


@pytest.mark.parametrize("how", ["answer", "mail", "last words"])
async def test_an_idle_member_is_woken_in_the_askers_slot_and_its_answer_comes_once(tree, how):
    tree.configure("max_running = 1")
    asker, expert = await member(tree, "asker"), await member(tree, "expert")
    answer = ["8080"] if how == "last words" else [team(how, member=asker, text="8080"), "Told it"]
    tree.pi.on("Which port?", gate := Gate(), *answer)
    tree.pi.on("go", team("ask", member="expert", text="Which port?"), "Thanks")
    await tree.send(asker, "go")
    await tree.reached(gate)
    assert tree.row(asker)["summary"] == f"Waiting for an answer from {expert}"
    gate.open()
    await tree.until(asker, state="idle", last_text="Thanks")
    await tree.clock.advance(600)
    assert tree.said(asker, "toolResult") == [f"{expert} answers:\n8080"]
    assert tree.said(asker) == ["asker", "go"]
    assert not tree.parts.branches["teams"].nursery.child_tasks


async def test_an_ask_ends_at_its_deadline_and_a_late_answer_is_refused(tree):
    asker, expert = await member(tree, "asker"), await member(tree, "expert")
    tree.pi.on("Which port?", gate := Gate(), team("answer", text="8080"), "Too late")
    tree.pi.on("go", team("ask", member=expert, text="Which port?", timeout=30), "Gave up")
    await tree.send(asker, "go")
    await tree.reached(gate)
    await tree.clock.advance(28)
    assert tree.row(asker)["state"] == "working"
    await tree.until(asker, state="idle", within=3)
    assert tree.said(asker, "toolResult") == [f"{expert} did not answer within 30 s."]
    gate.open()
    await tree.until(expert, last_text="Too late", state="idle")
    assert "No question is waiting" in tree.said(expert, "toolResult")[-1]
    assert tree.said(asker) == ["asker", "go"]


@pytest.mark.parametrize("size", [2, 3])
async def test_members_who_ask_in_a_circle_all_finish_long_before_the_deadline(tree, size):
    members, gate = [await member(tree, f"member {n}") for n in range(size)], Gate()
    for n, each in enumerate(members):
        tree.pi.on(f"go {n}", gate, team("ask", member=members[n - 1], text="Well?"), *[f"Word of {n}"] * 2)
        await tree.send(each, f"go {n}")
    await tree.reached(gate, size)
    gate.open()
    for each in members:
        await tree.until(each, state="idle")
    results = [tree.said(each, "toolResult")[-1] for each in members]
    assert sum("is itself waiting for you" in text for text in results) == 1
    assert sum("answers:\nWord of" in text for text in results) == size - 1


async def test_a_writer_is_told_at_once_that_one_who_needs_its_checkout_cannot_answer(tree, repo):
    other = await member(tree, "other", read_only=False)
    tree.pi.on("asker", team("ask", member=other, text="Which port?"), "Went on")
    asker = await member(tree, "asker", read_only=False, after=(other,), inherit=True)
    await tree.until(asker, last_text="Went on")
    assert "is itself waiting for you" in tree.said(asker, "toolResult")[0]


@pytest.mark.parametrize("victim", ["supervisor", "asker", "expert"])
@pytest.mark.parametrize("asks_again", [False, True])
async def test_question_and_answer_each_arrive_once_across_a_kill(tree, victim, asks_again):
    ids = {name: await member(tree, name) for name in ("asker", "expert")}
    ask, gate = team("ask", member="expert", text="Which port?"), Gate()
    tree.pi.on("Which port?", gate, gate, team("answer", text="8080"), "Told it")
    tree.pi.on("You asked", "Noted")
    tree.pi.on("go", ask, *[ask] * (asks_again and victim != "expert"), "Went on")
    await tree.send(ids["asker"], "go")
    await tree.reached(gate)
    if victim == "supervisor":
        await tree.kill_and_restart()
    else:
        tree.pi.of(ids[victim])[-1].die()
    await tree.clock.advance(10)
    gate.open()
    await tree.clock.advance(600)
    assert (times_told(tree, ids["expert"], "Which port?"), times_told(tree, ids["asker"], "8080")) == (1, 1)
    assert [tree.row(each)["state"] for each in ids.values()] == ["idle", "idle"]


async def test_the_users_question_keeps_its_deadline_across_a_kill(tree):
    tree.pi.on("Which port?", gate := Gate(), gate)
    asking = question(tree, await member(tree, "expert"), timeout=60)
    tree.begin(asking)
    await tree.reached(gate)
    await tree.clock.advance(40)
    await tree.kill_and_restart()
    again = tree.begin(asking)
    await tree.clock.until(lambda: again.done, within=21)
    assert again.outcome.code is Code.TIMED_OUT


async def test_a_request_that_meets_an_overdue_ask_is_answered(tree):
    tree.pi.on("Which port?", gate := Gate())
    asking = tree.begin(question(tree, await member(tree, "expert"), timeout=60))
    await tree.reached(gate)
    tree.clock.skip_wall_time(120)
    cards = await tree.ask_at_once(*(actions.ADD.request(str(tree.project), text=text) for text in "abc"))
    assert len(cards) == 3 and all(card["lane"] == "backlog" for card in cards)
    await tree.clock.until(lambda: asking.done)
    assert asking.outcome.code is Code.TIMED_OUT


async def test_an_ask_that_can_get_no_answer_says_so_at_once(tree):
    expert = await member(tree, "expert")
    for bad in ({"text": " "}, {"timeout": 0}, {"timeout": float("nan")}):
        assert (await tree.refused(question(tree, expert, **bad))).code is Code.INVALID
    tree.pi.on("Which port?", gate := Gate())
    asking = tree.begin(question(tree, expert))
    await tree.reached(gate)
    await tree.act(expert, commands.Stop())
    await tree.clock.until(lambda: asking.done)
    for refusal in (asking.outcome, await tree.refused(question(tree, expert))):
        assert f"{expert} is stopped" in str(refusal)


async def test_two_questions_to_a_member_that_only_says_its_answers_each_get_their_own(tree):
    expert = await member(tree, "expert")
    tree.pi.on("Which port?", gate := Gate(), "8080")
    tree.pi.on("Which host?", "localhost")
    port = tree.begin(question(tree, expert))
    await tree.reached(gate)
    host = tree.begin(question(tree, expert, "Which host?"))
    await tree.clock.advance(1)
    gate.open()
    await tree.clock.until(lambda: port.done and host.done)
    assert (port.outcome, host.outcome) == ("8080", "localhost")


async def test_what_a_member_says_to_mail_that_was_waiting_is_no_answer(tree):
    expert = await member(tree, "expert")
    await tree.ask(actions.MAIL.request(str(tree.project), member=expert, text="The tokens are final"))
    tree.pi.on("Which port?", "8080")
    tree.pi.on("tokens are final", "Noted")
    assert await tree.ask(question(tree, expert)) == "8080"
    await tree.until(expert, state="idle", last_text="Noted")


async def test_an_answer_does_not_wait_for_the_members_check(tree, repo):
    expert = await member(tree, "expert", read_only=False, check="[ ! -e slow ] || sleep 600")
    (repo / "slow").touch()
    tree.pi.on("Which port?", "8080")
    assert await tree.ask(question(tree, expert, timeout=20)) == "8080"
    assert tree.row(expert)["state"] == "working"


async def test_what_a_member_said_before_it_was_asked_is_no_answer(tree):
    expert = await member(tree, "expert")
    tree.pi.on("Which port?", "")
    assert "without a word" in str(await tree.refused(question(tree, expert)))


@pytest.mark.parametrize("is_stopped", [False, True])
async def test_a_question_that_the_budget_held_up_is_withdrawn_once_nobody_waits(tree, is_stopped):
    expert = await member(tree, "expert")
    tree.configure("daily_budget = 0.0001")
    await tree.clock.advance(10)
    asking = tree.begin(question(tree, expert, timeout=30))
    await tree.until(expert, state="queued")
    if is_stopped:
        await tree.act(expert, commands.Stop())
    await tree.clock.advance(40)
    assert ("is stopped" if is_stopped else "daily_budget") in str(asking.outcome)
    assert tree.row(expert)["state"] == ("stopped" if is_stopped else "idle")
    tree.configure("")
    await tree.send(expert, "go")
    await tree.clock.advance(20)
    assert tree.said(expert) == ["expert", "go"]


async def test_a_members_question_does_not_bury_one_that_waits_for_the_user(tree):
    tree.pi.on("expert", "Shall I drop the old table?")
    asker, expert = await member(tree, "asker"), await member(tree, "expert")
    tree.pi.on("go", team("ask", member=expert, text="Which port?"), "Gave up")
    await tree.send(asker, "go")
    await tree.until(asker, last_text="Gave up")
    assert "waiting for the user's answer" in tree.said(asker, "toolResult")[0]
    assert tree.row(expert)["state"] == "needs_input"


async def test_a_card_that_is_handed_on_keeps_its_approval_and_its_first_holder_cannot_sign(tree, repo):
    first, second = await member(tree, "first"), await member(tree, "second")

    def request(action, *arguments, **fields):
        return action.request(str(repo), *arguments, **fields)

    await tree.ask(request(actions.ADD, text="Greet"))
    assert (await tree.refused(request(actions.HANDOFF, 1, second))).code is Code.WRONG_STATE
    await tree.ask(request(actions.CLAIM, 1, first))
    await tree.ask(request(actions.PLAN, 1, text="Say hello"))
    tree.pi.on("plan approved", team("handoff", card=1, member="second", text="Mind the accents"), "Handed")
    tree.pi.on("is yours now", team("submit", card=1), "Submitted")
    await tree.ask(request(actions.APPROVE, 1))
    await tree.until(second, last_text="Submitted")
    assert all(text in tree.said(second)[-1] for text in (first, "Mind the accents", "Say hello"))
    await tree.ask(request(actions.LEAD, member=first))
    tree.pi.on("sign it", team("review", card=1), "Tried")
    await tree.send(first, "sign it")
    await tree.until(first, last_text="Tried")
    assert "can't sign its own" in tree.said(first, "toolResult")[-1]
    back = await tree.ask(request(actions.HANDOFF, 1, first))
    assert (back["lane"], back["holder"], back["plan"]) == ("execute", first, "Say hello")
    [mail] = await tree.ask(request(actions.INBOX, member=second))
    assert "no longer yours" in mail["text"]


async def test_a_card_takes_its_claims_along_and_names_every_worktree_that_has_its_work(tree, repo):
    names = ("first", "second", "third")
    first, second, third = [await member(tree, name, read_only=False, worktree=True) for name in names]
    await tree.ask(actions.ADD.request(str(repo), text="Greet"))
    await tree.ask(actions.CLAIM.request(str(repo), 1, first))
    await tree.ask(actions.CLAIM_PATHS.request(str(repo), member=first, paths=("greeting",)))
    for holder in (second, third):
        await tree.ask(actions.HANDOFF.request(str(repo), 1, holder))
        await tree.clock.advance(5)
    named = [tree.row(each)["worktree"]["path"] in tree.said(third)[-1] for each in (first, second, third)]
    assert named == [True, True, False]
    members = await tree.ask(actions.MEMBERS.request(str(repo)))
    assert {each["id"]: each["claims"] for each in members} == {first: [], second: [], third: ["greeting"]}


@pytest.mark.parametrize("how", ["handoff", "reclaim"])
async def test_a_member_that_gets_its_card_back_is_not_then_told_that_it_has_lost_it(tree, repo, how):
    first, second = await member(tree, "first"), await member(tree, "second")
    await tree.ask(actions.ADD.request(str(repo), text="Greet"))
    await tree.ask(actions.CLAIM.request(str(repo), 1, first))
    away, back = (actions.HANDOFF,) * 2 if how == "handoff" else (actions.RECLAIM, actions.ASSIGN)
    await tree.ask(away.request(str(repo), 1, second))
    await tree.ask(back.request(str(repo), 1, first))
    await tree.clock.advance(5)
    assert (times_told(tree, first, "is yours"), times_told(tree, first, "no longer yours")) == (1, 0)
