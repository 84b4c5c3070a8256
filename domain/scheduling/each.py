"""Turns one task and a list of items into a task for each item."""

from collections.abc import Mapping
from dataclasses import replace

from .. import items, limits
from ..errors import Code, OptionRefusal, Refusal
from ..items import ITEM
from ..session.record import Session
from ..task import Task
from ..text import one_line
from ..worktree import Checkout

# A command gets its item in a variable, and Linux refuses one of 128 KiB.
_ITEM_BYTES = 100_000
# All the prompts together are held in memory, and stored in one transaction.
_CHARACTERS_IN_ALL = 32 * 1024 * 1024
# That is 192 MiB of files, as base64.
_IMAGES_IN_ALL = 256 * 1024 * 1024


def tasks_for(task: Task, item_by_id: Mapping[str, str]) -> list[Task]:
    """Returns the tasks in the order of the items. Unless the task has tags, they share a new one."""
    _check(task, list(item_by_id.values()))
    tags = task.tags or (f"each-{next(iter(item_by_id))[:4]}",)
    return [
        replace(
            task,
            id=session_id,
            prompt=task.prompt if task.launch.shell else task.prompt.replace(ITEM, item),
            name=_name(task.name, item),
            tags=tags,
            launch=replace(task.launch, item=item),
            hosted=False,
            branch=task.branch and task.branch.replace(ITEM, item),
            once=task.once and task.once.replace(ITEM, item),
            # They could not all go on in the place of the session before them.
            inherit=False,
        )
        for session_id, item in item_by_id.items()
    ]


def isolated(task: Task, session: Session, checkout: Checkout | None) -> Task:
    """Returns an item's task with a worktree if it writes, or refuses if it can have none."""
    if not session.writer:
        return task
    if task.worktree is False:
        raise OptionRefusal(
            "Each item's writer needs a worktree of its own.", "Drop --no-worktree.", "worktree"
        )
    if not (checkout and checkout.head):
        raise OptionRefusal(
            f"Each item's writer needs a worktree, and {session.work.cwd} is in no git repository with a "
            "commit.",
            "Commit first, or add --read-only.",
            "read_only",
        )
    return replace(task, worktree=True)


def _check(task: Task, all_items: list[str]) -> None:
    if ITEM not in task.prompt:
        raise Refusal(
            f"The prompt has no {ITEM}, so all would do the same. Put it where each item goes.", Code.INVALID
        )
    if task.once and ITEM not in task.once:
        raise Refusal(f"The key of --once has no {ITEM}, so it can't tell the items apart.", Code.INVALID)
    items.check_count(len(all_items))
    for number, item in enumerate(all_items, 1):
        if "\0" in item or not item.strip():
            raise Refusal(
                f"Item {number} is empty or has a NUL in it. Give the list as UTF-8 text.", Code.INVALID
            )
        if len(item.encode(errors="replace")) > _ITEM_BYTES:
            raise Refusal(
                f"Item {number} is over 100 KB. Put it in a file and list the file.", Code.TOO_LARGE
            )
    places = task.prompt.count(ITEM)
    if sum(len(task.prompt) + places * len(item) for item in all_items) > _CHARACTERS_IN_ALL:
        raise Refusal(
            "The prompts are over 32 MiB in all. Put what they share in a file, and name that in the prompt.",
            Code.TOO_LARGE,
        )
    if sum(map(len, task.images)) * len(all_items) > _IMAGES_IN_ALL:
        raise Refusal(
            "With a copy for each item, the images are over 192 MiB. Send smaller ones, or fewer items.",
            Code.TOO_LARGE,
        )


def _name(given: str | None, item: str) -> str:
    short = one_line(item, limits.NAME_CHARACTERS)
    if given is None:
        return short or "untitled"
    given = limits.checked_name(given)
    return one_line(
        given.replace(ITEM, short) if ITEM in given else f"{given}: {short}", limits.NAME_CHARACTERS
    )
