"""A plan's graph shows which task follows which."""

from agent_board.domain.rows.row import TaskView
from agent_board.ui.rows.plan_graph import graph_lines


def drawn(graph, width=60):
    tasks = [TaskView(name, tuple(after.split()), None, "landed") for name, after in graph.items()]
    lines = ("".join(text for _, text in line) for line in graph_lines(tasks, width))
    return [line.replace("landed", "").rstrip() for line in lines]


def test_lanes_part_and_join_and_what_is_implied_is_left_out():
    graph = {"core": "", "api": "core", "docs": "core", "all": "core api docs", "apart": "", "last": "apart"}
    assert drawn(graph) == [
        "✓   core",
        "├─✓ api",
        "✓ │ docs",
        "╰─✓ all",
        "✓   apart",
        "│",
        "✓   last",
    ]


def test_where_lanes_do_not_fit_it_names_what_each_task_follows():
    graph = dict.fromkeys("abcdefghijkl", "") | {"z": " ".join("abcdefghijkl")}
    assert "after a, b, c" in drawn(graph)[-1]
