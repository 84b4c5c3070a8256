"""Giving one task to several models, for `run --models`, and the verb `pick`."""

import click

from ..domain.errors import Code, Refusal
from ..domain.scheduling import attempts
from ..domain.scheduling.tasks import Task
from ..protocol.messages import DispatchMany, PickAttempt, new_id
from ..protocol.results import RowJson
from .common import client, json_option, say, say_json, session_argument


def start_attempts(task: Task, models: str) -> list[RowJson]:
    """Starts the task on each of the models, which have commas between them."""
    in_the_way = {"--model": task.launch.model, "--shell": task.launch.shell, "--attach": task.hosted}
    for flag, is_given in in_the_way.items():
        if is_given:
            raise Refusal(f"--models does not go with {flag}. Drop one or the other.", Code.INVALID)
    names = [name.strip() for name in models.split(",")]
    batch = attempts.tasks_for(task, names, [new_id() for _ in names])
    attempts.check(batch)
    return client().ask(DispatchMany(batch, as_rivals=True))


@click.command()
@session_argument
@json_option
def pick(session: str, as_json: bool) -> None:
    """Keep one attempt, and archive its rivals with their work."""
    picked = client().ask(PickAttempt(session))
    if as_json:
        say_json(picked)
    elif rivals := picked["archived"]:
        say(f"Kept {picked['id']} and archived {', '.join(rivals)}, whose work stays until a purge.")
    else:
        say(f"Kept {picked['id']}. Its rivals have been purged.")
