"""Lays out the report on a plan: in full for its page, and in a few lines above its diff."""

from collections.abc import Callable

from ...domain.text import dollars, gist
from ...protocol.plans import PlanReportJson, TaskReportJson, facts_of, setting_as_text
from ..kit.lines import Line, indented, joined, wrap
from .plan_graph import TASK_MARKS

_LABEL_WIDTH = 10
_WIDEST_PROSE = 120
_STYLES = {"stuck": "bad", "assumed": "warn"}


def report_lines(report: PlanReportJson, width: int) -> list[Line]:
    lines = _labelled([(name, setting_as_text(value)) for name, value in report["settings"].items()], width)
    for task in report["tasks"]:
        style, mark = TASK_MARKS[task["status"]]
        status = (style, task["status"]) if report["status"] != "draft" else None
        cost = ("dim", dollars(task["cost"])) if task["cost"] else None
        lines += [[], [(style, f"{mark} "), *joined([("title", task["name"]), status, cost])]]
        lines += indented(_labelled(facts_of(task), width - 2), ("", "  "))
    return lines


def _labelled(facts: list[tuple[str, str]], width: int) -> list[Line]:
    """Nothing is cut, as the user approves what they have read."""
    lines = []
    for label, text in facts:
        wrapped = wrap([(_STYLES.get(label, ""), text.strip())], min(width, _WIDEST_PROSE) - _LABEL_WIDTH)
        lines += indented(wrapped, ("dim", label.ljust(_LABEL_WIDTH)), ("", " " * _LABEL_WIDTH))
    return lines


def short_report(tasks: list[TaskReportJson]) -> dict[str, str]:
    """Returns what was done, repaired, found by reviewers and assumed in these tasks, by label."""
    texts: dict[str, Callable[[TaskReportJson], str]] = {
        "Done": lambda task: (
            (gist(task["did"]) if len(tasks) > 1 else task["did"]) * (task["status"] == "landed")
        ),
        "Repaired": lambda task: " ".join(task["repaired"]),
        "Found": lambda task: " ".join(task["found"]),
        "Assumed": lambda task: task["assumed"],
    }
    report = {}
    for label, text_of in texts.items():
        said = {task["name"]: text for task in tasks if (text := text_of(task))}
        report[label] = " · ".join(
            f"{name}: {text}" if len(tasks) > 1 else text for name, text in said.items()
        )
    return {label: text for label, text in report.items() if text}
