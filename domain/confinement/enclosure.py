"""Describes what a confined process may write to, and how that travels with the process's variables.

`SessionEnvironments` puts an enclosure into the variables of every process of a confined session, and
whatever starts a process looks for it there. So no caller can forget to confine one.
"""

import json
from collections.abc import Mapping
from typing import Self

from attrs import asdict, frozen

SANDBOX = "AGENT_BOARD_SANDBOX"


@frozen
class Enclosure:
    # The folder whose git config may name further writable folders.
    project: str
    # The worktree that it may change. With none, it can change no checkout at all.
    worktree: str | None
    # The folder that it sees as /tmp. With none, it gets an empty one that goes when the process does.
    temporary: str | None
    # Folders that it must be able to read, and that stay read-only even inside a writable one.
    protected: tuple[str, ...]

    def as_variables(self) -> dict[str, str]:
        return {SANDBOX: json.dumps(asdict(self))}

    @classmethod
    def named_in(cls, variables: Mapping[str, str]) -> Self | None:
        if SANDBOX not in variables:
            return None
        fields = json.loads(variables[SANDBOX])
        return cls(**fields | {"protected": tuple(fields["protected"])})
