"""Each repository's unfinished operations, as they are on disk. Only that repository's actor writes them."""

from collections.abc import Sequence
from typing import Any

import cattrs

from ...domain.codec import strict_converter
from ...domain.repository.operations import KINDS, Operation
from ...domain.repository.turns import reserved_checkouts
from ..hub import Hub
from .queue_progress import QueueProgress

_converter = strict_converter()
# Begins the key of each repository's record in the store.
_PREFIX = "repository/"


class Journal:
    """Stores the operations. From the moment it is loaded, it keeps runs out of the checkouts they hold."""

    def __init__(self, hub: Hub, progress: QueueProgress) -> None:
        self._hub = hub
        self._progress = progress
        # By the repository's main checkout. One with nothing to do has no entry.
        self.by_project: dict[str, Sequence[Operation]] = {}
        self._stored: dict[str, dict[int, tuple[Operation, Any]]] = {}
        for key, record in hub.foundation.records.items():
            if key.startswith(_PREFIX):
                self._load(key.removeprefix(_PREFIX), record, hub.foundation.warnings)

    def of(self, project: str) -> Sequence[Operation]:
        return self.by_project.get(project, ())

    async def write(self, project: str, operations: Sequence[Operation]) -> None:
        """Returns once these are on disk in place of the repository's earlier ones, or refuses."""
        if tuple(operations) != self.of(project):
            # Most are as they were.
            known = self._stored.get(project, {})
            stored = {
                id(each): known.get(id(each)) or (each, _converter.unstructure(each)) for each in operations
            }
            self._stored[project], record = stored, [fields for _, fields in stored.values()]
            await self._hub.persister.save_records({_PREFIX + project: record or None})
            self._note(project, operations)

    def _load(self, project: str, record: Any, warnings: list[str]) -> None:
        try:
            self._note(project, [_converter.structure(each, KINDS[each["kind"]]) for each in record])
        except (cattrs.BaseValidationError, LookupError, TypeError):
            warnings.append(
                f"The record of a merge or purge in {project} is damaged in the store. "
                "Check `git status` there."
            )

    def _note(self, project: str, operations: Sequence[Operation]) -> None:
        self.by_project[project] = tuple(operations)
        if not operations:
            del self.by_project[project]
        self._hub.reservations.hold((self, project), reserved_checkouts(operations))
        self._progress.operations_changed(project, self.of(project))
        self._hub.directory.changed.announce()
