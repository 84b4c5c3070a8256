"""A planner proposes a plan, which starts only once the user has approved that very draft."""

from agent_board.demo.model import call
from agent_board.domain.errors import Code
from agent_board.domain.session import commands
from agent_board.domain.task import Launch, Task
from agent_board.protocol.plans import ApprovePlan, EditPlan, NewPlan, ShowPlan
from agent_board.protocol.request import new_id
from agent_board.protocol.sessions import Act
from support.plans import at_end, files_on, plan_text, statuses
from support.scripted_pi import writes


def proposal(*names, **top):
    return call("board_plan", tasks={name: {"prompt": f"Do {name}.", "after": None} for name in names}, **top)


async def new_plan(tree, **launch):
    task = Task(new_id(), "Plan the shop", str(tree.project), launch=Launch(**launch))
    return (await tree.ask(NewPlan(task)))["id"]


async def test_a_draft_is_discussed_edited_and_approved(tree, repo):
    cyclic = call("board_plan", tasks={"cart": {"prompt": "x", "after": ["cart"]}})
    tree.pi.on(
        "Plan the shop",
        call("board_ask", question="Which shop?"),
        cyclic,
        proposal("cart", budget=500),
        "There.",
    )
    plan = await new_plan(tree, budget=5, check="true")
    assert (await tree.settled(plan))["question"] == "Which shop?"
    assert (await tree.refused(ApprovePlan(plan))).code is Code.WRONG_STATE
    await tree.answer(plan, "Ours")
    row = await tree.settled(plan)
    assert (row["state"], row["plan"]["status"], statuses(tree, plan)) == (
        "needs_input",
        "draft",
        {"cart": "waiting"},
    )
    assert "cycle" in tree.said(plan, "toolResult")[1]
    read = await tree.ask(ShowPlan(plan))
    assert read["settings"] == {"goal": "Plan the shop", "budget": 5, "check": "true"}

    await tree.ask(EditPlan(plan, plan_text({"basket": []}, budget=7)))
    tree.pi.on("Add a till", proposal("basket", "till", accept="[ -e till ]"), "Added.")
    await tree.send(plan, "Add a till")
    await tree.settled(plan)
    assert "[tasks.basket]" in tree.said(plan)[1]
    assert "changed since" in str(await tree.refused(ApprovePlan(plan, read["revision"])))
    assert len(tree.rows()) == 1

    tree.pi.on("Do till.", writes({"till": "x\n"}))
    await tree.ask(ApprovePlan(plan))
    await tree.kill_and_restart()
    row = await at_end(tree, plan)
    assert (row["plan"]["status"], row["check"]["status"], row["launch"]["budget"]) == (
        "finished",
        "passed",
        7,
    )
    assert "till" in files_on(tree, plan)


async def test_a_planner_that_proposes_nothing_has_not_finished(tree, repo):
    row = await tree.settled(plan := await new_plan(tree))
    assert row["state"] == "failed" and "no plan" in row["error"]
    assert "no tasks" in str(await tree.refused(ApprovePlan(plan)))


async def test_a_plan_starts_from_the_last_commit_before_its_approval(tree, repo):
    tree.pi.on("Plan the shop", proposal("cart", accept="[ -e spec ]"), "There.")
    tree.pi.on("Do cart.", writes({"cart": "x\n"}))
    plan = await new_plan(tree)
    await tree.settled(plan)
    assert "is a draft" in str(await tree.refused(Act(plan, commands.Merge())))
    tree.commit({"spec": "the user's tests\n"})
    await tree.ask(ApprovePlan(plan))
    row = await at_end(tree, plan)
    assert (row["state"], [each["path"] for each in row["changes"]["paths"]]) == ("idle", ["cart"])
