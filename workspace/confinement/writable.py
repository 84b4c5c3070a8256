"""Finds the folders outside its worktree that a confined process may write to."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from ...domain.errors import Code, Refusal
from ...domain.text import one_line
from ..own_git.plain_git import plain_git

WRITABLE_KEY = "agent-board.writable"

# Each package cache: the variable that moves its tool's folder, where that is otherwise in the home folder,
# and which parts of it are the cache. Those parts leave out a tool's settings and installed programs.
_CACHES = (
    ("XDG_CACHE_HOME", ".cache", ("",)),
    ("npm_config_cache", ".npm", ("",)),
    ("PNPM_HOME", ".local/share/pnpm", ("store",)),
    ("YARN_GLOBAL_FOLDER", ".yarn/berry", ("",)),
    ("BUN_INSTALL", ".bun", ("install/cache",)),
    ("CARGO_HOME", ".cargo", ("registry", "git")),
    ("GOPATH", "go", ("pkg/mod", "pkg/sumdb")),
    ("GRADLE_USER_HOME", ".gradle", ("caches", "wrapper", "daemon", "native", ".tmp")),
    ("MAVEN_USER_HOME", ".m2", ("repository", "wrapper")),
    ("NUGET_PACKAGES", ".nuget/packages", ("",)),
)
# These are made if they are missing, as their tools could not do that from inside. Of the others, only
# the parts are, and only for a tool that has been used.
_ALWAYS_MADE = ("XDG_CACHE_HOME", "npm_config_cache")
# Variables that name a cache outright.
_CACHE_VARIABLES = (
    "PIP_CACHE_DIR", "UV_CACHE_DIR", "POETRY_CACHE_DIR", "NPM_CONFIG_CACHE", "YARN_CACHE_FOLDER",
    "BUN_INSTALL_CACHE_DIR", "GOCACHE", "GOMODCACHE", "DENO_DIR",
)  # fmt: skip


def package_caches(
    variables: Mapping[str, str], only: Callable[[Path], bool] = Path.is_absolute
) -> list[Path]:
    """Returns the caches, and makes those that are missing. A relative one is in the worktree already."""
    home = Path(variables.get("HOME") or Path.home())
    wanted = [Path(variables[name]) for name in _CACHE_VARIABLES if variables.get(name)]
    for variable, usual, parts in _CACHES:
        folder = Path(variables.get(variable) or home / usual)
        if variable in _ALWAYS_MADE or os.path.isdir(folder):  # noqa: PTH112  (a fault counts as a no)
            wanted += [folder / part for part in parts]
    caches = []
    for folder in filter(only, wanted):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            caches.append(folder.resolve())
    return caches


def allowed_folders(project: str, variables: Mapping[str, str]) -> list[Path]:
    """Returns the folders that git's config names, making any that is missing. Refuses a wrong one."""
    query = ("config", "-z", "--type=path", "--get-all", WRITABLE_KEY)
    listing = plain_git(variables, "-C", project, *query, may_find_nothing=True)
    folders = []
    for folder in map(Path, filter(None, listing.split("\0"))):
        named = f"{WRITABLE_KEY} names “{one_line(str(folder))}”"
        if not folder.is_absolute():
            raise Refusal(f"{named}. Give a path that begins with / or ~/ instead.", Code.NOT_SET_UP)
        try:
            if not folder.exists():
                folder.mkdir(parents=True)
        except OSError as error:
            raise Refusal(
                f"{named}, which can't be made ({error.strerror}). Correct or unset it.", Code.NOT_SET_UP
            ) from None
        folders.append(folder.resolve())
    return folders
