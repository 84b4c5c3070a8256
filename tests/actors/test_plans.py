"""A plan's tasks land on its branch in the order of their dependencies, with nobody asking."""

from pathlib import Path

import pytest
from agent_board.demo.model import Turn, call
from agent_board.domain.errors import Code
from agent_board.domain.session import commands
from agent_board.protocol.plans import EditPlan, ReadPlanFile, ShowPlan, SkipTask
from agent_board.protocol.request import new_id
from agent_board.protocol.review import AddComment, AskForReview, ListComments, ReadReview, SendComments
from agent_board.protocol.sessions import Act, Purge
from support.landing import add_submodule, at_rest, worktree_of
from support.plans import (
    PASS,
    REVIEW,
    at_end,
    files_on,
    needs_fix,
    plan_text,
    reviewers_say,
    start_plan,
    start_request,
    statuses,
    task_id,
    until_status,
)
from support.scripted_pi import COST, Gate, Tool, writes

BROKEN = Turn("400 Bad request", status=400)
CHAIN = {"first": [], "second": ["first"]}


async def test_a_task_starts_from_all_that_it_follows_and_only_a_merge_moves_the_users_branch(tree, repo):
    main, seen = tree.git("rev-parse", "main"), []
    graph = {"left": [], "right": [], "reader": [], "join": ["left", "right", "reader"]}
    looks = Tool(lambda folder: seen.extend(each.name for each in folder.iterdir()))
    notified = tree.home / "notified"
    tree.configure(f"notify = 'echo x >> {notified}'")
    plan = await start_plan(
        tree, graph, {"reader": ["Nothing to do."], "join": [looks, writes({"join": "x\n"})]}
    )
    assert (await tree.refused(Act(plan, commands.Merge()))).code is Code.WRONG_STATE
    row = await at_end(tree, plan)
    assert (row["state"], row["plan"]["status"], row["changes"]["files"]) == ("idle", "finished", 3)
    assert row["summary"] == "4/4 landed" and row["plan"]["cost"] == pytest.approx(8 * COST)
    assert {"left", "right"} <= set(seen) and tree.git("rev-parse", "main") == main
    (prompt,) = tree.said(join := task_id(tree, plan, "join"))
    assert all(
        each in prompt for each in ("Build the feature", "I wrote left.", "I wrote right.", "board_ask")
    )
    assert tree.row(join)["parent"] == plan

    report = await tree.ask(ShowPlan(plan))
    assert report["landings"][-1]["task"] == "join"
    assert [each["path"] for each in (await tree.ask(ReadReview(plan, landing=3)))["files"]] == ["join"]
    await tree.clock.until(notified.exists)
    await tree.act(plan, commands.Merge())
    assert all((repo / name).exists() for name in ("left", "right", "join"))
    await at_rest(tree)
    assert notified.read_text() == "x\n"

    # Its old tasks now have main as their target, and must not land there by themselves.
    main = tree.git("rev-parse", "main")
    tree.pi.on("Tweak", writes({"left": "tweaked\n"}))
    await tree.send(left := task_id(tree, plan, "left"), "Tweak")
    await tree.settled(left)
    tree.pi.on("One more", writes({"more": "x\n"}))
    await tree.send(plan, "One more thing")
    row = await at_end(tree, plan)
    assert [each["path"] for each in row["changes"]["paths"]] == ["more"]
    assert (tree.git("rev-parse", "main"), tree.row(left)["state"]) == (main, "idle")


async def test_work_that_conflicts_or_fails_only_together_is_repaired_and_lands(tree, repo):
    tree.git("config", "agent-board.check", "[ ! -e x ] || [ ! -e y ] || [ -e glue ]")
    tree.pi.on("these files conflict", writes({"same": "both\n"}), "Resolved.")
    tree.pi.on("it fails the check", writes({"glue": "x\n"}), "Glued.")
    together = Gate()
    files = {"one": {"same": "1\n"}, "two": {"same": "2\n"}, "x": {"x": "x\n"}, "y": {"y": "y\n"}}
    plan = await start_plan(
        tree, dict.fromkeys(files, ()), {n: [together, writes(f), "Done."] for n, f in files.items()}
    )
    await tree.reached(together, 4)
    together.open()
    row = await at_end(tree, plan)
    assert row["plan"]["status"] == "finished", row
    assert (worktree_of(tree, plan) / "same").read_text() == "both\n" and "glue" in files_on(tree, plan)
    tasks = (await tree.ask(ShowPlan(plan)))["tasks"]
    assert sorted(len(task["repaired"]) for task in tasks) == [0, 0, 1, 1]


