"""Other machines: how the user names them, and where a repository is found on one.

The supervisor of the user's own store is the *hub*. Each machine has a supervisor too, and a *replica* of
each checkout that the hub has sent it sessions from. To those sessions the replica is the user's checkout.
A *cluster* is a machine whose supervisor is a Slurm job or a Kubernetes pod, which is given back when idle.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from .errors import Code, Refusal
from .text import one_line

HERE, ANY = "here", "any"
MOST_MACHINES = 64
# The folder, among a machine's worktrees, that has its replicas.
REPLICAS = "agent-board-replicas"
# Within a replica, the folder with what the hub has given it besides commits.
GIVEN = ".git/agent-board"


# Not a class of attrs, whose import would slow every verb.
@dataclass(frozen=True)
class MachineSettings:
    """A table [machines.NAME] in config.toml."""

    name: str
    ssh: str | None = None
    # A command that gives a shell there.
    command: str | None = None
    # The variables and the ignored files that may cross. The files are paths or globs from a checkout's root.
    env: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    # How many sessions run there at once, unless its own config.toml says.
    max_running: int | None = None
    # The options of sbatch, and the shared folder in which the store is made.
    slurm: str | None = None
    folder: str = "~/agent-board-on-slurm"
    # The context of kubectl, and what the pod is made of.
    kubernetes: str | None = None
    namespace: str | None = None
    image: str | None = None
    secret: str | None = None
    cpu: str = "500m"
    memory: str = "2Gi"
    storage: str = "20Gi"
    # How long a cluster is kept with nothing to do.
    idle_seconds: float | None = None

    @property
    def through(self) -> str:
        """How it is reached, in a few words."""
        ways = {"ssh": self.ssh, "": self.command, "slurm": self.slurm, "kubernetes": self.kubernetes}
        return ", ".join(f"{kind} {way}".strip() for kind, way in ways.items() if way is not None)

    @property
    def kept_idle_for(self) -> float:
        # A pod must be there even for a diff, which Slurm's login node can show.
        return self.idle_seconds or (300 if self.kubernetes else 60)

    def variables_from(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Returns those that cross. The user's choice of summary model holds wherever a session runs."""
        names = (*self.env, "AGENT_BOARD_SUMMARY_MODEL")
        return {name: variables[name] for name in names if name in variables}


@dataclass(frozen=True)
class Origin:
    """The user's checkout that a replica stands for, and the main checkout of its repository."""

    source: str
    project: str


def require_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}", name) or name.lower() in (HERE, ANY):
        raise Refusal(
            f"“{one_line(name, 40)}” can't be a machine's name. Use up to 32 letters, digits, - and _, "
            "and neither “here” nor “any”.",
            Code.INVALID,
        )


def replica_around(path: str) -> str | None:
    """Returns the replica that a path is in, if it is in one."""
    above, found, below = path.partition(f"/{REPLICAS}/")
    return above + found + below.partition("/")[0] if found else None


def is_listed(path: str, patterns: Iterable[str]) -> bool:
    """True if one of the paths or globs names this relative path, or a folder above it."""
    parts, globs = path.split("/"), (pattern.strip("/").split("/") for pattern in patterns)
    return any(len(glob) <= len(parts) and all(map(fnmatchcase, parts, glob)) for glob in globs)
