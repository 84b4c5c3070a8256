"""Several tasks are accepted together or not at all, and attempts at one task can be picked among."""

from dataclasses import replace

from agent_board.demo.model import Turn
from agent_board.domain.scheduling import attempts
from agent_board.protocol.changes import Diff
from agent_board.protocol.request import new_id
from agent_board.protocol.sessions import PickAttempt
from agent_board.protocol.starting import DispatchMany
from support.landing import worktree_of
from support.scripted_pi import Gate, writes


def on_models(tree, *models, **options):
    task = tree.dispatch("task", **options).task
    return DispatchMany(attempts.tasks_for(task, models, [new_id() for _ in models]), as_rivals=True)


def batch(tree, count, **options):
    return DispatchMany(tuple(tree.dispatch(f"item {number}", **options).task for number in range(count)))


async def test_attempts_start_from_one_commit_even_if_the_target_moves_meanwhile(tree, repo):
    tree.configure("max_running = 1")
    gate, start = Gate(), tree.git("rev-parse", "HEAD")
    tree.pi.on("task", gate)
    (repo / "app.txt").write_text("not committed\n")
    rows = await tree.ask(on_models(tree, "large", "second/model", "large"))
    await tree.reached(gate)
    tree.commit({"later": "later\n"})
    gate.open()
    ids = [row["id"] for row in rows]
    rows = [await tree.settled(each) for each in ids]
    assert [(row["name"], row["model"]) for row in rows] == [
        ("task (large)", "scripted/large"),
        ("task (model)", "second/model"),
        ("task (large #2)", "scripted/large"),
    ]
    assert [tree.git("rev-parse", "HEAD", cwd=row["cwd"]) for row in rows] == [start] * 3
    assert rows[1]["attempt"]["rivals"] == [ids[0], ids[2]]
    assert all("without the uncommitted changes to 1 file" in row["notes"][0] for row in rows)


async def test_rivals_overlap_with_others_but_not_with_each_other(tree, repo):
    tree.configure("max_running = 1")
    tree.pi.on("task", *[writes({"same": "same\n"}), "Done."] * 3)
    first, second = await tree.ask(on_models(tree, "large", "other"))
    await tree.settled(second["id"])
    other = await tree.finish("task", worktree=True)
    assert (tree.row(first["id"])["overlaps"], len(other["overlaps"])) == ([other["id"]], 2)


async def test_an_attempt_waits_for_its_own_model_and_takes_no_fallback(tree, repo):
    tree.configure('fallback_models = ["scripted/other"]')
    tree.pi.refuse = lambda model, _: (
        Turn("Rate limit reached", status=429) if model == "second/model" else None
    )
    _, limited = await tree.ask(on_models(tree, "large", "second/model"))
    await tree.until(limited["id"], lambda row: row["retry_at"], state="queued", within=60)
    assert "scripted/other" not in tree.pi.models_asked


async def test_pick_archives_the_rivals_with_their_work_and_can_be_changed(tree, repo):
    tree.configure("max_running = 1")
    gate = Gate()
    tree.pi.on("task", writes({"one": "1\n"}), "Done.", writes({"two": "2\n"}), gate)
    first, second, third = (row["id"] for row in await tree.ask(on_models(tree, "large", "other", "model")))
    await tree.reached(gate)
    assert await tree.ask(PickAttempt(first)) == {"id": first, "archived": [second, third]}
    assert [(tree.row(each)["state"], tree.row(each)["archived"]) for each in (first, second, third)] == [
        ("idle", False),
        ("stopped", True),
        ("stopped", True),
    ]
    assert [tree.row(each)["name"] for each in (first, second)] == ["task", "task (other)"]
    assert "+2" in await tree.ask(Diff(second))
    await tree.ask(PickAttempt(second))
    assert [row["id"] for row in tree.rows() if not row["archived"]] == [second]
    assert (worktree_of(tree, first) / "one").exists()
    assert "has no rivals" in str(await tree.refused(PickAttempt(await tree.run("alone"))))


async def test_one_bad_task_refuses_them_all(tree, repo):
    good = batch(tree, 3).tasks
    for request, cause in (
        (on_models(tree, "large", "no-such"), "Pi has no model “no-such”"),
        (on_models(tree, "large", "scripted"), "could be"),
        (on_models(tree, "large", ""), "needs a model"),
        (on_models(tree, *["large"] * 9), "at most 8 models"),
        (on_models(tree, "large", "other", worktree=False), "Drop --no-worktree"),
        (on_models(tree, "large", "other", cwd=str(tree.home)), "no git repository"),
        (DispatchMany((*good, replace(good[0], id=new_id(), prompt=" "))), "The prompt is empty"),
        (DispatchMany((*good, good[0])), "an id of its own"),
        (batch(tree, 2, worktree=False), "holds"),
        (batch(tree, 1001), "At most 1,000"),
    ):
        assert cause in str(await tree.refused(request))
    tree.store.full = True
    assert (await tree.refused(DispatchMany(good))).code == "store_failed"
    tree.store.full = False
    await tree.kill_and_restart()
    assert (tree.rows(), tree.pi.started) == ([], [])


async def test_a_batch_runs_in_order_and_once_across_a_kill_and_a_repeat(tree, repo):
    tree.configure("max_running = 1")
    request, starting = batch(tree, 4), tree.pi.hold("starting")
    rows = await tree.ask(request)
    assert [bool(row["worktree"]) for row in rows] == [False, True, True, True]
    await tree.kill_and_restart()
    starting.open()
    await tree.ask(request)
    for row in rows:
        await tree.until(row["id"], state="idle")
    assert [said[0] for said in tree.pi.requests] == [f"item {number}" for number in range(4)]


async def test_tasks_of_one_kind_each_get_their_agent_and_their_own_file(tree, repo):
    request = DispatchMany(tuple(tree.dispatch(f"@explore item {number}").task for number in range(2)))
    rows = [await tree.settled(row["id"]) for row in await tree.ask(request)]
    assert [(row["agent"], tree.said(row["id"])) for row in rows] == [
        ("explore", ["item 0"]),
        ("explore", ["item 1"]),
    ]
