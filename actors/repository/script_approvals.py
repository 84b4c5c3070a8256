"""Remembers, for each repository, the set-up script that the user last said yes to."""

from collections.abc import Mapping
from contextlib import suppress

from ...domain.errors import Refusal
from ...domain.session import events
from ...domain.session.record import Session
from ...domain.set_up import Script
from ..persister import Persister
from ..roster.directory import Directory
from ..roster.router import Router

# Begins the key of each repository's record in the store, which holds the script's digest.
_PREFIX = "approved script/"


class ScriptApprovals:
    def __init__(
        self, records: Mapping[str, object], persister: Persister, directory: Directory, router: Router
    ) -> None:
        self._digests = {key: digest for key, digest in records.items() if key.startswith(_PREFIX)}
        self._persister = persister
        self._directory = directory
        self._router = router

    async def is_approved(self, script: Script, session: Session) -> bool:
        """True if the user has said yes to this very content, on this row or another of its repository."""
        key = _PREFIX + session.work.project
        if self._digests.get(key) == script.digest:
            return True
        if session.work.approved_script != script.digest:
            return False
        self._digests[key] = script.digest
        # The session's own yes is stored already, so at worst another row asks again.
        with suppress(Refusal):
            await self._persister.save_records({key: script.digest})
        for other in list(self._directory.active.values()):
            if other.work.project == session.work.project and other.run and not other.run.prepared:
                await self._router.tell(other.id, events.ScriptApproved(script.digest))
        return True
