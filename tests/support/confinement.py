"""What the tests of confinement share."""

import os
import shlex

import pytest
from agent_board.workspace.confinement import bubblewrap

_WHY_NOT = bubblewrap.why_not(os.environ) or ""
needs_bubblewrap = pytest.mark.skipif(bool(_WHY_NOT), reason=_WHY_NOT)


def attempts(commands):
    """Returns a script that tries each of the named commands, and prints how that went for `outcomes`."""
    return "\n".join(
        f'if said=$(sh -c {shlex.quote(command)} 2>&1); then how=did; else how=failed; fi; echo "$how {name}:" $said'
        for name, command in commands.items()
    )


def outcomes(output, how):
    """Returns what each attempt printed, by its name, of those that "did" or "failed"."""
    lines = (line.removeprefix(f"{how} ") for line in output.splitlines() if line.startswith(f"{how} "))
    return {name: said.strip() for name, _, said in (line.partition(":") for line in lines)}
