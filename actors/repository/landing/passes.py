"""Remembers which trees have passed which checks, so that none is given the same check twice."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ....domain.errors import Refusal
from ....domain.repository.offers import CheckCommand
from ...persister import Persister

# Begins the key of each repository's record in the store.
_PREFIX = "passed/"
# For each repository. An older pass is forgotten, which at worst has a check run again.
_PASSES_KEPT = 500


class PassedChecks:
    """Holds the passes, and no failures: what was wrong may be outside the tree, and put right since."""

    def __init__(self, persister: Persister, records: Mapping[str, Any]) -> None:
        self._persister = persister
        self._by_project: dict[str, list[str]] = {
            key.removeprefix(_PREFIX): record
            for key, record in records.items()
            if key.startswith(_PREFIX) and isinstance(record, list)
        }

    def has(self, project: str, tree: str, check: CheckCommand) -> bool:
        return _digest(tree, check) in self._by_project.get(project, ())

    async def add(self, project: str, tree: str, check: CheckCommand) -> None:
        if self.has(project, tree, check):
            return
        await self._save(project, [*self._by_project.get(project, ()), _digest(tree, check)][-_PASSES_KEPT:])

    async def remove(self, project: str, tree: str, check: CheckCommand) -> None:
        """Forgets a pass, because the same tree has failed the same check since."""
        if self.has(project, tree, check):
            await self._save(
                project, [each for each in self._by_project[project] if each != _digest(tree, check)]
            )

    async def _save(self, project: str, passes: list[str]) -> None:
        self._by_project[project] = passes
        with suppress(Refusal):
            await self._persister.save_records({_PREFIX + project: passes})


def _digest(tree: str, check: CheckCommand) -> str:
    facts = (tree, check.folder, check.command, check.item or "")
    return hashlib.sha256(os.fsencode("\0".join(facts))).hexdigest()[:32]
