"""Another agent reviews a run's work as part of that run, and `--assume` puts questions back to the model."""

import pytest
import trio
from agent_board.demo.model import Turn, call
from agent_board.domain.errors import Code
from agent_board.domain.session import commands
from agent_board.protocol.changes import Diff
from agent_board.protocol.request import new_id
from agent_board.protocol.review import AddComment, AskForReview, ListComments
from support.landing import at_rest, go_on, work, worktree_of
from support.plans import PASS, REVIEW, at_end, needs_fix, reviewers_say, start_plan
from support.scripted_pi import Gate, Tool, writes


def reviewers(tree):
    return [row for row in tree.rows() if row["reviews"]]


def verdict(tree, session):
    review = tree.row(session)["review"]
    return review and (review["status"], review["round"])


async def test_findings_go_to_the_author_and_the_reviewers_worktree_is_thrown_away(tree, repo):
    tree.configure("max_running = 1")
    seen = []
    tries = Tool(
        lambda folder: (seen.append((folder / "cart").read_text()), (folder / "cart").write_text("junk"))
    )
    tree.pi.on(REVIEW, tries, needs_fix("cart", 2, "Off by one."), "Sorry.", tries, PASS, "Good.")
    tree.pi.on("Off by one.", writes({"cart": "one\nthree\n"}), "Fixed.")
    author = await work(tree, "Write the cart", {"cart": "one\ntwo\n"}, review=True, check="[ -e cart ]")
    assert verdict(tree, author) == ("passed", 2) and tree.row(author)["state"] == "idle"
    assert (
        seen == ["one\ntwo\n", "one\nthree\n"] and (worktree_of(tree, author) / "cart").read_text() == seen[1]
    )
    assert "cart:2\n> two\nOff by one." in tree.said(author)[1]
    first, second = (tree.said(each["id"])[0] for each in reviewers(tree))
    assert "Write the cart" in first and "+two" in first and "Off by one." in second
    await at_rest(tree)
    for each in reviewers(tree):
        assert (each["state"], each["changes"], each["parent"]) == ("completed", None, author)
        assert not worktree_of(tree, each["id"]).exists()
    assert len(tree.git("branch").splitlines()) == 2


async def test_a_verdict_covers_one_diff(tree, repo):
    reviewers_say(tree, PASS, PASS)
    tree.git("config", "agent-board.review", "yes")
    author = await work(tree, "cart")
    await tree.send(author, "Say more.")
    await tree.settled(author)
    assert verdict(tree, author) == ("passed", 1) and len(reviewers(tree)) == 1
    tree.pi.on("Go on", writes({"cart": "more\n"}), Turn("400 Bad request", status=400))
    await tree.send(author, "Go on")
    await tree.settled(author)
    assert verdict(tree, author) is None
    await go_on(tree, author, {})
    assert verdict(tree, author) == ("passed", 1) and len(reviewers(tree)) == 2
    assert verdict(tree, await work(tree, "other", review=False)) is None


async def test_after_two_fixes_the_user_decides_and_their_own_comments_were_not_sent(tree, repo):
    reviewers_say(tree, *[needs_fix("missing", 9)] * 3)
    author = await work(tree, "cart")
    await tree.ask(AddComment(author, new_id(), "cart", "My own thought.", 1))
    await tree.ask(AskForReview(author, new_id()))
    row = await tree.settled(author)
    assert (row["state"], verdict(tree, author), row["badges"]) == ("idle", ("needs_fix", 3), ["needs fix"])
    assert len(tree.said(author)) == 3 and "My own thought." not in "".join(tree.said(author))
    assert [each["path"] for each in await tree.ask(ListComments(author))] == ["cart", "missing"]
    await tree.act(author, commands.Merge())
    assert (repo / "cart").exists()


@pytest.mark.parametrize(
    "turn", ["VERDICT: PASS", call("board_verdict", verdict="fine"), Turn("400 No", status=400)]
)
async def test_no_verdict_is_no_pass(tree, repo, turn):
    tree.pi.on(REVIEW, turn)
    author = await work(tree, "cart", review=True)
    assert verdict(tree, author) == ("failed", 1) and "no verdict" in tree.row(author)["notes"][0]


async def test_a_reviewer_that_can_not_be_started_is_no_pass(tree, repo):
    tree.git("config", "agent-board.review", "nobody")
    author = await work(tree, "cart")
    assert verdict(tree, author) == ("failed", 1) and "no agent “nobody”" in tree.row(author)["notes"][0]


