"""The images that go with a typed task or reply: those that it names with @, and those dropped on its box."""

from collections.abc import Sequence

import trio

from ...domain.rows.row import Row
from ...domain.text import plural
from ...protocol.image_files import images_named_in, read_images
from ..kit.lines import Line


def attached(text: str, folders: Sequence[str]) -> list[str]:
    return images_named_in(text, folders, dropped_too=True)


def attached_to_reply(text: str, rows: Sequence[Row]) -> list[str]:
    """A reply to a plan becomes a task, which has only text."""
    if any(row.is_started_plan for row in rows):
        return []
    return attached(text, [rows[0].cwd, rows[0].project, "."])


async def read_attached(files: Sequence[str]) -> tuple[str, ...]:
    return await trio.to_thread.run_sync(read_images, files, abandon_on_cancel=True) if files else ()


def count_of(files: Sequence[str]) -> Line:
    """Returns what follows the title of a box."""
    return [("dim", f" with {plural(len(files), 'image')}")] if files else []
