"""The tables of a repository's steps are complete, and its operations take turns without deadlock."""

import itertools
import json
import random

import pytest
from agent_board.domain.codec import strict_converter
from agent_board.domain.errors import Code
from agent_board.domain.failure import Failure
from agent_board.domain.repository import queue, turns
from agent_board.domain.repository.accepting import Accepting
from agent_board.domain.repository.cleaning import Cleaning
from agent_board.domain.repository.deleting import Deleting
from agent_board.domain.repository.discarding import Discarding
from agent_board.domain.repository.forecasting import Forecasting
from agent_board.domain.repository.leaving import Leaving
from agent_board.domain.repository.making import Making, Spare
from agent_board.domain.repository.merging import Batch, Merging
from agent_board.domain.repository.offers import CheckCommand, Link, TurnedBack
from agent_board.domain.repository.operations import (
    KINDS,
    OperationStep,
    StepEnded,
    StepOutcome,
    advance,
    resumed,
)
from agent_board.domain.repository.publishing import Proposing, Publishing
from agent_board.domain.repository.purging import Purging
from agent_board.domain.repository.syncing import Syncing
from agent_board.domain.repository.throwing_away import ThrowingAway
from agent_board.domain.review.discarding import DiscardRequest
from agent_board.domain.session.commands import Merge
from agent_board.domain.worktree import Seed, SetUpPeriod, Target, Worktree
from attrs import evolve

TABLES = {kind: kind.RULES for kind in KINDS.values()}
AT_EACH_STEP = [(kind, step) for kind, table in TABLES.items() for step in table]


def operation(kind, name="a", branch="a", target="main", **fields):
    worktree = Worktree(f"/{branch}", branch, "base", "/", Target(target), "ready", Seed("head", "tree"))
    worktree = evolve(worktree, copied=(".env",), set_up=SetUpPeriod(1, 2**62 + 1))
    own = {
        Leaving: {"left_at": 1, "tip": None, "crossed": (".env",)},
        Making: {},
        Spare: {"subfolder": ".", "session_file": "f"},
        Merging: {"request": Merge(key="k"), "call": target, "hook_checkout": "/"},
        Batch: {"members": ("a",), "links": (Link("a", "1", "2"),)},
        Purging: {"session_file": "f", "owns_file": True},
        Accepting: {"number": 1, "check": CheckCommand("true")},
        ThrowingAway: {},
        Cleaning: {},
        Deleting: {"set_aside_by": "b"},
        Forecasting: {"members": ("a",)},
        Publishing: {"pushes": True},
        Proposing: {"destination": Target("fix", "pull-1", "https://example.invalid/fork")},
        Syncing: {"sources": (Target("main", "origin"), Target("main"))},
        Discarding: {"request": DiscardRequest("key", ("file",))},
    }
    return kind(id=name, session=branch, worktree=worktree, **own[kind], **fields)


def reachable(table, start):
    found, waiting = set(), [start]
    while waiting:
        if (step := waiting.pop()) not in found:
            found.add(step)
            waiting += table[step].then.values() if step else ()
    return found


@pytest.mark.parametrize("kind", TABLES)
def test_every_step_can_be_reached_can_fail_and_leads_to_an_end(kind):
    table = TABLES[kind]
    assert reachable(table, operation(kind).step) == {*table, None}
    for step, rule in table.items():
        assert {StepOutcome.DONE, StepOutcome.FAILED} <= rule.then.keys()
        assert None in reachable(table, step)
        if rule.stoppable or not rule.repeatable:
            assert rule.then[StepOutcome.FAILED] is not step


def test_a_new_supervisor_repeats_a_swap_but_no_script_or_hook():
    swapping = operation(Batch, step=OperationStep.SWAP)
    assert resumed(swapping).operation == swapping
    making = resumed(operation(Making, step=OperationStep.SET_UP)).operation
    assert (making.step, making.failure.code) == (OperationStep.SET_ASIDE, Code.INTERRUPTED)
    merge = resumed(operation(Merging, step=OperationStep.RUN_HOOK, link=Link("a", "1", "2"))).operation
    assert (merge.step, merge.failure, len(merge.remarks)) == (OperationStep.SET_ASIDE, None, 1)


def test_an_operation_is_read_back_as_it_was_stored():
    converter, failure = strict_converter(), Failure("No", Code.CONFLICT, {"files": ["a"]})
    operations = [operation(kind, step=step, failure=failure, holding=("a",)) for kind, step in AT_EACH_STEP]
    stored = json.dumps([converter.unstructure(each) for each in operations])
    assert [converter.structure(each, KINDS[each["kind"]]) for each in json.loads(stored)] == operations


def test_no_swap_begins_while_the_supervisor_goes_down():
    merges = turns.take_turns([operation(Batch, step=OperationStep.SWAP)])
    assert (turns.due(merges, (), closing=True), turns.due(merges, (), closing=False)) == ([], merges)


def test_operations_never_share_a_thing_and_all_come_to_an_end():
    targets = {"a": "main", "b": "main", "child": "a", "grandchild": "child"}
    for seed in range(60):
        chance, running = random.Random(seed), set()
        arriving = [
            operation(
                chance.choice([Making, Spare, Merging, Merging, Purging]),
                str(number),
                *chance.choice(list(targets.items())),
            )
            for number in range(8)
        ]
        operations, batch_ids = [], (f"batch {number}" for number in itertools.count())
        while operations or arriving:
            if arriving and (not operations or chance.random() < 0.4):
                operations.append(arriving.pop())
            operations += queue.new_batches(operations, batch_ids.__next__)
            operations = turns.take_turns(operations)
            running |= {each.id for each in turns.due(operations, running, closing=False)}
            busy = [each for each in operations if each.id in running]
            used = [name for each in busy for name in turns.needs(each)]
            assert busy and len(used) == len(set(used)), seed
            ending = chance.choice(busy)
            running.remove(ending.id)
            outcome = chance.choice([*ending.rule.then, *[StepOutcome.DONE] * 4])
            operations = after_step(operations, ending, outcome, chance)


def after_step(operations, ending, outcome, chance):
    """Returns the operations once a step has ended. A batch selects and lands whatever chance has it."""
    by_id = {each.id: each for each in operations}
    if ending.step is OperationStep.SELECT:
        *landing, last = ending.members
        ending = evolve(
            ending,
            links=tuple(Link(each, "1", "2") for each in landing),
            sources=tuple(by_id[each].worktree for each in landing),
            turned_back=(TurnedBack(last, Failure("No")),),
            landed=bool(landing) and chance.random() < 0.7,
        )
    changed = [advance(StepEnded(ending, outcome))]
    if isinstance(ending, Batch) and changed[0].is_over:
        changed += queue.settle(changed[0].operation, [by_id[each] for each in ending.members])
    by_id |= {each.operation.id: None if each.is_over else each.operation for each in changed}
    return list(filter(None, by_id.values()))


def test_a_purge_that_leaves_a_shared_worktree_holds_it_until_its_row_is_gone():
    purges = [operation(Purging, name, step=OperationStep.SET_ASIDE) for name in "ab"]
    first, second = turns.take_turns(purges)
    first = advance(StepEnded(evolve(first, worktree=None), StepOutcome.SKIP)).operation
    for step, waits in (("DELETE", True), ("FORGET_ROW", True), ("FORGET_FILES", False)):
        first, second = turns.take_turns([first, second])
        assert (first.step.name, not second.holding) == (step, waits)
        first = advance(StepEnded(first)).operation
