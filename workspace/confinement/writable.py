"""Finds the folders outside its worktree that a confined process may write to."""

import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from ...domain.errors import Code, Refusal
from ...domain.text import one_line
from ..own_git.plain_git import plain_git

WRITABLE_KEY = "agent-board.writable"

# Each package cache: the variable that moves its tool's folder, where that is otherwise in the home folder,
# which parts of it are the cache, and the tool. Those parts leave out its settings and installed programs.
_CACHES = (
    ("XDG_CACHE_HOME", ".cache", ("",), "sh"),
    ("npm_config_cache", ".npm", ("",), "sh"),
    ("PNPM_HOME", ".local/share/pnpm", ("store",), "pnpm"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", ("",), "uv"),
    ("YARN_GLOBAL_FOLDER", ".yarn/berry", ("",), "yarn"),
    ("BUN_INSTALL", ".bun", ("install/cache",), "bun"),
    ("CARGO_HOME", ".cargo", ("registry", "git"), "cargo"),
    ("GOPATH", "go", ("pkg/mod", "pkg/sumdb"), "go"),
    ("GRADLE_USER_HOME", ".gradle", ("caches", "wrapper", "daemon", "native", ".tmp"), "gradle"),
    ("MAVEN_USER_HOME", ".m2", ("repository", "wrapper"), "mvn"),
    ("NUGET_PACKAGES", ".nuget/packages", ("",), "dotnet"),
)
# From version 12 on, all of a user's pnpm commands take turns by these locks in the runtime folder.
_PNPM_LOCKS = ("store-operation", "dir", "metadata-mutation", "verify-deps-install", "cargo")
# Variables that name a cache outright.
_CACHE_VARIABLES = (
    "PIP_CACHE_DIR", "UV_CACHE_DIR", "POETRY_CACHE_DIR", "NPM_CONFIG_CACHE", "YARN_CACHE_FOLDER",
    "BUN_INSTALL_CACHE_DIR", "GOCACHE", "GOMODCACHE", "DENO_DIR",
)  # fmt: skip


def package_caches(
    variables: Mapping[str, str], only: Callable[[Path], bool] = Path.is_absolute
) -> list[Path]:
    """Returns the caches. A relative one is in the worktree already.

    Those of the tools that are installed are made if they are missing, as the tools could not do that.
    """
    home = Path(variables.get("HOME") or Path.home())
    data = variables.get("XDG_DATA_HOME") or ".local/share"
    wanted = [Path(variables[name]) for name in _CACHE_VARIABLES if variables.get(name)]
    for variable, usual, parts, tool in _CACHES:
        folder = Path(variables.get(variable) or home / usual.replace(".local/share", data))
        # A fault counts as a no.
        if only(folder) and (os.path.isdir(folder) or shutil.which(tool, path=variables.get("PATH"))):  # noqa: PTH112
            wanted += [folder / part for part in parts]
    if runtime := variables.get("XDG_RUNTIME_DIR"):
        wanted += [Path(runtime, f"pnpm-{name}-locks-{os.getuid()}") for name in _PNPM_LOCKS]
    caches = []
    for folder in filter(only, wanted):
        with suppress(OSError):
            folder.mkdir(0o700, parents=True, exist_ok=True)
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
