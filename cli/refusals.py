"""Prints the refusal of one of several sessions, after which a verb goes on with the rest."""

import sys

from ..domain.errors import Refusal
from ..domain.text import one_line
from .printing import say


def say_refusal(label: str, refusal: Refusal) -> None:
    """Prints it with the end of a failed check's output. For a script, that is one line like any refusal."""
    text, output = f"agent-board: {label}{one_line(str(refusal), 2000)}", refusal.details.get("output")
    if output and sys.stderr.isatty():
        text += "".join(f"\n  {line}" for line in output.splitlines())
    elif output:
        text += f" Its output ends: {one_line(output, len(output))}"
    say(text, err=True)
