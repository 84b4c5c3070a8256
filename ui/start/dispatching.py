"""Turning a typed text into a session."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import trio

from ...domain import limits
from ...domain.errors import Code, Refusal
from ...domain.items import items_in
from ...domain.rows.row import Row
from ...domain.scheduling import attempts
from ...domain.task import Task
from ...protocol.plans import NewPlan, StartPlan
from ...protocol.request import new_id
from ...protocol.starting import Dispatch, DispatchEach, DispatchMany, Prewarm, SaveSetUp
from ...protocol.text_files import text_in_file
from ...protocol.wire import row_from
from ..context.attached_images import read_attached
from ..context.board import Board
from .defaults import Choices, TaskDefaults

# No Pi is needed for a shell job, and none can be chosen while an agent's name is still being typed.
_NEEDS_NO_SPARE = re.compile(r"!.*|@\S*\s*", re.S)
# This much of a text is enough to tell what kind of task it is.
_TELLING_START = 80


class TaskStarter:
    """Has a Pi start while a task is typed, in a worktree if need be, and then dispatches the task to it."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._defaults = board.part(TaskDefaults)
        # The id is chosen early, so that the spare Pi can be started under it.
        self._next_id = new_id()

    def prepare_for(self, text: str) -> None:
        """Asks for a spare Pi that suits a task which begins with this text."""
        start = text[:_TELLING_START]
        choices = self._defaults.choices
        if choices.models or choices.has_items_for(text) or choices.kind or choices.machine:
            self._board.spare.release()
        elif len(start) > 1 and not _NEEDS_NO_SPARE.fullmatch(start):
            task = self._defaults.choices.task(self._next_id, start, self._defaults.agents)
            self._board.spare.want(Prewarm(replace(task, prompt="?")))

    def abandon(self) -> None:
        """Lets go of what was prepared. What belongs to a task that is on its way stays."""
        self._board.spare.release()

    def start(
        self,
        text: str,
        *,
        hosted: bool,
        trust: bool,
        set_up: SaveSetUp | None,
        on_started: Callable[[Row], None],
        on_refused: Callable[[Refusal], None],
    ) -> None:
        """Dispatches a task in the background. A `hosted` one runs in a Pi that can be attached at once.

        Any `set_up` is saved first.
        """
        choices = self._defaults.choices.take_for(text)

        async def dispatch(session_id: str) -> None:
            try:
                limits.checked_text(text, "task")
                task = choices.task(session_id, text, self._defaults.agents, hosted=hosted)
                task = replace(task, images=await read_attached(choices.attached_to(text)))
                if set_up is not None:
                    await self._board.requests.ask(set_up)
                row = await self._dispatch(replace(task, trust=trust), choices)
            except Refusal as refusal:
                self._defaults.choices.give_back(choices)
                self._board.spare.mark_refused()
                on_refused(refusal)
                return
            self._defaults.remember()
            if self._defaults.problem:
                # It can't be true any longer, as a task has just been accepted.
                self._board.requests.spawn(self._defaults.load_offers)
            on_started(row)

        self._board.spare.mark_used()
        self._board.requests.spawn(partial(dispatch, self._next_id))
        self._next_id = new_id()

    async def _dispatch(self, task: Task, choices: Choices) -> Row:
        """Returns the task's row. With several models or items each has a row, and it is the first."""
        models, items = choices.models, choices.items
        if choices.kind == "file":
            path = Path(choices.directory, os.path.expanduser(task.prompt.strip().removeprefix("@")))  # noqa: PTH111
            text = await trio.to_thread.run_sync(text_in_file, str(path), "plan", abandon_on_cancel=True)
            return row_from(await self._board.requests.ask(StartPlan(replace(task, prompt=text))))
        if choices.kind == "plan" and not task.launch.shell:
            return row_from(await self._board.requests.ask(NewPlan(task)))
        if items and models:
            raise Refusal("Items don't go with several models. Choose one model.", Code.INVALID)
        if items:
            item_by_id = {new_id(): item for item in items_in(items)}
            return row_from(
                await self._board.requests.ask(DispatchEach(replace(task, worktree=None), item_by_id))
            )
        if not models or task.launch.shell:
            return row_from(await self._board.requests.ask(Dispatch(task)))
        in_worktree = replace(task, worktree=True, hosted=False)
        attempt_tasks = attempts.tasks_for(in_worktree, models, [new_id() for _ in models])
        return row_from((await self._board.requests.ask(DispatchMany(attempt_tasks, as_rivals=True)))[0])
