import copy
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from pathlib import PurePath

import pytest
from agent_board.domain.errors import Code, Refusal
from agent_board.domain.policy import ASKS_OF_LEAD, MAIL_SECONDS
from agent_board.domain.scheduling.new_session import new_session
from agent_board.domain.session.state import State
from agent_board.domain.task import Task
from agent_board.domain.team import cards, claims, phases, requests, upkeep
from agent_board.domain.team.deliveries import deliveries_due
from agent_board.domain.team.members import Members
from agent_board.domain.team.record import Letter, Mail, Team
from agent_board.domain.team.situation import Situation
from agent_board.domain.team.vocabulary import USER, TeamRequest
from attrs import evolve, fields_dict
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


class World:
    """A team with one card, and two idle sessions: "a", which holds that card in `lane`, and "b"."""

    def __init__(self, lane="backlog"):
        self.team, self.sessions, self.plan_file = Team("/r"), {}, None
        self.a, self.b = self.add_session("a"), self.add_session("b")
        card = cards.add(self.team, "x")
        if lane != "backlog":
            card.lane, card.holder, card.guided = lane, "a", True

    @property
    def card(self):
        return self.team.card(1)

    def add_session(self, session_id):
        self.sessions[session_id] = evolve(
            new_session(Task(session_id, "task", "/r"), "/f", 0), state=State.IDLE
        )
        return self.sessions[session_id]

    def situation(self, now=0, **fields):
        return Situation(Members(self.sessions), now, lambda _: self.plan_file, **fields)

    def apply(self, actor, action, *arguments, **fields):
        request = TeamRequest(action, *arguments, **fields)
        return requests.apply(self.team, actor, request, self.situation(), "Go ahead")

    def advance(self):
        phases.advance(self.team, self.situation())

    def deliveries(self):
        return {each.to: each for each in deliveries_due(self.team, Members(self.sessions))}


def test_a_draft_shares_nothing_that_can_be_changed():
    team = World().team
    draft = team.draft()
    shared = [name for name in fields_dict(Team) if getattr(draft, name) is getattr(team, name)]
    assert (draft, shared) == (team, ["repo", "lead", "lead_rests"])
    assert draft.cards[0] is not team.cards[0]


@pytest.mark.parametrize(
    ("actor", "asked", "code"),
    [
        (USER, TeamRequest("show"), Code.INVALID),
        (USER, TeamRequest("show", 2), Code.NOT_FOUND),
        (USER, TeamRequest("dance", 1), Code.INVALID),
        (USER, TeamRequest("submit", 1), Code.WRONG_STATE),
        (USER, TeamRequest("plan", 1), Code.WRONG_STATE),
        (USER, TeamRequest("mail", member="purged", text="hello"), Code.NOT_FOUND),
        ("a", TeamRequest("approve", 1), Code.NOT_ALLOWED),
        ("a", TeamRequest("mail", member="b", text="hello"), Code.NOT_ALLOWED),
        ("b", TeamRequest("release_paths", member="a"), Code.NOT_ALLOWED),
        ("b", TeamRequest("claim_paths", member="b", paths=("src/x",)), Code.IN_USE),
    ],
)
def test_a_refused_request_has_a_code(actor, asked, code):
    world = World("plan")
    world.apply("a", "claim_paths", member="a", paths=("src",))
    with pytest.raises(Refusal) as refusal:
        requests.apply(world.team, actor, asked, world.situation(), "")
    assert refusal.value.code is code


def test_a_plan_that_changed_is_recorded_again_instead_of_being_approved():
    world = World("plan")
    world.apply(USER, "plan", 1, text="Old")
    world.plan_file = "New"
    assert world.apply(USER, "approve", 1, key="k").refusal.code is Code.WRONG_STATE
    assert (world.card.lane, world.card.plan, world.team.answered) == ("plan", "New", {})
    assert (world.apply(USER, "approve", 1).refusal, world.card.lane) == (None, "execute")


def test_mail_on_its_way_as_a_message_is_not_also_read_from_the_inbox():
    world = World()
    for key in "12":
        world.apply(USER, "mail", member="a", text=key, key=key)
    situation = world.situation(mail_on_its_way={"mail-1"})
    outcome = requests.apply(world.team, "a", TeamRequest("inbox", member="a"), situation, "")
    assert [[mail.text for mail in each] for each in (outcome.unread, world.team.mail)] == [["2"], ["1"]]


def test_a_start_is_kept_while_under_way_confirmed_by_its_holder_and_otherwise_undone():
    world = World()
    cards.offer(world.team, world.card, USER, "b")
    before = world.team.draft()
    cards.begin_start(world.team, world.card, USER, "new", "make test")
    upkeep.prune(world.team, world.situation(holders_on_their_way={"new"}))
    assert world.card.holder == "new"
    assert bool(world.card.starting)
    upkeep.prune(undone := world.team.draft(), world.situation())
    assert undone == before
    world.add_session("new")
    upkeep.prune(world.team, world.situation())
    assert (world.card.holder, world.card.starting) == ("new", None)


def test_pruning_drops_what_was_delivered_has_expired_or_belongs_to_a_deleted_session():
    world = World("execute")
    team = world.team
    team.lead, team.claims = "a", {"src": "a", "docs": "b", "lib": "pi-left"}
    team.letters = [Letter("for a", "a", ""), Letter("had", "b", ""), Letter("due", "pi-left", "")]
    team.mail = [Mail(key, USER, "b", "", sent) for key, sent in (("old", 0), ("had", 1), ("due", 1))]
    world.a.archived, world.b.family.delivered_news = True, ("had",)
    upkeep.prune(team, world.situation(now=MAIL_SECONDS))
    assert (team.lead, team.claims, world.card.lane) == (USER, {"docs": "b"}, "backlog")
    assert [each.key for each in (*team.letters, *team.mail)] == ["due", "due"]


def test_work_is_submitted_once_its_holder_has_had_its_letters_and_the_lane_has_room():
    world = World("execute")
    world.team.letters = [Letter("go", "a", "")]
    world.advance()
    assert world.card.lane == "execute"
    world.team.letters, world.team.limits = [], {"review": 1}
    cards.add(world.team, "other").lane = "review"
    world.advance()
    assert world.card.lane == "execute"
    world.team.limits = {}
    world.advance()
    assert world.card.lane == "review"


def test_a_holder_is_briefed_on_its_check_and_its_row_stops_asking_once_it_is_signed():
    world = World("plan")
    world.card.check = "make test"
    world.apply(USER, "plan", 1, text="A plan")
    asking = world.deliveries()["a"].briefing
    assert asking.member is True
    assert asking.check is None
    assert "card approve 1" in asking.awaiting
    world.a.launch = replace(world.a.launch, team=True)
    world.a.membership.awaited_signature = asking.awaiting
    world.a.membership.planning = asking.planning
    assert world.deliveries() == {}
    world.apply(USER, "approve", 1)
    due = world.deliveries()["a"]
    assert (due.briefing.awaiting, due.briefing.check, len(due.letters)) == (None, "make test", 1)
    world.apply("a", "release", 1)
    assert world.deliveries()["a"].briefing.awaiting is None


def test_nothing_is_handed_to_a_member_that_would_refuse_it():
    world = World()
    world.apply(USER, "mail", member="a", text="hello")
    world.team.letters, world.b.state = [Letter("go", "b", "")], State.STOPPED
    assert world.deliveries() == {}
    world.apply("a", "listen")
    world.b.state = State.FAILED
    assert [(len(due.letters), len(due.mail)) for due in world.deliveries().values()] == [(0, 1), (1, 0)]
