"""The rules for other machines: who moves together, what a record keeps, and how a budget is shared."""

import pytest
from agent_board.domain.errors import Refusal
from agent_board.domain.machines import is_listed
from agent_board.domain.scheduling.parties import party_of, require_movable
from agent_board.domain.session.moving import with_paths
from agent_board.domain.session.parts.conversation import Conversation
from agent_board.domain.session.parts.family import Deferred, Family, Lineage
from agent_board.domain.session.parts.usage import Usage
from agent_board.domain.session.parts.work import Work
from agent_board.domain.session.record import Session
from agent_board.domain.spending import Expense, not_yet_in, share_of
from agent_board.domain.task import Launch
from agent_board.domain.worktree import Target, Worktree
from hypothesis import given
from hypothesis import strategies as st


def session(name, *, tree=None, target="main", **fields):
    path = f"/trees/{tree or name}"
    worktree = Worktree(path, f"board/{tree or name}", "base", "/repo", Target(target), "ready")
    return Session(
        name, name, 0, 0, Conversation("file"), Work(path, "/repo", path, worktree=worktree), **fields
    )


def test_a_party_is_a_family_with_those_who_share_await_or_land_on_its_worktrees():
    sessions = [
        session("parent"),
        session("child", family=Family(lineage=Lineage("parent"))),
        session("step", tree="child", family=Family(after=("child",))),
        session("waiting", family=Family(after=("step",), deferred=Deferred(None, None, inherit=True))),
        session("on-top", target="board/parent"),
        session("over", family=Family(after=("parent",))),
        session("other"),
    ]
    by_id = {each.id: each for each in sessions}
    for member in sessions[:5]:
        assert {each.id for each in party_of([member], by_id)} == {
            "parent",
            "child",
            "step",
            "waiting",
            "on-top",
        }
    assert party_of([by_id["other"]], by_id) == [by_id["other"]]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"launch": Launch(team=True)}, "team"),
        ({"family": Family(lineage=Lineage("pi-1"))}, "a Pi of your own"),
    ],
)
def test_a_session_stays_with_what_can_not_move(fields, cause):
    with pytest.raises(Refusal, match=cause):
        require_movable([session("one", **fields)])


def test_paths_are_changed_for_the_other_machine_and_texts_are_not():
    record = {
        "work": {"cwd": "/repo/trees/a/src", "project": "/repo", "source": "/repo", "root": "/repository"}
    }
    record["outbox"] = [{"text": "/repo/file", "path": "src/file"}]
    moved = with_paths(record, {"/repo": "/replica", "/repo/trees": "/there"}, "/replica")
    assert moved["work"] == {
        "cwd": "/there/a/src",
        "project": "/replica",
        "source": "/replica",
        "root": "/repository",
    }
    assert moved["outbox"] == record["outbox"]


def test_a_listed_path_names_itself_and_what_is_under_it():
    patterns = [".env", "certs/", "*.local", "config/*.json"]
    paths = [".env", ".env.bak", "certs/a/key", "certsx", "a.local", "src/.env", "config/prod/keys.json"]
    assert [each for each in paths if is_listed(each, patterns)] == [".env", "certs/a/key", "a.local"]


@given(st.floats(0, 12), st.floats(0, 5), st.lists(st.integers(0, 3), min_size=1, max_size=20))
def test_shares_never_add_up_to_more_than_is_left(spent, held_away, turns):
    shares = [0.0] * 4
    for machine in turns:
        others = sum(shares) - shares[machine]
        shares[machine] = share_of(10, spent, held_away, others, len(set(turns)))
        assert min(shares) >= 0
        assert sum(shares) <= max(10 - spent - held_away, 0) + 1e-9


def test_a_machines_lines_count_once_however_often_they_are_sent():
    def line(minute, cost):
        return Expense("key", "conversation", "model", minute, Usage(cost=cost))

    assert not_yet_in([line(0, 1), line(60, 2)], [line(0, 1), line(60, 3), line(120, 4)]) == [
        line(60, 1),
        line(120, 4),
    ]
