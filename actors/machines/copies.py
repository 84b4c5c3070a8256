"""The hub's copy of each session that is on another machine: its record, conversation and recorded runs.

One is taken as a run ends, or as the link returns. So a transcript can be read while the machine is away, and
the work can be forked if that never comes back. The runs' files are among the repository's records.
"""

import hashlib
import json
import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import trio

from ...domain.errors import Refusal
from ...domain.machines import Origin
from ...domain.session.moving import move_conversation
from ...domain.session.parts.journey import Journey
from ...domain.session.record import Session
from ...protocol.links import CopySession
from ...workspace.carrying.parcels import new_parcel
from ...workspace.files import delete_folder, replace_file
from ...workspace.records.repository import forget
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git
from ..kernel.locks import KeyedLock
from . import packing
from .link import Link
from .links import Links
from .machine import Machine
from .pipes import Unreachable
from .remote_rows import RemoteRow
from .replicas import Replicas

log = logging.getLogger(__name__)


class Copies:
    def __init__(self, hub: Hub, links: Links, replicas: Replicas) -> None:
        self._hub = hub
        self._links = links
        self._replicas = replicas
        self._turns = KeyedLock()
        links.while_linked.append(self._keep_up)
        links.rows.on_gone.append(self._on_gone)

    def conversation_of(self, session_id: str) -> Path:
        return self._hub.folders.copy_of(session_id) / "conversation"

    def session(self, session_id: str) -> Session | None:
        with suppress(FileNotFoundError):
            return packing.session_from(
                json.loads((self._hub.folders.copy_of(session_id) / "session.json").read_bytes())
            )
        return None

    async def keep_departed(self, session: Session) -> None:
        """Makes what this board had of a session that has just left its first copy."""

        def keep() -> None:
            with suppress(FileNotFoundError):
                replace_file(
                    self.conversation_of(session.id), Path(session.conversation.file).read_bytes(), 0o600
                )
            self._write(session.draft())

        async with self._turns[session.id]:
            await trio.to_thread.run_sync(keep)

    async def until_none_is_written(self, session_ids: Iterable[str]) -> None:
        for session_id in session_ids:
            async with self._turns[session_id]:
                pass

    async def drop(self, session_id: str) -> None:
        async with self._turns[session_id]:
            await trio.to_thread.run_sync(delete_folder, self._hub.folders.copy_of(session_id))

    async def _keep_up(self, machine: Machine, link: Link) -> None:
        rows = self._links.rows
        # One that is running may have ended earlier runs meanwhile.
        rows.uncopied[machine.name] |= rows.unsettled[machine.name]
        while True:
            await self._links.changed.until(lambda: rows.uncopied[machine.name] - rows.expected)
            session_id = min(rows.uncopied[machine.name] - rows.expected)
            rows.uncopied[machine.name].remove(session_id)
            remote = rows.by_id[session_id]
            try:
                if remote.origin:
                    await self._take(remote, remote.origin, link)
            except Unreachable:
                raise
            except (Refusal, OSError) as error:
                log.warning("%s could not be copied from %s: %s", session_id, machine.name, error)
            if latest := rows.by_id.get(session_id):
                latest.copied = remote.stamp
                rows.store_soon(session_id)
                rows.show(session_id)

    async def _take(self, remote: RemoteRow, origin: Origin, link: Link) -> None:
        session_id, file = remote.row.id, self.conversation_of(remote.row.id)
        git = Git(origin.project, self._hub.environments.of(session_id).variables)

        def keep(git: Git) -> None:
            (session,), manifest = packing.unpack_records(git, self._hub, parcel, origin)
            if (sent := parcel / "conversations" / session_id).exists():
                replace_file(file, have[: manifest.conversation_from] + sent.read_bytes(), 0o600)
            self._write(session)

        await self._replicas.refresh(remote.machine, link, remote.row.project)
        with new_parcel(self._hub.folders.parcels) as parcel:
            have = await trio.Path(file).read_bytes() if file.exists() else b""
            await link.fetch(CopySession(session_id, len(have), hashlib.sha256(have).hexdigest()), parcel)
            async with self._turns[session_id]:
                if session_id in self._links.rows.by_id and session_id not in self._links.rows.on_way_home:
                    await run_git(keep, git)

    def _write(self, session: Session) -> None:
        move_conversation(session, str(self.conversation_of(session.id)))
        session.journey = Journey()
        replace_file(
            self._hub.folders.copy_of(session.id) / "session.json",
            json.dumps(packing.session_json(session)),
            0o600,
        )

    def _on_gone(self, session_id: str, remote: RemoteRow) -> None:
        async def forget() -> None:
            await self.drop(session_id)
            if remote.origin:
                # No guard has looked at the files that stayed behind when it left.
                await forget_records(self._hub, session_id, remote.origin.project, with_kept=False)

        self._hub.branches["requests"].start(forget)


async def forget_records(hub: Hub, session_id: str, project: str, *, with_kept: bool = True) -> None:
    """Deletes what this store has of a session that it no longer owns."""
    git = Git(project, hub.environments.of(session_id).variables)
    with suppress(Refusal, OSError):
        await run_git(forget, git, hub.folders.records(project), session_id, is_last=False)
    for folder in (hub.folders.temporary, hub.folders.loose_copies, *[hub.folders.kept] * with_kept):
        await trio.to_thread.run_sync(delete_folder, folder(session_id))
    await hub.search.forget(session_id)
    hub.environments.forget(session_id)
