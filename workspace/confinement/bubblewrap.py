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
from ...domain.confinement.mounts import Access, Mount, confining_options, fencing_options, private_tmp
from ...domain.environment import MARK
from ...domain.errors import Code, Refusal
from ...domain.text import one_line
from ...domain.worktree import GIT_SUFFIX, SIDE_SUFFIX
from ..files import names_in
from ..git_folders import linked_worktrees, shared_git_folder
from ..own_git.folder import OwnGit
from .gnupg import start_agents
from .ssh_settings import ssh_mounts
from .writable import allowed_folders, package_caches

_PROGRAM = "bwrap"
_PROBE_SECONDS = 15
# The `agent-board` command must run inside, wherever it is installed.
_INSTALLATION = (sys.prefix, __file__)


def enclosed(
    command: Sequence[str],
    cwd: str,
    variables: Mapping[str, str],
    enclosure: Enclosure,
    more: Sequence[Mount] = (),
) -> list[str]:
    """Returns the words that run `command` in the enclosure, with `more` mounts. Refuses if it can't be."""
    program, mark = _find_program(variables), variables.get(MARK) or "unknown"
    mounts = [
        *(Mount(Access.READ, str(folder)) for folder in _read_only(enclosure)),
        *(_worktree_mounts(Path(enclosure.worktree).resolve()) if enclosure.worktree else ()),
        *ssh_mounts(variables),
        *more,
    ]
    if enclosure.badge_folder:
        Path(enclosure.badge_folder).mkdir(0o700, exist_ok=True)
        mounts += _everyday_mounts(mounts, variables)
        options = fencing_options(mounts, enclosure.badge_folder, mark)
    else:
        options = _confining(command, cwd, variables, enclosure, mounts, mark)
    return [program, *options, "--chdir", cwd, "--", *command]


def _read_only(enclosure: Enclosure) -> set[Path]:
    """Returns the protected folders, with the git folder and the worktrees of each that is a checkout."""
    named = {Path(folder).resolve() for folder in enclosure.protected}
    checkouts = {folder for folder in named if (folder / ".git").exists()}
    repositories = set(map(_repository_of, checkouts))
    # There may be hundreds of the board's own, which are covered already. A record has its worktree's name.
    covered = {
        name.removesuffix(GIT_SUFFIX)
        for each in named - checkouts
        for name in names_in(each)
        if name.endswith(GIT_SUFFIX)
    }
    others = {path.resolve() for each in repositories for path in linked_worktrees(each, covered)}
    return named | repositories | others


def further_worktrees(enclosure: Enclosure | None) -> set[Path]:
    """Returns the user's other worktrees. A process that is enclosed now is kept out of no later one."""
    if enclosure is None:
        return set()
    named = [Path(folder).resolve() for folder in enclosure.protected]
    return {each for each in _read_only(enclosure) if not any(map(each.is_relative_to, named))}


def _repository_of(checkout: Path) -> Path:
    own = OwnGit.beside(checkout)
    return Path(own.ties().repository) if own.exists else shared_git_folder(checkout).resolve()


def _worktree_mounts(worktree: Path) -> list[Mount]:
    """Returns the mounts that make a worktree writable, with its git folder and its side folder."""
    side = Path(f"{worktree}{SIDE_SUFFIX}")
    writable = (worktree, OwnGit.beside(worktree).folder, side)
    return [*(Mount(Access.WRITE, str(each)) for each in writable), Mount(Access.READ, f"{worktree}/.git")]


def _everyday_mounts(mounts: Sequence[Mount], variables: Mapping[str, str]) -> list[Mount]:
    """Keeps caches and temporary files writable where a fence covers them, as when home is a checkout."""
    covered = tuple(f"{mount.path}/" for mount in mounts if mount.access is Access.READ)

    def is_covered(folder: Path) -> bool:
        return str(folder).startswith(covered)

    folders = [Path(variables[name]) for name in ("TMPDIR", "XDG_RUNTIME_DIR") if variables.get(name)]
    folders += package_caches(variables, only=is_covered)
    return [Mount(Access.WRITE, str(each.resolve())) for each in filter(is_covered, folders)]


def _confining(
    command: Sequence[str],
    cwd: str,
    variables: Mapping[str, str],
    enclosure: Enclosure,
    mounts: list[Mount],
    mark: str,
) -> list[str]:
    writable = [*package_caches(variables), *allowed_folders(enclosure.project, variables)]
    mounts = [*mounts, *(Mount(Access.WRITE, str(folder)) for folder in writable)]
    if enclosure.temporary:
        Path(enclosure.temporary).parent.mkdir(0o700, exist_ok=True)
        Path(enclosure.temporary).mkdir(0o700, exist_ok=True)
    used = [cwd, command[0], *_INSTALLATION, *(mount.path for mount in mounts if not mount.source)]
    used += [mount.source for mount in mounts if mount.source and mount.access is Access.LINK]
    mounts += private_tmp(enclosure.temporary, used, variables.values())
    start_agents(variables)
    # uvx takes a lock among the user's installed tools, which stay read-only.
    moved = ("--setenv", "TMPDIR", "/tmp", "--setenv", "UV_TOOL_DIR", "/tmp/uv-tools")
    return [*confining_options(mounts, mark), *moved]


def why_not(variables: Mapping[str, str]) -> str | None:
    """Encloses a command that does nothing. Returns sentences with the remedy if that fails."""
    try:
        program = _find_program(variables)
        _try_out(program, Path(program).stat().st_mtime_ns)
    except Refusal as refusal:
        return str(refusal)
    return None


@cache
def _try_out(program: str, _modified: int) -> None:
    """Refuses unless bubblewrap works. A success is remembered until the program changes."""
    try:
        done = subprocess.run(
            [program, *confining_options([Mount(Access.EMPTY, "/tmp")], "probe"), "--", "/bin/sh", "-c", ":"],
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
        f"bubblewrap does not work here ({one_line(complaint, 300).rstrip('.')}). {remedy}.",
        Code.NOT_SET_UP,
    )


def _find_program(variables: Mapping[str, str]) -> str:
    if sys.platform != "linux":
        raise Refusal("It needs bubblewrap, which exists only for Linux.", Code.NOT_SET_UP)
    if program := shutil.which(_PROGRAM, path=variables.get("PATH")):
        return program
    raise Refusal(
        "It needs bubblewrap, and `bwrap` is not on PATH. Install your system's bubblewrap package.",
        Code.NOT_SET_UP,
    )


def inside(pid: int) -> list[psutil.Process]:
    """Returns the command that this process confines, or nothing if the process is not bubblewrap.

    Bubblewrap passes no signal on. It dies of one and leaves the command running, so signal these instead.
    """
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.name() == _PROGRAM:
            return list(map(psutil.Process, children_of(pid)))
    return []


def children_of(pid: int) -> list[int]:
    """Returns the children of a process's first thread. Linux lists them; psutil reads every process."""
    with suppress(OSError):
        return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))
    with suppress(psutil.Error):
        return [child.pid for child in psutil.Process(pid).children()]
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
