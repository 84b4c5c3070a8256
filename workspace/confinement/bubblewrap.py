"""Puts a command under bubblewrap, and finds out whether that works on this machine. Every call blocks."""

import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from ...domain.confinement.enclosure import Enclosure
from ...domain.confinement.mounts import Access, Mount, options, private_tmp
from ...domain.environment import MARK
from ...domain.errors import Code, Refusal
from ...domain.text import one_line
from ...domain.worktree import SIDE_SUFFIX
from .own_git import OwnGit
from .writable import allowed_folders, package_caches

_PROGRAM = "bwrap"
_PROBE_SECONDS = 15
# The `agent-board` command must run inside, wherever it is installed.
_INSTALLATION = (sys.prefix, __file__)


def confined(
    command: Sequence[str],
    cwd: str,
    variables: Mapping[str, str],
    enclosure: Enclosure,
    more: Sequence[Mount] = (),
) -> list[str]:
    """Returns the words that run `command` in the enclosure, with `more` mounts. Refuses if it can't be."""
    program = _find_program(variables)
    writable = [*package_caches(variables), *allowed_folders(enclosure.project, variables)]
    mounts = [
        *(Mount(Access.READ, str(Path(folder).resolve())) for folder in enclosure.protected),
        *(Mount(Access.WRITE, str(folder)) for folder in writable),
        *(_worktree_mounts(Path(enclosure.worktree).resolve()) if enclosure.worktree else ()),
        *more,
    ]
    if enclosure.temporary:
        Path(enclosure.temporary).parent.mkdir(0o700, exist_ok=True)
        Path(enclosure.temporary).mkdir(0o700, exist_ok=True)
    used = [cwd, command[0], *_INSTALLATION, *(mount.path for mount in mounts if not mount.source)]
    used += [mount.source for mount in mounts if mount.source and mount.access is Access.LINK]
    mounts += private_tmp(enclosure.temporary, used, variables.values())
    words = options(mounts, variables.get(MARK) or "unknown")
    return [program, *words, "--setenv", "TMPDIR", "/tmp", "--chdir", cwd, "--", *command]


def _worktree_mounts(worktree: Path) -> list[Mount]:
    """Returns the mounts that make a worktree writable. Without a git folder of its own, git only reads."""
    mounts = [Mount(Access.WRITE, str(worktree)), Mount(Access.READ, str(worktree / ".git"))]
    mounts.append(Mount(Access.WRITE, f"{worktree}{SIDE_SUFFIX}"))
    own = OwnGit.around(worktree)
    return mounts + own.mounts() if own else mounts


def probe(variables: Mapping[str, str]) -> str:
    """Confines a command that does nothing, and returns bubblewrap's path. Refuses with the remedy."""
    program = _find_program(variables)
    _try_out(program, Path(program).stat().st_mtime_ns)
    return program


@cache
def _try_out(program: str, _modified: int) -> None:
    """Refuses unless bubblewrap works. A success is remembered until the program changes."""
    try:
        done = subprocess.run(
            [program, *options([Mount(Access.EMPTY, "/tmp")], "probe"), "--", "/bin/sh", "-c", ":"],
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_PROBE_SECONDS,
            check=False,
        )
        complaint = (done.stderr or f"status {done.returncode}") if done.returncode else None
    except (OSError, subprocess.TimeoutExpired) as error:
        complaint = str(error)
    if complaint is None:
        return
    remedy = (
        "Install version 0.5 or newer"
        if "Unknown option" in complaint
        else "Allow it user namespaces (Ubuntu 24.04 and later need an AppArmor profile for bwrap)"
    )
    raise Refusal(
        f"bubblewrap can't confine anything here ({one_line(complaint, 300).rstrip('.')}). {remedy}.",
        Code.NOT_SET_UP,
    )


def _find_program(variables: Mapping[str, str]) -> str:
    if sys.platform != "linux":
        raise Refusal("Confinement needs bubblewrap, which exists only for Linux.", Code.NOT_SET_UP)
    if program := shutil.which(_PROGRAM, path=variables.get("PATH")):
        return program
    raise Refusal(
        "Confinement needs bubblewrap, and `bwrap` is not on PATH. Install your system's bubblewrap package.",
        Code.NOT_SET_UP,
    )


def inside(pid: int) -> list[psutil.Process]:
    """Returns the command that this process confines, or nothing if the process is not bubblewrap.

    Bubblewrap passes no signal on. It dies of one and leaves the command running, so signal these instead.
    """
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.name() == _PROGRAM:
            return process.children()
    return []


def terminate_inside(pid: int) -> bool:
    """Sends SIGTERM to all that this process confines, and says whether there was anything."""
    commands = inside(pid)
    for command in commands:
        with suppress(psutil.Error):
            for process in (command, *command.children(recursive=True)):
                with suppress(psutil.Error):
                    process.terminate()
    return bool(commands)


def exit_status(status: int) -> int:
    """Returns bubblewrap's status as Python would give the command's: negative after a signal."""
    # Git exits with 128 and 129 of its own accord.
    return 128 - status if 129 < status <= 128 + 64 else status
