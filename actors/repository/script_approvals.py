"""Remembers, for each repository, the set-up script that the user last said yes to."""

from contextlib import suppress

from ...domain.errors import Refusal
from ...domain.session.record import Session
from ...domain.session.work import ScriptApproved
from ...domain.set_up import Script
from ..hub import Hub

# Begins the key of each repository's record in the store, which holds the script's digest.
_PREFIX = "approved script/"


class ScriptApprovals:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._digests = {
            key: digest for key, digest in hub.foundation.records.items() if key.startswith(_PREFIX)
        }

    def digest_for(self, project: str) -> str | None:
        return self._digests.get(_PREFIX + project)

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
            await self._hub.persister.save_records({key: script.digest})
        for other in list(self._hub.directory.active.values()):
            if other.work.project == session.work.project and other.run and not other.run.prepared:
                await self._hub.router.tell(other.id, ScriptApproved(script.digest))
        return True
