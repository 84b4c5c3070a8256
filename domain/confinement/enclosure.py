"""Describes what a process is kept from writing to, and how that travels with the process's variables.

An enclosure is of one of two kinds. A *fence* makes the protected folders read-only and leaves all else as it
is. *Confinement* makes everything read-only, but for a few folders.

`SessionEnvironments` puts an enclosure into the variables of every process of a session that has one, and
whatever starts a process looks for it there. So no caller can forget to enclose one.
"""

import json
from collections.abc import Mapping
from typing import Self

from attrs import asdict, frozen

SANDBOX, FENCE = "AGENT_BOARD_SANDBOX", "AGENT_BOARD_FENCE"


@frozen
class Enclosure:
    # The folder whose git config may name further writable folders.
    project: str
    # The worktree that it may change. With none, it can change no checkout at all.
    worktree: str | None
    # Folders that it must be able to read, and that stay read-only even inside a writable one. One that is a
    # checkout stands for its git folder and all the worktrees of its repository too.
    protected: tuple[str, ...]
    # The folder that a confined process sees as /tmp. With none, it gets one that goes when the process does.
    temporary: str | None = None
    # For a fence, the empty folder in which a process behind it sees its session's mark.
    badge_folder: str | None = None

    @property
    def is_fence(self) -> bool:
        return self.badge_folder is not None

    def as_variables(self) -> dict[str, str]:
        return {FENCE if self.is_fence else SANDBOX: json.dumps(asdict(self))}

    @classmethod
    def named_in(cls, variables: Mapping[str, str]) -> Self | None:
        if not (text := variables.get(SANDBOX) or variables.get(FENCE)):
            return None
        fields = json.loads(text)
        return cls(**fields | {"protected": tuple(fields["protected"])})
