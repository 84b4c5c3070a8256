"""A spare is a worker that is started while a person is still typing, so that their task begins at once.

A spare is used only if its plan is the very one that a cold start would have, and nothing that Pi
reads at start-up has changed since. Pi writes no session file until it gets a prompt.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio
from attrs import Factory, define

from ...domain.confinement.enclosure import Enclosure
from ...domain.environment import MARK, Environment
from ...domain.pi_files import CONTEXT_FILES, INSTRUCTION_FILES
from ...pi import rpc
from ...pi.folders import agent_folder
from ...workspace.confinement.bubblewrap import further_worktrees
from ..kernel.supervision import Branch
from . import process_marks
from .confinement import remove_folders_of_spare
from .worker import Plan, Worker, WorkerRegistry

# A spare is ended this many seconds after it was last asked for.
LIFETIME = 120
# What Pi reads at start-up in its agent folder, and in the project's .pi folder.
_OWN_FILES = (
    "settings.json",
    "models.json",
    "auth.json",
    "trust.json",
    "mcp.json",
    "SYSTEM.md",
    "APPEND_SYSTEM.md",
    *INSTRUCTION_FILES,
)
_OWN_FOLDERS = ("extensions", "skills", "prompts")


@define
class _Spare:
    worker: Worker
    # The client that asked for it. None once its task's row has it.
    owner: object
    # It is for a new task. No row has its id yet, so all that it started can be ended with it.
    fresh: bool
    stamp: list[object]
    # Cancelled when it stops being a spare: it is taken, dismissed or too old.
    scope: trio.CancelScope = Factory(trio.CancelScope)
    gone: trio.Event = Factory(trio.Event)
    taken: bool = False


@define(eq=False, slots=False)
class Spares:
    """Keeps at most one spare for each client."""

    _registry: WorkerRegistry
    _branch: Branch
    _spares: dict[str, _Spare] = Factory(dict)

    async def offer(self, owner: object, worker: Worker, *, fresh: bool, wanted: Callable[[], bool]) -> None:
        """Starts the worker as the owner's spare, unless one just like it is running already.

        Ending an earlier spare takes time, so `wanted` is asked afterwards whether this one still is.
        """
        session_id, stamp = worker.plan.session_id, _stamp(worker.plan)
        if (held := self._spares.get(session_id)) and _fits(held, worker, stamp):
            held.scope.relative_deadline = LIFETIME
            return
        self.dismiss(owner)
        await self.discard(session_id)
        if wanted() and session_id not in self._spares:
            self._spares[session_id] = spare = _Spare(worker, owner, fresh, stamp)
            worker.starts_as_spare = True
            self._branch.start(worker.run, session_id)
            self._branch.start(partial(self._keep, spare), session_id)

    async def take(self, cold: Worker) -> Worker | None:
        """Returns a running spare that can stand in for a worker, or None if that must be started."""
        spare = self._spares.get(cold.plan.session_id)
        if spare and _fits(spare, cold, _stamp(cold.plan)):
            spare.taken = True
            spare.worker.send(rpc.TAKEN)
            spare.scope.cancel()
            return spare.worker
        # A spare that does not fit still holds the session file's lock.
        await self.discard(cold.plan.session_id)
        return None

    async def keep_for_row(self, session_id: str) -> None:
        """Gives a spare to its task's new row, which is about to start other processes with the same mark.

        From then on its client can't dismiss it, and only its own descendants are ended with it.
        """
        if spare := self._spares.get(session_id):
            if spare.scope.cancel_called:
                await spare.gone.wait()
            spare.owner, spare.fresh = None, False

    def dismiss(self, owner: object) -> None:
        """Ends an owner's spare without waiting."""
        for spare in self._spares.values():
            if spare.owner is owner:
                spare.scope.cancel()

    async def discard(self, session_id: str) -> None:
        """Ends a session's spare, and returns once it is gone."""
        if spare := self._spares.get(session_id):
            spare.scope.cancel()
            await spare.gone.wait()

    async def _keep(self, spare: _Spare) -> None:
        """Waits until it is a spare no longer, and then ends its Pi unless a session has taken it."""
        plan = spare.worker.plan
        try:
            spare.scope.relative_deadline = LIFETIME
            with spare.scope:
                await trio.sleep_forever()
        finally:
            with trio.CancelScope(shield=True):
                if not spare.taken:
                    is_rows = spare.owner is None and not spare.worker.exited
                    started = await process_marks.descendants(spare.worker.pid) if is_rows else []
                    await spare.worker.end()
                    await process_marks.end(started)
                if spare.fresh and not spare.taken:
                    await process_marks.sweep(plan.variables[MARK])
                    self._registry.locks.forget(plan.session_file)
                    remove_folders_of_spare(plan.variables, plan.session_file)
            del self._spares[plan.session_id]
            spare.gone.set()


def _fits(spare: _Spare, cold: Worker, stamp: list[object]) -> bool:
    """Says whether the spare is still usable, and is just what `cold` would be if it were started now."""
    warm = spare.worker
    usable = not (warm.exited or spare.scope.cancel_called)
    return usable and (type(warm), warm.plan, spare.stamp) == (type(cold), cold.plan, stamp)


def _stamp(plan: Plan) -> list[object]:
    """Returns a value that changes when any file that Pi reads at start-up does, up to two folders deep."""
    own, cwd = agent_folder(Environment(plan.variables, plan.cwd)), Path(plan.cwd)
    paths = [Path(plan.command[0]), Path(plan.session_file), *(own / name for name in _OWN_FILES)]
    paths += [folder / name for folder in (cwd, *cwd.parents) for name in CONTEXT_FILES]
    for folder in (*(own / name for name in _OWN_FOLDERS), *(cwd / ".pi" / name for name in _OWN_FOLDERS)):
        paths += [*sorted(folder.glob("*")), *sorted(folder.glob("*/*"))]
    paths += [cwd / ".pi" / name for name in _OWN_FILES]
    stamp: list[object] = [cwd.stat().st_ino, further_worktrees(Enclosure.named_in(plan.variables))]
    for path in paths:
        with suppress(OSError):
            # Pi itself writes an empty auth.json when it first starts.
            if (status := path.stat()).st_size > 4 or path.name in INSTRUCTION_FILES:
                stamp.append((path, status.st_mtime_ns))
    return stamp
