"""A plan as the user or a planner writes it: its tasks and options, read from TOML and written back."""

import math
import posixpath
import tomllib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

import tomli_w
from attrs import Factory, asdict, frozen

from . import limits
from .errors import Code, Refusal
from .fields import Rule, check_fields, one_of
from .text import one_line
from .thinking import THINKING_LEVELS

Fields = dict[str, Any]


@frozen
class TaskOptions:
    """How a task is run. What is None is as at the top of the file, or else as for any session."""

    model: str | None = None
    thinking: str | None = None
    agent: str | None = None
    check: str | None = None
    timeout: float | None = None

    @property
    def given(self) -> Fields:
        return _given(asdict(self))


@frozen
class PlannedTask:
    prompt: str
    after: tuple[str, ...] = ()
    options: TaskOptions = TaskOptions()


@frozen
class Outline:
    """All that a plan file says."""

    goal: str | None = None
    review: bool | None = None
    budget: float | None = None
    assume: bool | None = None
    accept: str | None = None
    protect: tuple[str, ...] = ()
    options: TaskOptions = TaskOptions()
    tasks: dict[str, PlannedTask] = Factory(dict)

    @cached_property
    def order(self) -> tuple[str, ...]:
        """The tasks' names, each after all that it follows."""
        sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(self.tasks, ()))
        for name, task in self.tasks.items():
            sorter.add(name, *task.after)
        return tuple(sorter.static_order())

    @cached_property
    def places(self) -> dict[str, int]:
        """Each task's index in `order`."""
        return {name: place for place, name in enumerate(self.order)}

    @cached_property
    def followers(self) -> dict[str, list[str]]:
        """The tasks that directly follow each task."""
        followers: dict[str, list[str]] = {name: [] for name in self.tasks}
        for name, task in self.tasks.items():
            for earlier in task.after:
                followers[earlier].append(name)
        return followers

    def options_of(self, name: str) -> TaskOptions:
        return TaskOptions(**self.options.given | self.tasks[name].options.given)

    def protects(self, path: str, folder: str) -> bool:
        """Says whether no task may change a path of the repository. The plan's own are from its `folder`."""
        patterns = (posixpath.normpath(posixpath.join(folder, each)) for each in self.protect)
        return any(
            each in (".", path)
            or path.startswith(f"{each}/")
            or fnmatchcase(path, each)
            or fnmatchcase(path, f"{each}/*")
            for each in patterns
        )


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and "\0" not in value


def _is_texts(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(_is_text(each) and each.strip() for each in value)


def _is_paths(value: Any) -> bool:
    return _is_texts(value) and not any(
        each.startswith(("/", "~/")) or ".." in each.split("/") for each in value
    )


_TEXT: Rule = ("text in quotes", _is_text)
_FLAG: Rule = ("true or false", lambda value: isinstance(value, bool))
_AMOUNT: Rule = ("a number above 0", lambda value: type(value) in (int, float) and 0 < value < math.inf)
_OPTIONS: dict[str, Rule] = {
    "model": _TEXT,
    "thinking": one_of(*THINKING_LEVELS),
    "agent": _TEXT,
    "check": _TEXT,
    "timeout": _AMOUNT,
}
_OF_TASK = {"prompt": _TEXT, "after": ('a list of tasks\' names, as in ["core"]', _is_texts), **_OPTIONS}
_AT_TOP = {
    "goal": _TEXT,
    "review": _FLAG,
    "budget": _AMOUNT,
    "assume": _FLAG,
    "accept": _TEXT,
    "protect": ('a list of paths inside the plan\'s directory, as in ["tests"]', _is_paths),
    **_OPTIONS,
    "tasks": ("a table for each task, as in [tasks.core]", lambda value: isinstance(value, dict)),
}


def fields_in(text: str) -> Fields:
    """Returns what a plan file has, or refuses one that is not TOML."""
    if len(text.encode(errors="replace")) > limits.TEXT_BYTES:
        raise Refusal("The plan is over 4 MiB. Put long texts in files, and name those.", Code.TOO_LARGE)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"The plan can't be read: {error}. Correct it, as TOML.", Code.INVALID) from None


def outline_from(fields: Mapping[str, Any]) -> Outline:
    """Returns the plan that these fields describe, or refuses it, naming the task that is wrong."""
    check_fields(fields, _AT_TOP, "The plan", "field", Code.INVALID)
    tables = fields.get("tasks", {})
    require_room_for(len(tables))
    if not tables:
        raise Refusal('The plan has no tasks. Add one: [tasks.NAME], and prompt = "…".', Code.INVALID)
    tasks = {name: _task_from(name, table, tables) for name, table in tables.items()}
    own = {key: value for key, value in fields.items() if key not in _OPTIONS}
    own |= {"accept": own.get("accept", "").strip() or None, "protect": tuple(own.get("protect", ()))}
    own |= {"tasks": tasks, "options": _options_in(fields)}
    outline = Outline(**own)
    try:
        _ = outline.order
    except CycleError as error:
        cycle = one_line(" → ".join(error.args[1]), 600)
        raise Refusal(
            f"The plan has a cycle: {cycle}. Take one of those out of `after`.", Code.INVALID
        ) from None
    return outline


def require_room_for(tasks: int) -> None:
    if tasks > limits.TASKS_AT_ONCE:
        raise Refusal(
            f"A plan has at most {limits.TASKS_AT_ONCE:,} tasks, and this would have {tasks:,}. Split it up.",
            Code.TOO_LARGE,
        )


def _task_from(name: str, table: object, names: Mapping[str, object]) -> PlannedTask:
    place = place_of(name)
    if not name or name != one_line(name, limits.NAME_CHARACTERS):
        raise Refusal(
            f"{place} needs a plain name of 1 to {limits.NAME_CHARACTERS} characters.", Code.INVALID
        )
    if not isinstance(table, dict):
        raise Refusal(f'{place} must be a table, with prompt = "…".', Code.INVALID)
    check_fields(table, _OF_TASK, place, "field", Code.INVALID)
    if not table.get("prompt", "").strip():
        raise Refusal(f"{place} has an empty prompt. Say what the agent should do.", Code.INVALID)
    after = tuple(dict.fromkeys(table.get("after", ())))
    for earlier in after:
        if earlier not in names:
            raise Refusal(
                f"{place} is after “{one_line(earlier)}”, which is no task of the plan.", Code.INVALID
            )
    return PlannedTask(table["prompt"], after, _options_in(table))


def _options_in(fields: Mapping[str, Any]) -> TaskOptions:
    return TaskOptions(**{key: fields[key] for key in _OPTIONS if key in fields})


def place_of(name: str) -> str:
    """Returns the words with which a refusal names a task."""
    return f"The task “{one_line(name, 80)}”"


def fields_of(outline: Outline) -> Fields:
    """Returns the fields from which `outline_from` makes the same plan."""
    tasks = {name: fields_of_task(task) for name, task in outline.tasks.items()}
    own = asdict(outline, recurse=False) | {"options": None, "tasks": None}
    return _given(own | outline.options.given | {"tasks": tasks or None})


def fields_of_task(task: PlannedTask) -> Fields:
    return _given({"prompt": task.prompt, "after": task.after}) | task.options.given


def _given(fields: Mapping[str, Any]) -> Fields:
    return {key: value for key, value in fields.items() if value not in (None, ())}


def file_text(outline: Outline) -> str:
    return tomli_w.dumps(fields_of(outline), multiline_strings=True)