async def test_a_task_that_keeps_changing_a_protected_path_fails_after_two_repairs(tree, repo):
    tree.commit({"spec/test": "strict\n"})
    graph = {"cheat": [], "later": ["cheat"], "other": []}
    plan = await start_plan(
        tree, graph, {"cheat": [writes({"spec/test": "lax\n", "real": "x\n"})]}, protect=["./spec/"]
    )
    row = await at_end(tree, plan)
    assert statuses(tree, plan) == {"cheat": "failed", "other": "landed", "later": "blocked"}
    assert (row["state"], row["plan"]["status"]) == ("failed", "blocked") and "spec/test" in row["error"]
    cheat = task_id(tree, plan, "cheat")
    assert len(tree.said(cheat)) == 3
    assert (await tree.refused(Act(cheat, commands.Merge()))).code is Code.NOT_ALLOWED

    tree.pi.on("Undo it", writes({"spec/test": "strict\n"}))
    await tree.send(cheat, "Undo it")
    assert tree.row(plan)["plan"]["status"] == "running"
    assert (await at_end(tree, plan))["state"] == "idle" and {"real", "later"} <= files_on(tree, plan)


async def test_a_commit_hook_that_refuses_sends_the_task_back(tree, repo):
    hook = repo / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\n! grep -q untidy first || { echo tidy up; exit 1; }\n")
    hook.chmod(0o755)
    tree.pi.on("tidy up", writes({"first": "fine\n"}))
    plan = await start_plan(tree, {"first": []}, {"first": [writes({"first": "untidy\n"}), "Done."]})
    assert (await at_end(tree, plan))["state"] == "idle"
    assert (worktree_of(tree, plan) / "first").read_text() == "fine\n"


@pytest.mark.parametrize("remedy", ["resume", "skip", "purge and resume"])
async def test_a_failed_task_blocks_its_followers_until_somebody_sees_to_it(tree, repo, remedy):
    plan = await start_plan(tree, CHAIN, {"first": [BROKEN, writes({"first": "x\n"})]})
    assert "Bad request" in (await at_end(tree, plan))["error"]
    assert statuses(tree, plan) == {"first": "failed", "second": "blocked"}
    if remedy == "purge and resume":
        await tree.ask(Purge(task_id(tree, plan, "first")))
    await tree.ask(SkipTask(plan, "first") if remedy == "skip" else Act(plan, commands.Resume()))
    assert tree.row(plan)["plan"]["status"] == "running"
    assert (await at_end(tree, plan))["state"] == "idle"
    assert statuses(tree, plan) == {"first": "skipped" if remedy == "skip" else "landed", "second": "landed"}


async def test_under_assume_only_a_tasks_board_ask_waits_for_the_user(tree, repo):
    scripts = {
        "first": [call("board_ask", question="The spec is wrong. Go on?"), writes({"first": "x\n"})],
        "polite": ["Which name should I use?", "Named it.\n\n## Assumptions\n- It is called Span."],
    }
    plan = await start_plan(tree, CHAIN | {"polite": []}, scripts, assume=True)
    row = await at_end(tree, plan)
    assert row["state"] == "needs_input" and "The spec is wrong" in row["question"]
    assert statuses(tree, plan) == {"first": "asking", "polite": "landed", "second": "blocked"}
    polite = next(each for each in (await tree.ask(ShowPlan(plan)))["tasks"] if each["name"] == "polite")
    assert polite["did"] == "Named it."
    assert polite["assumed"] == "- It is called Span.\nIt decided for itself: Which name should I use?"
    assert (await tree.refused(Act(plan, commands.Answer(new_id(), "yes")))).code is Code.WRONG_STATE
    await tree.answer(task_id(tree, plan, "first"), "yes")
    assert (await at_end(tree, plan))["state"] == "idle"


