"""The command lines with which a machine is reached through the user's own ssh."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path

from ...domain.ids import derived_id

# A session of ours needs none of what a host's entry may set up for a person's.
_PLAIN = ("-T", "-oRemoteCommand=none", "-oClearAllForwardings=yes", "-oServerAliveInterval=5")


def _control_socket(runtime: Path, host: str) -> Path:
    return runtime / f"ssh-{derived_id(host)}"


def _control_option(runtime: Path, host: str) -> str:
    path = str(_control_socket(runtime, host)).replace("%", "%%")
    return f"-oControlPath={json.dumps(path, ensure_ascii=False)}"


def to_log_in(runtime: Path, host: str) -> list[str]:
    """Returns a command that may ask for a password, and leaves a connection behind for `to_run` to use."""
    shared = (_control_option(runtime, host), "-oControlMaster=auto", "-oControlPersist=15m")
    return ["ssh", *_PLAIN, *shared, "--", host, "true"]


def to_run(runtime: Path, host: str, command: Sequence[str]) -> list[str]:
    """Returns a command that runs another there, and asks nothing."""
    has_login = _control_socket(runtime, host).exists()
    shared = (_control_option(runtime, host), "-oControlMaster=no") if has_login else ()
    return ["ssh", *_PLAIN, "-oBatchMode=yes", *shared, "--", host, shlex.join(command)]