async def test_a_review_survives_a_kill_with_the_same_reviewer_and_ends_with_a_stop(tree, repo):
    gate, again = Gate(), Gate()
    tree.pi.on(REVIEW, gate, again)
    tree.pi.on("cart", writes({"cart": "x\n"}))
    author = await tree.run("cart", worktree=True, review=True, timeout=500)
    await tree.reached(gate)
    await tree.clock.advance(400)
    await tree.kill_and_restart()
    await tree.reached(again)
    assert (tree.row(author)["state"], verdict(tree, author), len(reviewers(tree))) == (
        "working",
        ("running", 1),
        1,
    )
    await tree.act(author, commands.Stop())
    await at_rest(tree)
    assert verdict(tree, author) == ("failed", 1) and tree.pi.living == []
    assert not worktree_of(tree, reviewers(tree)[0]["id"]).exists()


@pytest.mark.parametrize("ending", ["leave", "kill"])
async def test_a_supervisor_can_end_while_a_reviewer_is_being_stored(tree, repo, monkeypatch, ending):
    reviewers_say(tree, PASS)
    enrol, slowed = tree.parts.router.enrol, []

    async def enrol_slowly(session, first):
        if session.reviews:
            slowed.append(session.id)
            await trio.sleep(1)
        await enrol(session, first)

    monkeypatch.setattr(tree.parts.router, "enrol", enrol_slowly)
    tree.pi.on("task", writes({"new.txt": "new\n"}), "Done")
    session = await tree.run("task", worktree=True, review=True)
    await tree.clock.until(lambda: slowed)
    await getattr(tree, ending)()
    await tree.start()
    await tree.clock.until(lambda: verdict(tree, session) == ("passed", 1))
    assert [row["id"] for row in reviewers(tree)] == slowed


async def test_work_in_the_checkout_is_reviewed_elsewhere_and_no_work_is_not_reviewed(tree, repo):
    tree.pi.on(REVIEW, writes({"scratch": "x"}), PASS)
    idle = await tree.finish("Only talk", review=True)
    assert idle["review"] is None
    assert (await tree.refused(AskForReview(idle["id"], new_id()))).code is Code.WRONG_STATE
    await go_on(tree, idle["id"], {"cart": "x\n"})
    assert verdict(tree, idle["id"]) == ("passed", 1) and not (repo / "scratch").exists()


async def test_assume_puts_a_question_back_until_the_model_insists(tree):
    ask = call("board_ask", question="Tabs or spaces?")
    tree.pi.on("Format", ask, ask)
    row = await tree.finish("Format", assume=True)
    assert (row["state"], row["question"]) == ("needs_input", "Tabs or spaces?")
    assert tree.said(row["id"], "toolResult")[0].startswith("[agent-board] This is not the user's answer")


async def test_assume_has_a_bound_and_answers_no_other_dialog(tree):
    tree.pi.on("Ask on", *(f"Should I take way {number}?" for number in range(9)))
    assert (await tree.finish("Ask on", assume=True))["question"] == "Should I take way 5?"
    tree.pi.on("Deploy", Tool(lambda _: tree.pi.started[-1].open_dialog("confirm", "Really deploy?")))
    assert (await tree.finish("Deploy", assume=True))["question"] == "Really deploy?"


async def test_a_reviewer_that_failed_is_resumed_and_its_verdict_sets_a_plan_going(tree, repo):
    tree.pi.on(REVIEW, Turn("400 No", status=400), PASS)
    plan = await start_plan(tree, {"cart": []}, review=True)
    assert "no verdict" in (await at_end(tree, plan))["error"]
    (reviewer,) = reviewers(tree)
    assert (await tree.act(reviewer["id"], commands.Resume()))["state"] in ("queued", "working")
    assert (await at_end(tree, plan))["state"] == "idle"
    assert len(reviewers(tree)) == 1 and len(tree.said(reviewer["reviews"])) == 1


async def test_a_pass_does_not_cover_an_edit_by_hand(tree, repo):
    reviewers_say(tree, PASS)
    tree.pi.on("Write it", writes({"file": "x\n"}))
    row = await tree.finish("Write it", worktree=True, review=True)
    assert row["review"]["status"] == "passed"
    (worktree_of(tree, row["id"]) / "file").write_text("by hand\n")
    await tree.ask(Diff(row["id"]))
    assert tree.row(row["id"])["review"] is None
