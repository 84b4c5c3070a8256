import copy
from contextlib import suppress
from itertools import combinations
from pathlib import PurePath

import pytest
from agent_board.domain.errors import Refusal
from agent_board.domain.policy import ASKS_OF_LEAD
from agent_board.domain.team import cards, claims
from agent_board.domain.team.record import USER, Team
from hypothesis import given, settings
from hypothesis import strategies as st

WHO = st.sampled_from([USER, "a", "b", "lead"])
MOVES = {
    "claim": lambda team, card, actor: cards.claim(team, card, "a" if actor == USER else actor),
    "assign": lambda team, card, actor: cards.assign(team, card, actor, "lead"),
    "offer": lambda team, card, actor: cards.offer(team, card, actor, "b"),
    "plan": lambda team, card, actor: cards.plan(team, card, actor, "a plan"),
    "approve": lambda team, card, actor: cards.approve(team, card, actor, ""),
    "submit": cards.submit,
    "review": lambda team, card, actor: cards.review(team, card, actor, force=False),
    "reject": lambda team, card, actor: cards.reject(team, card, actor, "no"),
    "release": cards.release,
    "reclaim": cards.reclaim,
}
ONWARD = {"backlog": "claim", "plan": "approve", "execute": "submit", "review": "review", "done": "reclaim"}


@settings(max_examples=300)
@given(
    st.lists(
        st.tuples(st.sampled_from([*MOVES, *["onward"] * 8, "plan", "plan"]), st.integers(1, 2), WHO),
        min_size=15,
    )
)
def test_no_card_is_done_without_two_signatures_that_are_not_its_holders(moves):
    team, signed = Team("/r", lead="lead", limits={"plan": 1}), {1: [], 2: []}
    for title in "xy":
        cards.add(team, title)
    for move, number, actor in moves:
        before = copy.deepcopy(team)
        was = before.card(number)
        move = ONWARD[was.lane] if move == "onward" else move
        try:
            MOVES[move](team, team.card(number), actor)
        except Refusal:
            assert team == before
            continue
        card = team.card(number)
        if move in ("approve", "review"):
            assert actor in (USER, "lead")
            assert actor != card.holder
            signed[number].append(move)
        signed[number] = [] if card.lane == "backlog" else signed[number]
        assert signed[number] == {
            "execute": ["approve"],
            "review": ["approve"],
            "done": ["approve", "review"],
        }.get(card.lane, [])
        assert (card.holder is None) == (card.lane == "backlog")
        assert was.holder is None or card.holder in (None, was.holder)
        assert sum(each.lane == "plan" for each in team.cards) <= 1
        assert len({letter.key for letter in team.letters}) == len(team.letters)


@given(st.lists(st.tuples(WHO, st.lists(st.sampled_from([".", "a", "a/b", "a/b/c", "ab", "d"]), max_size=3))))
def test_claims_are_all_or_nothing_and_never_overlap(requests):
    team = Team("/r")
    for member, paths in requests:
        before = dict(team.claims)
        with suppress(Refusal):
            claims.claim(team, member, paths) if paths else claims.release(team, member)
        assert team.claims == before or all(team.claims[path] == member for path in paths)
        for (one, first), (other, second) in combinations(team.claims.items(), 2):
            assert first == second or not (
                PurePath(one).is_relative_to(other) or PurePath(other).is_relative_to(one)
            )


@pytest.mark.parametrize(
    ("reviews", "lane", "verdict"),
    [
        (["Fine.\n`VERDICT: PASS`\n"], "review", "PASS"),
        (["VERDICT: PASS\nOn second thoughts, no."], "review", "none"),
        (["VERDICT: PASS or VERDICT: NEEDS_FIX"], "review", "none"),
        (["VERDICT: NEEDS_FIX"] * 2, "execute", None),
        (["VERDICT: NEEDS_FIX"] * 3, "review", "NEEDS_FIX"),
    ],
)
def test_a_fix_goes_back_twice_and_only_a_last_line_is_a_verdict(reviews, lane, verdict):
    team = Team("/r")
    card = cards.add(team, "x")
    card.holder, card.lane, card.guided = "a", "execute", True
    for review in reviews:
        cards.submit(team, card, "a")
        cards.judge(team, card, review)
    assert (card.lane, card.verdict) == (lane, verdict)


def test_cards_whose_titles_begin_alike_have_their_own_plan_files():
    team = Team("/r")
    for title in ("Add retry logic to the login", "Add retry logic to the cart", "x 4", "x", "x", "!", "?"):
        cards.to_backlog(team, cards.add(team, title))
    assert [PurePath(card.plan_file).stem for card in team.cards] == [
        "add-retry-logic-to-the", "add-retry-logic-to-the-2", "x-4", "x", "x-5", "task", "task-7"
    ]  # fmt: skip


def test_a_lead_and_a_holder_go_back_and_forth_only_until_the_user_is_asked():
    team = Team("/r", lead="lead")
    card = cards.add(team, "x")
    cards.claim(team, card, "a")
    for _ in range(ASKS_OF_LEAD):
        cards.plan(team, card, "a", "a plan")
        cards.reject(team, card, "lead", "no")
    letters = len(team.letters)
    cards.plan(team, card, "a", "a plan")
    assert (team.signer(card), len(team.letters)) == (USER, letters)
    with pytest.raises(Refusal, match="waits for the user"):
        cards.reject(team, card, "lead", "no")
    cards.reject(team, card, USER, "no")
    assert team.signer(card) == "lead"
