"""The terms of a filter."""

import time

import pytest
from agent_board.domain.errors import Refusal
from agent_board.domain.rows.badges import badges_of
from agent_board.domain.rows.filters import looks_like_filter, parse_filter
from agent_board.domain.rows.groups import board_order
from agent_board.domain.rows.row import WorktreeView, iso
from agent_board.domain.session.state import State
from agent_board.domain.worktree import Changes, FileChange
from attrs import evolve
from support.simulation import row


def working_on(key, path, days_ago=0, status="ready", **fields):
    worktree = WorktreeView("/trees/t", f"feature/{key}-branch", "base", "main", status)
    changes = Changes(1, 1, 0, (FileChange(path, 1, 0),))
    updated_at = iso(time.time() - days_ago * 86400)
    return evolve(
        row(key, state=State.IDLE), worktree=worktree, changes=changes, updated_at=updated_at, **fields
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("is:landed", "a"),
        ("is:pushed", "b"),
        ("is:conflict", "c"),
        ("-is:landed -is:conflicts", "b"),
        ("older:7d", "a"),
        ("older:1h -older:1w", "b"),
        ("file:src/Cart.py", "a"),
        ("file:./src/", "ab"),
        ("file:cart.py", "a"),
        ("file:*.md", "c"),
        ('file:"docs/my notes.md"', "c"),
        ("feature/b-br", "b"),
        ("-feature/b-br", "ac"),
        ('"-branch" -is:', "abc"),
    ],
)
def test_a_term_finds_its_rows(text, expected):
    rows = [
        working_on("a", "src/Cart.py", 8, "merged"),
        working_on("b", "src/minicart.py", 1, pushed=True),
        working_on("c", "docs/my notes.md", conflicts=("docs/my notes.md",)),
    ]
    assert "".join(each.id for each in filter(parse_filter(text), rows)) == expected


def test_a_wrong_age_is_named_and_a_dropped_address_is_no_filter():
    with pytest.raises(Refusal, match="older: can't be “7x”"):
        parse_filter("older:7x")
    assert looks_like_filter("-s:done")
    assert not looks_like_filter("file:///tmp/shot.png")


def test_failed_rows_come_right_under_those_that_need_input():
    rows = [row("running", state=State.WORKING), working_on("ready", "a"), row("failed", state=State.FAILED)]
    rows.append(row("asks", state=State.NEEDS_INPUT))
    assert [each.id for each in sorted(rows, key=board_order)] == ["asks", "failed", "ready", "running"]


@pytest.mark.parametrize(("state", "badges"), [(State.QUEUED, []), (State.STOPPED, ["1 unsent"])])
def test_a_new_rows_own_prompt_is_unsent_only_once_it_is_held(state, badges):
    assert [each.text for each in badges_of(evolve(row(state=state), pending=1))] == badges
