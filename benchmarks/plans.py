"""Measures how soon a plan's task follows the one before, a plan of twelve, and how plans grow."""

import re
from statistics import median

import tomli_w
from agent_board.demo.model import ModelRequest, Turn, call
from instruments import cpu_seconds, now, report, repository, spawn_time
from support.rig import Rig, rigged

CHECK_SECONDS = 1
ROUNDS = 3


def plans() -> None:
    for files in (100, 2000):
        with rigged() as rig:
            repository(rig, files)
            spawn = spawn_time(rig)
            rig.git("config", "agent-board.check", f"sleep {CHECK_SECONDS}")
            _carry_out(rig, _layers(7, 1))
            # Each task makes two requests, and the second is answered at once.
            times = [request.received for request in rig.model.requests[-14:]]
            gaps = [after - before for before, after in zip(times[3::2], times[4::2], strict=False)]
            report(
                f"Last answer to the dependent's request, less two checks, {files} files",
                median(gaps) - 2 * CHECK_SECONDS,
                spawn,
            )
            seconds = median(_carry_out(rig, _layers(4, 3)) for _ in range(ROUNDS))
            report(f"Twelve tasks in four layers, {files} files", seconds, spawn)


def large_plans() -> None:
    for count in (100, 1000):
        with rigged() as rig:
            repository(rig)
            rig.cli("supervisor", "start")
            before = cpu_seconds(rig.address.pid())
            report(f"Time for each task of {count}", _carry_out(rig, _layers(count // 10, 10)) / count)
            report("  the supervisor's CPU", (cpu_seconds(rig.address.pid()) - before) / count)


def _layers(count: int, width: int) -> dict[str, list[str]]:
    """Returns a graph in which each task follows the whole layer before."""
    names = [[f"t{layer}_{place}" for place in range(width)] for layer in range(count)]
    return {name: names[index - 1] if index else [] for index, layer in enumerate(names) for name in layer}


def _one_step(request: ModelRequest) -> Turn:
    if request.body["messages"][-1]["role"] == "tool":
        return Turn("Done.")
    return call("write", path=re.split(r"\s", request.user_texts[0])[1], content="work\n")


def _carry_out(rig: Rig, graph: dict[str, list[str]]) -> float:
    rig.model.unscripted = _one_step
    tasks = {name: {"prompt": f"Write {name}", "after": after} for name, after in graph.items()}
    began = now()
    text = tomli_w.dumps({"tasks": tasks})
    plan = rig.cli("plan", "start", "-", input=text).stdout.strip()
    assert rig.start("wait", plan).wait() == 0
    seconds = now() - began
    assert rig.show(plan)["changes"]["files"] == len(graph)
    return seconds
