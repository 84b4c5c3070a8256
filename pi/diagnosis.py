"""Puts Pi's complaints as a cause and a remedy."""

import re
import signal

from ..domain.session.recovery import Died
from ..domain.text import one_line, printable

# Reasons for an exit at start-up that no restart will cure.
_HOPELESS = {
    r"Model .* not found|Unknown provider|Model .* is ambiguous": "See `pi --list-models`.",
    r"No models available": "Start `pi` and use /login.",
    r"not a valid \w+ session": "Repair the file's first line, or start a new session.",
    # Node puts U+FFFD for each such byte, and so can't name the folder to the system again.
    "working directory does not exist.*\ufffd": "Pi can't use a path that is not UTF-8. Rename the folder.",
    r"working directory does not exist": "Restore the directory, then resume.",
    r"Failed to load extension|conflicts with": "Fix or remove that extension, then resume.",
    r"^bwrap: ": "It is fenced or confined, and bubblewrap failed. Run `agent-board doctor`, then resume.",
    r"Unknown option|Error: --": "Check the flags in AGENT_BOARD_PI and the session's tools.",
    r"does not provide an export named|node.*: No such file": "Pi needs Node 22.19 or newer on PATH.",
}
# The statuses with which extension/recording.ts ends a Pi.
_COULD_NOT_RECORD, _OUTDATED = 74, 75


def death(status: int, stderr: str, *, started: bool) -> Died:
    """Explains Pi's exit from its status and stderr, and says whether a restart is hopeless."""
    if status == _COULD_NOT_RECORD:
        remedy = "Free some disk space, or make the file writable, then resume."
        return Died(f"Pi could not write its session file. {remedy}", unrecorded=True)
    if status == _OUTDATED:
        return Died("The conversation has gone on in another Pi.", unrecorded=True, is_outdated=True)
    lines = [line for line in printable(stderr).splitlines() if line.strip()]
    if not started and status > 0:
        for pattern, remedy in _HOPELESS.items():
            if cause := next((line for line in lines if re.search(pattern, line)), None):
                return Died(f"{one_line(cause.removeprefix('Error: '), 400).rstrip('.')}. {remedy}", True)
    how = (
        f"was ended by signal {-status} ({signal.strsignal(-status)})"
        if status < 0
        else f"exited with status {status}"
    )
    tail = one_line(" ".join(lines)[-600:], 600)
    return Died(f"Pi {how}: {tail}" if tail else f"Pi {how}.")


def no_model(pi: str = "pi") -> str:
    return (
        f"Pi has no model to use. Start `{pi}` and use /login, "
        "or try `agent-board demo`, which needs no account."
    )


def rejection(error: str) -> str:
    """Explains why Pi refused a prompt."""
    if error.startswith(("No model", "No API key found for the selected")):
        return no_model()
    if error.startswith("No API key"):
        return f"{error.splitlines()[0]} Start `pi` and use /login, then resume."
    return f"Pi refused the prompt: {one_line(error, 400)}"
