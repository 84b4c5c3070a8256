"""The queue's pure rules land only what has passed, blame only what is to blame, and always get through."""

import itertools
import math
import random

from agent_board.domain.errors import Code
from agent_board.domain.failure import Failure
from agent_board.domain.repository import queue, turns
from agent_board.domain.repository.halving import Decision, checks_of, next_move
from agent_board.domain.repository.merging import Batch, Merging
from agent_board.domain.repository.offers import CheckCommand, Link, TurnedBack
from agent_board.domain.repository.operations import OperationStep, StepEnded, StepOutcome, advance
from agent_board.domain.session.commands import Merge
from agent_board.domain.worktree import Target, Worktree
from attrs import evolve

SHARED, OWN = CheckCommand("shared"), CheckCommand("own")


def drain(needs, passes):
    """Takes works through rounds until none waits. A tree is the set of works that it has.

    Returns the works that landed, those that were rejected, and how often a check ran.
    """
    target, waiting, rejected, passed, runs = frozenset(), list(range(len(needs))), {}, set(), 0
    while waiting:
        line, verdicts = [needs[work] for work in waiting], {}

        def tree_of(selection, target=target, waiting=waiting):
            return target | {waiting[place] for place in selection}

        while not isinstance(move := next_move(line, verdicts), Decision):
            assert move not in verdicts
            run = (tree_of(move.selection), move.check)
            runs += run not in passed
            verdicts[move] = passes(*run)
            passed |= {run} if verdicts[move] else set()
        assert move.land or move.rejections
        assert all((tree_of(move.land), check) in passed for check in checks_of(line, move.land))
        for rejection in move.rejections:
            trial = rejection.trial
            assert rejection.place == trial.selection[-1] and not passes(
                tree_of(trial.selection), trial.check
            )
            if rejection.target_fails:
                assert not passes(target, trial.check)
            elif move.land:
                assert trial.selection[:-1] == move.land and passes(tree_of(move.land), trial.check)
            rejected[waiting[rejection.place]] = rejection
        target = tree_of(move.land)
        waiting = [work for work in waiting if work not in target and work not in rejected]
    return target, rejected, runs


def test_whatever_the_checks_say_only_trees_that_passed_them_land():
    for seed in range(400):
        chance = random.Random(seed)
        choices = [(), (SHARED,), (OWN,), (SHARED, OWN)]
        needs, odds = [chance.choice(choices) for _ in range(chance.randint(1, 9))], chance.random()

        def passes(tree, check, seed=seed, odds=odds):
            return random.Random(f"{seed} {sorted(tree)} {check.command}").random() < odds

        landed, rejected, _ = drain(needs, passes)
        assert landed | rejected.keys() == set(range(len(needs))) and landed.isdisjoint(rejected), seed


def test_exactly_the_culprits_and_the_later_of_each_clashing_pair_are_turned_back():
    for seed in range(200):
        chance = random.Random(seed)
        count = chance.randint(1, 25)
        faults = [
            set(chance.sample(range(count), min(count, chance.randint(1, 2))))
            for _ in range(chance.randint(0, 3))
        ]

        def passes(tree, _check, faults=faults):
            return not any(fault <= tree for fault in faults)

        one_by_one = set()
        for work in range(count):
            one_by_one |= {work} if passes(one_by_one | {work}, SHARED) else set()
        landed, _, runs = drain([(SHARED,)] * count, passes)
        assert landed == one_by_one, seed
        assert runs <= 1 + (count - len(landed)) * (math.ceil(math.log2(count)) + 2), seed


def test_one_culprit_among_twenty_takes_at_most_seven_runs():
    for culprit in range(20):
        _, rejected, runs = drain([(SHARED,)] * 20, lambda tree, _, culprit=culprit: culprit not in tree)
        assert list(rejected) == [culprit] and runs <= 7


def test_work_that_mends_a_failing_target_lands_wherever_it_stands():
    for fix, breaker in itertools.permutations(range(5), 2):
        landed, rejected, _ = drain(
            [(SHARED,)] * 5, lambda tree, _, f=fix, b=breaker: f in tree and b not in tree
        )
        assert landed == set(range(5)) - {breaker} and not rejected[breaker].target_fails


def merge(name, *, step=OperationStep.QUEUE, call="call", target="main", **options):
    worktree = Worktree(f"/{name}", name, "base", "/", Target(target), "ready")
    return Merging(id=name, session=name, worktree=worktree, request=Merge(**options), call=call, step=step)


def batch_of(*merges, **fields):
    first = merges[0]
    members = tuple(each.id for each in merges)
    return Batch(id="batch", session=first.session, worktree=first.worktree, members=members, **fields)


def members(*operations):
    return [batch.members for batch in queue.new_batches(operations, lambda: "new")]


def test_a_batch_waits_for_the_rest_of_its_call_and_for_no_other_commit():
    committing = merge("b", step=OperationStep.COMMIT)
    assert members(merge("a"), committing) == []
    assert members(committing, merge("a", call="another")) == [("a",)]


def test_each_target_has_one_batch_at_a_time_and_forced_work_one_of_its_own():
    assert members(merge("a"), merge("b", target="other"), merge("c")) == [("a", "c"), ("b",)]
    assert members(merge("a"), merge("b"), batch_of(merge("a"))) == []
    assert members(merge("a"), merge("b", force=True), merge("c")) == [("a",)]


def test_a_merge_gives_up_on_a_target_that_keeps_moving():
    waiting = evolve(merge("a"), restarts=queue.MOST_RESTARTS - 1)
    moved = advance(StepEnded(batch_of(waiting), StepOutcome.TARGET_MOVED)).operation
    [again] = queue.settle(moved, [waiting])
    assert (again.operation.step, again.operation.failure) == (OperationStep.QUEUE, None)
    [given_up] = queue.settle(moved, [again.operation])
    assert "keeps changing" in given_up.operation.failure.text


def test_a_stopped_batch_fails_nobody_unless_it_had_landed():
    links, failure = (Link("a", "1", "2"),), Failure("Stopped", Code.INTERRUPTED)
    stopped = batch_of(merge("a"), merge("b"), links=links, turned_back=(TurnedBack("b", failure),))
    stopped = evolve(stopped, stopped_because="stopped", failure=failure)
    assert queue.settle(stopped, [merge("a"), merge("b")]) == []
    settled = queue.settle(evolve(stopped, landed=True), [merge("a"), merge("b")])
    assert [each.operation.step for each in settled] == [OperationStep.RECORD_LANDED, OperationStep.REPORT]


def test_checkouts_are_reserved_while_they_are_updated_and_not_while_the_check_runs():
    def reserved(step):
        batch = batch_of(merge("a"), step=step, checkout="/main", sources=(merge("a").worktree,))
        return set(turns.reserved_checkouts(turns.take_turns([merge("a"), batch])))

    for step in (OperationStep.STAGE, OperationStep.SWAP, OperationStep.ROLL_BACK):
        assert reserved(step) == {"/main", "/a"}
    assert reserved(OperationStep.SELECT) == reserved(OperationStep.WAIT_FOR_WRITER) == set()
