"""The verbs that go on with a session: `reply` and `answer`."""

from typing import TYPE_CHECKING

import click

from ..domain import limits
from ..domain.session import commands
from ..protocol.image_files import images_named_in, may_name_image, read_images
from ..protocol.request import new_id
from .arguments import image_option, session_argument, text_from
from .connection import act, shown
from .printing import say

if TYPE_CHECKING:
    from ..protocol.rows import RowJson


@click.command()
@session_argument
@click.argument("text", nargs=-1, required=True)
@click.option("--follow-up", is_flag=True, help="Hold it until the current run has finished.")
@image_option
def reply(session: str, text: tuple[str, ...], follow_up: bool, images: tuple[str, ...]) -> None:
    """Steer a running session, or revive any other."""
    message = limits.checked_text(text_from(text), "reply")
    row = act(
        session,
        commands.Send(new_id(), message, follow_up, read_images([*images, *_named_in(message, session)])),
    )
    if kept := _kept_for_machine(row):
        say(kept)
    elif row["dialog"]:
        say(f"Kept for {row['id']}. It is delivered once its question is answered: {row['summary']}")
    else:
        say(f"Accepted for {row['id']}.")


@click.command()
@session_argument
@click.argument("value", nargs=-1, required=True)
def answer(session: str, value: tuple[str, ...]) -> None:
    """Answer a session's open question. A number picks an option."""
    row = act(session, commands.Answer(new_id(), text_from(value)))
    say(_kept_for_machine(row) or f"Answered {row['id']}.")


def _named_in(message: str, session: str) -> list[str]:
    """Returns the images that a reply names, here or in the session's directory. A plan takes none."""
    if not may_name_image(message):
        return []
    row = shown(session)
    is_started_plan = row["plan"] and row["plan"]["status"] != "draft"
    return [] if is_started_plan else images_named_in(message, (".", row["cwd"]))


def _kept_for_machine(row: "RowJson") -> str | None:
    is_kept = row["machine"] and row["kept"]
    return f"Kept for {row['id']}. It is delivered when {row['machine']} can be reached." if is_kept else None
