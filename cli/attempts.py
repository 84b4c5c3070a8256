"""Giving one task to several models, for `run --models`, and the verb `pick`."""

import click

from ..domain.scheduling import attempts
from ..domain.task import Task
from ..protocol.request import new_id
from ..protocol.sessions import PickAttempt
from .arguments import json_option, session_argument
from .connection import client
from .printing import say, say_json


def attempts_at(task: Task, models: str) -> tuple[Task, ...]:
    """Returns the task for each of the models, which have commas between them."""
    names = [name.strip() for name in models.split(",")]
    batch = attempts.tasks_for(task, names, [new_id() for _ in names])
    attempts.check(batch)
    return batch


@click.command()
@session_argument
@json_option
def pick(session: str, as_json: bool) -> None:
    """Keep one attempt, and delete its rivals, which can be restored."""
    picked = client().ask(PickAttempt(session))
    if as_json:
        say_json(picked)
    elif rivals := picked["archived"]:
        say(f"Kept {picked['id']} and archived {', '.join(rivals)}, whose work stays until a purge.")
    else:
        say(f"Kept {picked['id']}. Its rivals have been purged.")