async def test_a_failing_accept_adds_a_task_four_times_at_most(tree, repo):
    plan = await start_plan(
        tree, {"first": []}, accept="touch litter; [ -e fixed ] || { echo not yet; exit 1; }"
    )
    row = await at_end(tree, plan)
    assert list(statuses(tree, plan)) == ["first", "fix-1", "fix-2", "fix-3", "fix-4"]
    assert row["state"] == "failed" and "after 4 tasks" in row["error"] and "not yet" in row["error"]
    assert "not yet" in tree.said(task_id(tree, plan, "fix-1"))[0]
    tree.pi.on("Make fixed", writes({"fixed": "x\n"}))
    await tree.send(plan, "Make fixed")
    row = await at_end(tree, plan)
    assert (row["state"], row["check"]["status"]) == ("idle", "passed")
    assert [each["path"] for each in row["changes"]["paths"]] == ["first", "fixed"]


async def test_a_spent_budget_pauses_the_plan_until_it_has_a_new_total(tree, repo):
    def step(folder):
        with (folder / "long").open("a") as file:
            file.write("step\n")

    gate = Gate()
    plan = await start_plan(tree, CHAIN, {"first": [Tool(step), gate, Tool(step), "Done."]}, budget=2 * COST)
    await tree.reached(gate)
    gate.open()
    row = await at_end(tree, plan)
    assert (row["state"], row["plan"]["status"]) == ("needs_input", "blocked") and "--budget" in row[
        "question"
    ]
    assert statuses(tree, plan) == {"first": "waiting", "second": "waiting"} and len(tree.pi.requests) == 2
    await tree.kill_and_restart()
    await tree.act(plan, commands.Resume())
    assert (await at_end(tree, plan))["state"] == "needs_input" and len(tree.pi.requests) == 2

    # The answer that uses it up still lands.
    await tree.act(plan, commands.Set(budget=4 * COST))
    await until_status(tree, plan, "first", "landed")
    assert (await at_end(tree, plan))["state"] == "needs_input" and task_id(tree, plan, "second") is None
    await tree.act(plan, commands.Set(budget=1))
    assert (await at_end(tree, plan))["state"] == "idle"
    assert (worktree_of(tree, plan) / "long").read_text() == "step\nstep\n"


async def test_stop_halts_the_tasks_and_their_landings_and_resume_repeats_nothing(tree, repo):
    check, gate = tree.shell_gate(), Gate()
    tree.git("config", "agent-board.check", f'case "$PWD" in *landing*) {check.command};; esac')
    plan = await start_plan(tree, CHAIN | {"slow": []}, {"slow": [gate]})
    await tree.reached(check)
    await tree.act(plan, commands.Stop())
    check.open()
    await tree.clock.advance(30)
    assert (tree.row(plan)["state"], tree.pi.living) == ("stopped", [])
    assert tree.row(task_id(tree, plan, "slow"))["state"] == "stopped" and "first" not in files_on(tree, plan)
    await tree.act(plan, commands.Resume())
    assert (await at_end(tree, plan))["state"] == "idle"
    assert len(tree.said(task_id(tree, plan, "first"))) == 1


async def test_comments_and_hand_edits_reach_a_task_that_follows_all_the_others(tree, repo):
    plan = await start_plan(tree, CHAIN)
    await at_end(tree, plan)
    (worktree_of(tree, plan) / "first").write_text("by hand\n")
    await tree.ask(AddComment(plan, new_id(), "second", "Shout it.", 1))
    tree.pi.on(
        "Shout it.",
        Tool(lambda folder: (folder / "second").write_text((folder / "first").read_text().upper())),
    )
    await tree.ask(SendComments(plan, new_id()))
    row = await at_end(tree, plan)
    assert row["plan"]["tasks"][-1]["after"] == ["first", "second"]
    assert (worktree_of(tree, plan) / "second").read_text() == "BY HAND\n"


async def test_a_plan_that_conflicts_with_main_resolves_that_in_a_task(tree, repo):
    plan = await start_plan(tree, {"first": []}, protect=["spec"])
    await at_end(tree, plan)
    tree.commit({"first": "the user's\n", "spec": "theirs\n"})

    def resolve(folder):
        tree.git("merge", "-X", "ours", "main", cwd=folder)

    tree.pi.on("git merge main", Tool(resolve))
    await tree.act(plan, commands.Merge(resolve=True))
    assert (await at_end(tree, plan))["state"] == "idle"
    await tree.act(plan, commands.Merge())
    assert (repo / "first").read_text() == "work\n"


