"""On any graph and in any order of events, a plan begins each task once, and only when it may."""

from agent_board.domain.plan_file import Outline, outline_from
from agent_board.domain.policy import Settings
from agent_board.domain.scheduling.new_session import new_session
from agent_board.domain.session.lifecycle import apply_input
from agent_board.domain.session.parts.landing import LandedWork
from agent_board.domain.session.parts.plan import Plan, TaskLanding, TaskProgress
from agent_board.domain.session.plans.editing import Skipped, status_of
from agent_board.domain.session.plans.report import in_landing_order
from agent_board.domain.session.plans.running import TaskNews, TasksSeen
from agent_board.domain.session.plans.schedule import with_outline
from agent_board.domain.session.provider_waits import Admission
from agent_board.domain.session.state import State
from agent_board.domain.session.transition import Context
from agent_board.domain.session.watchdog import Tick
from agent_board.domain.task import Task
from hypothesis import given, settings, strategies

CONTEXT = Context(0, 0, Settings(max_running=2))


def after(session, event):
    session, _ = apply_input(session, event, CONTEXT)
    return apply_input(session, Admission(None), CONTEXT)[0] if session.run else session


def ancestors(graph, name):
    return set(graph[name]).union(*(ancestors(graph, each) for each in graph[name]))


@settings(max_examples=150)
@given(strategies.randoms(use_true_random=True), strategies.integers(1, 14))
def test_no_task_is_begun_early_twice_or_never(chance, count):
    graph = {f"t{n}": [f"t{m}" for m in range(n) if chance.random() < 0.25] for n in range(count)}
    tasks = {name: {"prompt": "x", "after": graph[name]} for name in chance.sample(list(graph), count)}
    session = new_session(Task("00000000", "plan", "/"), "file", 0)
    session.plan, session.state = with_outline(Plan(Outline()), outline_from({"tasks": tasks})), State.WORKING
    session, begun = after(session, Tick()), {}
    # What the test has done to each task, apart from the plan's own account of it.
    truth = {}

    while status_of(session) != "finished":
        for name, progress in session.plan.progress.items():
            if progress.session and name not in begun:
                assert all(truth.get(each) in ("landed", "skipped") for each in graph[name]), name
                assert all(truth.get(each) in ("landed", "skipped") for each in ancestors(graph, name)), name
                begun[name], truth[name] = progress.session, "running"
            assert progress.session == begun.get(name)
        stuck = {name for name, status in truth.items() if status in ("failed", "asking", "stopped")}
        running = [name for name, status in truth.items() if status == "running"]
        for name, status in session.plan.schedule.statuses.items():
            assert status == truth.get(name, "blocked" if stuck & ancestors(graph, name) else "waiting")
            is_free = all(truth.get(each) in ("landed", "skipped") for each in ancestors(graph, name))
            assert name in truth or not is_free or len(running) >= 4, f"{name} was left waiting"
        asks = "asking" in truth.values()
        assert session.state is (State.WORKING if running else State.NEEDS_INPUT if asks else State.FAILED)

        if chance.random() < 0.1:
            name = chance.choice([each for each in graph if truth.get(each) != "landed"])
            session, truth[name] = after(session, Skipped(name)), "skipped"
            continue
        name = chance.choice([*running, *sorted(stuck)])
        outcomes = ["running"] if name in stuck else ["landed"] * 4 + ["failed", "asking", "stopped"]
        truth[name] = chance.choice(outcomes)
        session = after(
            session, TasksSeen({name: TaskNews(TaskProgress(truth[name], begun[name], has_row=True))})
        )

    assert session.state is State.IDLE and len(set(begun.values())) == len(begun)
    assert all(truth.get(name) in ("landed", "skipped") for name in graph)


@given(strategies.permutations(range(5)))
def test_landings_are_reported_in_the_order_of_their_commits(heard):
    landings = tuple(TaskLanding(f"t{n}", LandedWork(f"c{n}", f"c{n + 1}")) for n in heard)
    plan = Plan(outline_from({"tasks": {"t": {"prompt": "x"}}}), landings=landings)
    assert [each.task for each in in_landing_order(plan)] == [f"t{n}" for n in range(5)]
