"""What a confined Pi must be able to write: its session, its logins, its locks and its compiled code.

Pi makes a lock folder beside each file that it reads, so its agent folder has to take new entries. The
session is therefore given a *stand-in*: an empty folder in memory, with each real entry mounted in it
read-only. Whatever else is written there, such as a new AGENTS.md, is seen by no other Pi.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ..domain.confinement.mounts import UNLISTED, Access, Mount
from ..domain.environment import Environment
from .folders import agent_folder
from .messages import mapping, parse
from .probe import last_known_version

# Pi rewrites these in place, under a lock that every Pi of the user's must share: tokens that it has
# refreshed, and the providers' lists of models.
_SHARED_FILES = ("auth.json", "mcp-auth.json", "models-store.json")
# From this version on, Pi follows a link to such a file before it makes the lock.
_LOCKS_THROUGH_LINKS = (1, 5, 1)
# Node and Pi keep compiled code in these folders of the temporary one. Without them a start is twice as long.
_CODE_CACHES = ("jiti", "node-compile-cache")


def pi_mounts(environment: Environment, session_file: str | None, worktree: str | None) -> list[Mount]:
    """Returns the mounts for a Pi that starts in `environment.cwd`, and makes the folders that they need."""
    mounts = []
    if session_file:
        sessions = Path(session_file).parent
        sessions.mkdir(parents=True, exist_ok=True)
        mounts.append(Mount(Access.WRITE, str(sessions)))
    mounts += _agent_folder_mounts(environment)
    project_folder = Path(environment.cwd, ".pi").resolve()
    if project_folder.is_dir() and not (worktree and project_folder.is_relative_to(worktree)):
        mounts += _stand_in(project_folder)
    for name in _CODE_CACHES:
        cache = Path(environment.variables.get("TMPDIR") or "/tmp", name)
        with suppress(OSError):
            cache.mkdir(exist_ok=True)
            mounts.append(Mount(Access.WRITE, f"/tmp/{name}", str(cache.resolve())))
    return mounts


def _agent_folder_mounts(environment: Environment) -> list[Mount]:
    folder = agent_folder(environment).resolve()
    with suppress(FileExistsError):
        # As Pi would. Made inside, it would be lost with the stand-in.
        descriptor = os.open(folder / "auth.json", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        os.write(descriptor, b"{}")
        os.close(descriptor)
    shared = {name: (folder / name).resolve() for name in _SHARED_FILES if (folder / name).exists()}
    if _refreshes_logins(folder) and last_known_version(environment) < _LOCKS_THROUGH_LINKS:
        # Its lock would be in the stand-in, and two Pis that refresh one login at once log the user out.
        files = [Mount(Access.WRITE, str(file)) for file in shared.values()]
        return [*_open_to_locks(folder, folder, shared.values()), *files]
    mounts = _stand_in(folder, except_for=shared)
    for number, home in enumerate(sorted({file.parent for file in shared.values()})):
        place = Path(UNLISTED, f"logins-{number}")
        mounts += _open_to_locks(home, place, shared.values())
        links = {name: place / file.name for name, file in shared.items() if file.parent == home}
        mounts += [Mount(Access.LINK, str(folder / name), str(target)) for name, target in links.items()]
    return mounts


def _refreshes_logins(folder: Path) -> bool:
    """Says whether any login is by OAuth. An API key is never rewritten."""
    with suppress(OSError):
        logins = parse((folder / "auth.json").read_bytes().removeprefix(b"\xef\xbb\xbf")).values()
        has_oauth = any(mapping(login).get("type") == "oauth" for login in logins)
        return has_oauth or (folder / "mcp-auth.json").exists()
    return False


def _stand_in(folder: Path, except_for: Collection[str] = ()) -> list[Mount]:
    mounts = [Mount(Access.EMPTY, str(folder))]
    for entry in _entries(folder):
        if entry.name in except_for:
            continue
        is_link = entry.is_symlink()
        mounts.append(
            Mount(Access.LINK, str(entry), str(entry.readlink()))
            if is_link
            else Mount(Access.READ, str(entry))
        )
    return mounts


def _open_to_locks(folder: Path, place: Path, writable: Collection[Path]) -> list[Mount]:
    """Puts the real folder at `place`. It takes new entries, but only the `writable` old ones change."""
    mounts = [Mount(Access.WRITE, str(place), str(folder))]
    for entry in _entries(folder):
        if not entry.is_symlink():
            access = Access.WRITE if entry in writable else Access.READ
            mounts.append(Mount(access, str(place / entry.name), str(entry)))
    return mounts


def _entries(folder: Path) -> list[Path]:
    """Lists a folder without other Pis' locks. Mounted, a lock would never seem to be released."""
    return [entry for entry in sorted(folder.iterdir()) if entry.suffix != ".lock"]
