"""Answers what a worker's extension asks before and after each of its shell commands."""

import json
from contextlib import suppress

import cattrs
import trio
from attrs import frozen

from ...domain.errors import Refusal
from ...domain.session import whereabouts
from ...domain.session.record import Session
from ...workspace.own_git.exchange import exchange_around
from ...workspace.records import checkout_watch
from ...workspace.records.shell_paths import names_folder
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import open_records, run_in_records


@frozen
class ShellCommands:
    _hub: Hub

    async def before(self, session: Session, command: str) -> str:
        """Lets the command see the user's branches as they are now.

        If it might change the user's checkout, this records that, and returns a text to give to `after`.
        """
        # A run that was begun in Pi does not wait for its files to be recorded, but its commands must.
        await self._hub.directory.changed.until(lambda: not self._is_preparing(session.id))
        variables = self._hub.environments.of(session.id).variables
        with suppress(Refusal, OSError):
            if session.work.is_in_worktree:
                limiter = trio.CapacityLimiter(1)
                await trio.to_thread.run_sync(exchange_around, session.work.cwd, variables, limiter=limiter)
            checkout, cwd = checkout_watch.watched_by(session), session.work.cwd
            if checkout is None:
                return ""
            if await trio.to_thread.run_sync(names_folder, command, checkout, cwd, variables):
                records = await open_records(Git(session.work.project, variables), self._hub.folders, session)
                earlier = session.history.open_run.checkout
                watched = await run_in_records(checkout_watch.watch, records, session, earlier)
                return json.dumps(cattrs.unstructure(watched))
        return ""

    async def after(self, session: Session, watched: str) -> str:
        """Has the row say if the checkout has changed since `before`. Returns what to tell the model."""
        before = cattrs.structure(json.loads(watched), checkout_watch.Watched)
        git = Git(session.work.project, self._hub.environments.of(session.id).variables)
        records = await open_records(git, self._hub.folders, session)
        notes = await run_in_records(checkout_watch.notes_on_command, records, session, before)
        if not notes:
            return ""
        await self._hub.router.ask(session.id, notes[0])
        return (
            "[agent-board] The user's checkout changed during that command, and they will be told. "
            f"Unless they asked for it, work only in {session.work.checkout}."
        )

    def _is_preparing(self, session_id: str) -> bool:
        session = self._hub.directory.sessions.get(session_id)
        return bool(session and session.run and session.run.job == "prepare")


def advice(session: Session, refused: str) -> str:
    """Returns what to tell a model whose enclosure has refused a "write" or a "privilege"."""
    word = whereabouts.refused_write if refused == "write" else whereabouts.refused_privilege
    return f"[agent-board] {word(session)}"
