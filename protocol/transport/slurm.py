"""Submits, finds and enters the batch job that is a store's supervisor, with the user's own Slurm commands.

The store of such a machine has a file with its `Terms`. Everything here runs on the cluster, and blocks.
"""

import json
import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...domain.errors import Code, Refusal
from ...domain.text import one_line
from .address import Address
from .routes import THIS_COMMAND

# Slurm's other variables describe the job that a process is in, and would be taken for options.
_ABOUT_CLUSTER = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
# Seconds for a command. Each gives up by itself on a controller that does not answer.
_PATIENCE = 120
# The shell outlasts a SIGTERM until the supervisor has wound down, as Slurm kills the rest when it exits.
_SCRIPT = """#!/bin/sh
trap exit TERM
for try in 1 2 3 4 5 6 7 8 9 10; do
  AGENT_BOARD_ROOT={root} {supervisor} && exit
  sleep 1
done
exit 1
"""


@dataclass(frozen=True)
class Terms:
    """What the hub last said of the machine."""

    options: str
    idle_seconds: float


def terms_file(root: Path) -> Path:
    return root / "slurm.json"


def terms_of(root: Path) -> Terms | None:
    """Returns None for any store but one on Slurm."""
    try:
        return Terms(**json.loads(terms_file(root).read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return None


@dataclass(frozen=True)
class Job:
    id: str
    state: str
    node: str
    # Its time limit and what is left of that, in seconds. Without a limit they are infinite.
    limit: float
    left: float
    # Why it is pending, in Slurm's words.
    reason: str

    @property
    def is_pending(self) -> bool:
        return self.state == "PENDING"


def seconds_in(duration: str) -> float:
    """Reads squeue's `days-hours:minutes:seconds`, whose first parts may be missing."""
    days, _, clock = duration.rpartition("-")
    if not clock[:1].isdigit():
        # INVALID is what is left of a limit that has passed.
        return 0 if clock == "INVALID" else float("inf")
    return int(days or 0) * 86400 + sum(
        int(part) * unit for part, unit in zip(reversed(clock.split(":")), (1, 60, 3600), strict=False)
    )


class Slurm:
    def __init__(self, address: Address, variables: Mapping[str, str]) -> None:
        """A job that this submits has these `variables`."""
        self._root = address.root
        self._name = f"agent-board-{address.digest}"
        # What the last job printed.
        self.output_file = address.root / "slurm.log"
        self.variables = {
            name: value
            for name, value in variables.items()
            if name in _ABOUT_CLUSTER or not name.startswith(("SLURM_", "SQUEUE_", "SCANCEL_"))
        }

    def jobs(self) -> list[Job]:
        """Returns the store's jobs that have not ended."""
        listed = self._run(
            "squeue", "--all", "--noheader", "--me", f"--name={self._name}", "--format=%i|%T|%B|%l|%L|%r"
        )
        lines = (line.split("|", 5) for line in listed.splitlines() if line.count("|") >= 5)
        return [
            Job(number, state, node, seconds_in(limit), seconds_in(left), reason)
            for number, state, node, limit, left, reason in lines
        ]

    def submit(self, *, as_trial: bool = False) -> None:
        """Queues a job, which starts once any earlier one has ended. A trial only raises Slurm's refusal."""
        terms = terms_of(self._root)
        assert terms
        script = _SCRIPT.format(
            root=shlex.quote(str(self._root)), supervisor=shlex.join([*THIS_COMMAND, "--no-ui"])
        )
        # A later option overrules an earlier one.
        options = ["--requeue", "--nodes=1", *shlex.split(terms.options), *["--test-only"] * as_trial]
        options += [
            f"--job-name={self._name}",
            "--dependency=singleton",
            "--export=ALL",
            f"--chdir={self._root}",
        ]
        options += [f"--output={str(self.output_file).replace('%', '%%')}", "--open-mode=truncate"]
        self._run("sbatch", *options, stdin=script)

    def requeue(self, job: str) -> None:
        self._run("scontrol", "requeue", job)

    def cancel_pending(self) -> None:
        self._run("scancel", "--state=PENDING", f"--user={os.getuid()}", f"--name={self._name}")

    def within(self, job: Job, command: Sequence[str]) -> list[str]:
        """Returns a command that runs another beside the job's supervisor, with its input and output."""
        place = (f"--jobid={job.id}", "--overlap", "--nodes=1", "--ntasks=1", f"--nodelist={job.node}")
        plain = ("--unbuffered", "--quiet", "--mpi=none", "--export=ALL", f"--chdir={self._root}")
        return ["srun", *place, *plain, *command]

    def _run(self, *command: str, stdin: str = "") -> str:
        try:
            done = subprocess.run(
                command, input=stdin, env=self.variables, cwd=self._root, capture_output=True, text=True,
                errors="replace", timeout=_PATIENCE, check=False,
            )  # fmt: skip
        except OSError as error:
            raise Refusal(
                f"{command[0]} can't be run on {os.uname().nodename}: {error.strerror}. "
                "Reach a login node with --ssh, or put Slurm on the PATH of a login.",
                Code.NOT_SET_UP,
            ) from None
        except subprocess.TimeoutExpired:
            raise Refusal(f"{command[0]} does not answer.", Code.TIMED_OUT) from None
        if done.returncode:
            raise Refusal(f"{one_line(done.stderr, 400).rstrip('.') or command[0] + ' failed'}.")
        return done.stdout
