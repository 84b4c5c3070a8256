"""The rules for attempts: sessions that were given one task, each on another model, and are rivals."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from .. import limits
from ..errors import Code, OptionRefusal, Refusal
from ..task import Task
from ..text import one_line
from ..worktree import Checkout

# Clients use this file too, and the session's record is slow to import.
if TYPE_CHECKING:
    from ..session.record import Session


def tasks_for(task: Task, models: Sequence[str], ids: Sequence[str]) -> tuple[Task, ...]:
    """Returns the task once for each model, under these ids."""
    return tuple(
        replace(task, id=session_id, launch=replace(task.launch, model=model))
        for session_id, model in zip(ids, models, strict=True)
    )


def check(tasks: Sequence[Task]) -> None:
    """Refuses tasks that could not be compared as attempts."""
    if len(tasks) > limits.ATTEMPTS:
        raise Refusal(
            f"A task can go to at most {limits.ATTEMPTS} models, and this names {len(tasks)}. Drop some.",
            Code.TOO_LARGE,
        )
    if not all(task.launch.model for task in tasks):
        raise Refusal("Each attempt needs a model. Name them, as in --models A,B.", Code.INVALID)
    if any(task.worktree is False for task in tasks):
        raise OptionRefusal("Each attempt needs a worktree of its own.", "Drop --no-worktree.", "worktree")
    if len({(task.cwd, task.bring_changes) for task in tasks}) > 1:
        raise Refusal("Attempts start from the same files. Give them one directory.", Code.INVALID)


def make_rivals(sessions: Sequence["Session"]) -> None:
    """Tells new sessions of each other, and adds to each one's name the model that tells it apart."""
    if len(sessions) < 2:
        return
    seen: Counter[str] = Counter()
    for session in sessions:
        model = _short(session.launch.model)
        seen[model] += 1
        label = model if seen[model] == 1 else f"{model} #{seen[model]}"
        session.name = f"{one_line(session.name, limits.NAME_CHARACTERS - 50)} ({label})"
        session.attempt_label, session.summary.named = label, True
        session.attempts = tuple(each.id for each in sessions)


def without_label(name: str, label: str) -> str:
    """Returns an attempt's name without what `make_rivals` added."""
    return name.removesuffix(f" ({label})")


def _short(model: str | None) -> str:
    return one_line((model or "").rpartition("/")[2], 40)


def require_commit(attempt: "Session", checkout: "Checkout | None") -> None:
    if not (checkout and checkout.head):
        raise Refusal(
            f"Attempts start from one commit, and {attempt.work.cwd} is in no git repository "
            "that has one. Commit first, or choose another directory.",
            Code.INVALID,
        )