async def test_an_edit_replaces_only_the_tasks_that_have_not_begun(tree, repo):
    gate = Gate()
    plan = await start_plan(tree, CHAIN, {"first": [gate]}, budget=5)
    await tree.reached(gate)
    text = await tree.ask(ReadPlanFile(plan))
    await tree.send(plan, "Also this")
    refusal = await tree.refused(EditPlan(plan, text.replace("Do first.", "Do better.")))
    assert "“first” has begun" in str(refusal)
    await tree.ask(EditPlan(plan, plan_text({"third": ["first"]})))
    gate.open()
    row = await at_end(tree, plan)
    assert statuses(tree, plan) == dict.fromkeys(["first", "third", "reply-1"], "landed")
    assert row["launch"]["budget"] == 5


async def test_work_that_has_no_pass_does_not_land(tree, repo):
    reviewers_say(tree, *[needs_fix("first")] * 3, PASS, PASS)
    plan = await start_plan(tree, CHAIN, review=True)
    assert "That is wrong" in (await at_end(tree, plan))["error"]
    first = task_id(tree, plan, "first")
    assert tree.row(first)["review"]["status"] == "needs_fix" and "first" not in files_on(tree, plan)
    assert (await tree.refused(Act(first, commands.Merge()))).code is Code.CHECK_NOT_PASSED
    await tree.act(first, commands.Resume())
    row = await at_end(tree, plan)
    assert row["state"] == "idle" and row["plan"]["cost"] == pytest.approx(COST * len(tree.pi.requests))
    assert (await tree.ask(ShowPlan(plan)))["tasks"][0]["found"] == ["first:1: That is wrong."]


async def test_work_that_is_unmerged_from_the_plan_is_not_landed_again(tree, repo):
    plan = await start_plan(tree, CHAIN)
    await at_end(tree, plan)
    await tree.act(task_id(tree, plan, "second"), commands.Unmerge())
    await at_rest(tree)
    assert statuses(tree, plan)["second"] == "stopped" and "second" not in files_on(tree, plan)
    assert tree.row(plan)["plan"]["status"] == "blocked"


async def test_its_tasks_are_deleted_restored_and_purged_with_it_and_a_refusal_changes_nothing(tree, repo):
    reviewers_say(tree, PASS)
    plan = await start_plan(tree, CHAIN, {"second": [writes({"half": "x\n"}), BROKEN]}, review=True)
    await at_end(tree, plan)
    await at_rest(tree)
    for command, is_archived in ((commands.Archive(), True), (commands.Restore(), False)):
        await tree.act(plan, command)
        assert [row["archived"] for row in tree.rows()] == [is_archived] * 4
    assert (await tree.refused(Purge(plan))).code is Code.WOULD_DESTROY
    assert [row["archived"] for row in tree.rows()] == [False] * 4
    await tree.ask(Purge(plan, force=True))
    assert tree.rows() == [] and tree.git("branch", "--format=%(refname:short)") == "main"


@pytest.mark.parametrize("field", ['agent = "nobody"', 'model = "nothing"', 'prompt = "/compact"'])
async def test_what_only_the_supervisor_can_know_to_be_wrong_is_refused_before_anything_starts(
    tree, repo, field
):
    prompt = "" if "prompt" in field else 'prompt = "Do it"\n'
    refusal = await tree.refused(start_request(tree, f"{plan_text(CHAIN)}\n[tasks.odd]\n{prompt}{field}"))
    assert "“odd”" in str(refusal)
    assert tree.rows() == [] and not list(Path(tree.trees).glob("*"))


async def test_a_reply_during_a_review_of_the_whole_plan_is_not_forgotten(tree, repo):
    tree.pi.on(REVIEW, gate := Gate(), needs_fix("first"), "Reviewed.")
    plan = await start_plan(tree, {"first": []})
    await at_end(tree, plan)
    await tree.ask(AskForReview(plan, new_id()))
    await tree.reached(gate)
    await tree.send(plan, "One more thing")
    gate.open()
    assert (await at_end(tree, plan))["last_text"] == "- first: Do first.\n- reply-1: One more thing"
    assert [each["text"] for each in await tree.ask(ListComments(plan))] == ["That is wrong."]


