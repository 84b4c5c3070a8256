"""Shorthands for tests of plans and reviewers that run on the in-process `Tree`."""

import tomli_w
from agent_board.demo.model import call
from agent_board.domain.task import Launch, Task
from agent_board.protocol.plans import StartPlan
from agent_board.protocol.request import new_id

from .scripted_pi import writes

REVIEW = "Review the work of"
PASS = call("board_verdict", verdict="pass")


def needs_fix(path, line=1, text="That is wrong."):
    return call("board_verdict", verdict="needs_fix", findings=[{"path": path, "line": line, "text": text}])


def reviewers_say(tree, *verdicts):
    """Has each reviewer in turn give one of these. Call it first, as a reviewer also hears the author's cue."""
    tree.pi.on(REVIEW, *(turn for verdict in verdicts for turn in (verdict, "Reviewed.")))


def plan_text(graph, **top):
    """Returns a plan file for a graph such as {"docs": ["core"]}, in which a task's prompt is `Do NAME.`"""
    tasks = {name: {"prompt": f"Do {name}.", "after": list(after)} for name, after in graph.items()}
    return tomli_w.dumps({"goal": "Build the feature", **top, "tasks": tasks})


def start_request(tree, text, **launch):
    return StartPlan(Task(new_id(), text, str(tree.project), launch=Launch(**launch)))


async def start_plan(tree, graph, scripts=None, **top):
    """Returns the plan's id. A task that has no script writes a file with its name."""
    for name in graph:
        tree.pi.on(f"Do {name}.", *(scripts or {}).get(name, [writes({name: "work\n"}), f"I wrote {name}."]))
    return (await tree.ask(start_request(tree, plan_text(graph, **top))))["id"]


def statuses(tree, plan):
    return {task["name"]: task["status"] for task in tree.row(plan)["plan"]["tasks"]}


def task_id(tree, plan, name):
    return next(task["session"] for task in tree.row(plan)["plan"]["tasks"] if task["name"] == name)


async def until_status(tree, plan, name, status):
    await tree.until(plan, lambda _: statuses(tree, plan).get(name) == status and task_id(tree, plan, name))
    return task_id(tree, plan, name)


async def at_end(tree, plan):
    """Returns the plan's row once it has settled."""
    return await tree.settled(plan, within=120)


def files_on(tree, plan):
    return set(tree.git("ls-tree", "-r", "--name-only", tree.row(plan)["worktree"]["branch"]).split("\n"))
