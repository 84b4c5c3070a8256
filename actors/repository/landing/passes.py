"""Remembers which trees have passed which checks in a landing worktree, so that none is checked twice."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from attrs import frozen

from ....domain.errors import Refusal
from ....domain.repository.offers import CheckCommand
from ...persister import Persister

# Begins the key of each repository's record in the store.
_PREFIX = "passed/"
# For each repository. An older pass is forgotten, which at worst has a check run again.
_PASSES_KEPT = 500


@frozen
class Passed:
    tree: str
    set_up: str
    check: CheckCommand

    @property
    def digest(self) -> str:
        facts = (self.tree, self.set_up, self.check.folder, self.check.command, self.check.item or "")
        return hashlib.sha256(os.fsencode("\0".join(facts))).hexdigest()[:32]


class PassedChecks:
    """Holds the passes, and no failures: what was wrong may be outside the tree, and put right since."""

    def __init__(self, persister: Persister, records: Mapping[str, Any]) -> None:
        self._persister = persister
        self._by_project: dict[str, list[str]] = {
            key.removeprefix(_PREFIX): record
            for key, record in records.items()
            if key.startswith(_PREFIX) and isinstance(record, list)
        }

    def has(self, project: str, trial: Passed) -> bool:
        return trial.digest in self._by_project.get(project, ())

    async def add(self, project: str, trial: Passed) -> None:
        passes = self._by_project[project] = [*self._by_project.get(project, ()), trial.digest][
            -_PASSES_KEPT:
        ]
        with suppress(Refusal):
            await self._persister.save_records({_PREFIX + project: passes})