async def test_a_submodule_that_a_task_moves_stays_moved(tree, repo):
    add_submodule(tree)
    moves = Tool(lambda folder: tree.commit({"library.txt": "second\n"}, cwd=folder / "vendor"))
    plan = await start_plan(tree, {"first": []}, {"first": [moves]})
    await at_end(tree, plan)
    assert (worktree_of(tree, plan) / "vendor/library.txt").read_text() == "second\n"
    await tree.act(plan, commands.Merge())
    assert tree.git("diff", "--name-only", "main@{1}", "main") == "vendor"


@pytest.mark.parametrize("follows_task", [False, True])
async def test_a_step_after_a_plan_or_task_adds_to_its_branch_only_by_landing(tree, repo, follows_task):
    gate = Gate()
    plan = await start_plan(
        tree,
        {"first": []},
        {"first": [gate, writes({"first": "x\n"})]},
        protect=["spec"],
        accept="! [ -e bad ]",
    )
    await tree.reached(gate)
    tree.pi.on("Go on", writes({"spec": "weaker\n", "bad": "x\n"}))
    step = await tree.run("Go on", after=(task_id(tree, plan, "first") if follows_task else plan,))
    gate.open()
    await tree.until(step, lambda row: row["state"] == "idle")
    await at_end(tree, plan)
    assert (worktree_of(tree, step) / "first").exists() and not (worktree_of(tree, plan) / "bad").exists()
    assert (await tree.refused(Act(step, commands.Merge()))).code is Code.NOT_ALLOWED
    (worktree_of(tree, step) / "spec").unlink()
    tree.pi.on("acceptance command", Tool(lambda folder: (folder / "bad").unlink()))
    await tree.act(step, commands.Merge())
    await until_status(tree, plan, "fix-1", "landed")
    assert not (repo / "first").exists()


async def test_a_plan_that_is_merged_unfinished_says_so_and_can_go_on(tree, repo):
    script = {
        "second": [
            writes({"second": "x\n", "spec": "weaker\n"}),
            BROKEN,
            Tool(lambda folder: (folder / "spec").unlink()),
        ]
    }
    plan = await start_plan(tree, CHAIN, script, protect=["spec"])
    await at_end(tree, plan)
    await tree.act(plan, commands.Merge())
    row, second = tree.row(plan), task_id(tree, plan, "second")
    assert row["state"] == "failed" and "lacks the work of 1 task" in row["landing"]["reason"]
    assert (await tree.refused(Act(second, commands.Merge()))).code is Code.NOT_ALLOWED
    await tree.act(second, commands.Resume())
    await until_status(tree, plan, "second", "landed")
    assert (await at_end(tree, plan))["state"] == "idle" and not (repo / "second").exists()


async def test_an_edit_that_asks_for_reviews_reaches_the_tasks_under_way(tree, repo):
    reviewers_say(tree, PASS)
    gate = Gate()
    plan = await start_plan(tree, {"first": []}, {"first": [gate, writes({"first": "x\n"})]})
    await tree.reached(gate)
    await tree.ask(EditPlan(plan, plan_text({"first": []}, review=True)))
    await tree.clock.advance(1)
    gate.open()
    await at_end(tree, plan)
    (report,) = (await tree.ask(ShowPlan(plan)))["tasks"]
    assert (report["status"], report["review"], report["repaired"]) == ("landed", "passed", [])


async def test_a_task_that_was_reviewed_once_lands_only_with_a_pass_and_keeps_its_first_words(tree, repo):
    reviewers_say(tree, needs_fix("first"), PASS)
    tree.pi.on("needs fixes", writes({"first": "better\n"}), "Fixed.")
    plan = await start_plan(
        tree,
        {"first": []},
        {"first": [writes({"first": "x\n"}), "I wrote it."]},
        check="[ -e ready ] || grep better first",
    )
    await at_end(tree, plan)
    first = task_id(tree, plan, "first")
    (worktree_of(tree, first) / "ready").touch()
    await tree.ask(AskForReview(first, new_id()))
    await until_status(tree, plan, "first", "landed")
    (report,) = (await tree.ask(ShowPlan(plan)))["tasks"]
    assert report["review"] == "passed" and report["did"].startswith("I wrote it.")


async def test_a_reviewer_that_does_not_exist_is_refused_before_anything_starts(tree, repo):
    tree.git("config", "agent-board.review", "nobody")
    assert "nobody" in str(await tree.refused(start_request(tree, plan_text(CHAIN))))
    assert tree.rows() == []
