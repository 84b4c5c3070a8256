"""Has installers and compilers give a worktree files of its own, which are shared with no other checkout.

By default uv, pnpm and Bun hard-link packages from one cache, so that an edit in a worktree's dependencies
would change the user's too. Here they clone where the file system can, and otherwise copy.
"""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..files import read_text
from .counterparts import Counterparts
from .side_folder import side_folder

# pnpm 10 reads the first kind of variable, and later versions the second.
_PNPM_PREFIXES = ("npm_config_", "pnpm_config_")
_CARGO_FOLDERS = {"target-dir": "CARGO_TARGET_DIR", "build-dir": "CARGO_BUILD_BUILD_DIR"}


def redirect_installers(variables: dict[str, str], counterparts: Counterparts) -> None:
    worktree = counterparts.worktree
    folders = [worktree, *worktree.glob("*/")]

    def has(name: str) -> bool:
        return any(os.access(f"{folder}/{name}", os.F_OK) for folder in folders)

    _redirect_uv(variables, counterparts)
    if has("poetry.lock"):
        variables["POETRY_VIRTUALENVS_IN_PROJECT"] = "true"
    # npm warns of each setting that it does not know, so only pnpm's own projects get that spelling.
    prefixes = _PNPM_PREFIXES if has("pnpm-lock.yaml") else _PNPM_PREFIXES[1:]
    for name, value in _pnpm_settings(variables, worktree).items():
        variables |= {prefix + name: value for prefix in prefixes}
    options = variables.get("BUN_OPTIONS", "")
    if sys.platform == "linux" and "--backend" not in options and (has("bun.lock") or has("bun.lockb")):
        variables["BUN_OPTIONS"] = f"{options} --backend=copyfile".lstrip()
    _redirect_cargo(variables, worktree)


def _redirect_uv(variables: dict[str, str], counterparts: Counterparts) -> None:
    """Has uv make a virtualenv in the worktree, instead of changing or adding one elsewhere."""
    shared = Path(variables.get("UV_PROJECT_ENVIRONMENT", ""))
    if shared.is_absolute():
        variables["UV_PROJECT_ENVIRONMENT"] = str(counterparts.of(shared) or ".venv")
    # `uv pip` installs into the virtualenv of this Python.
    python = Path(variables.get("UV_PYTHON", ""))
    if python.is_absolute() and any(
        (each / "pyvenv.cfg").is_file() for each in (python, python.parent.parent)
    ):
        del variables["UV_PYTHON"]
    # Where it can't clone, uv falls back to hard links. On Linux a copy is a clone wherever that can be.
    variables["UV_LINK_MODE"] = "clone" if sys.platform == "darwin" else "copy"


def _pnpm_settings(variables: Mapping[str, str], worktree: Path) -> dict[str, str]:
    settings = {"package_import_method": "clone-or-copy"}
    config = Path(variables.get("XDG_CONFIG_HOME") or _home(variables) / ".config", "pnpm")
    files = [config / "rc", config / "config.yaml", _home(variables) / ".npmrc"]
    files += [worktree / ".npmrc", worktree / "pnpm-workspace.yaml"]
    is_chosen = any(name.lower().endswith("config_store_dir") for name in variables)
    if sys.platform == "linux" and not (is_chosen or _is_set_in(files, "store-?dir")):
        # Behind a fence the worktree seems to be another disk, on which pnpm would begin a store of its own.
        data = variables.get("XDG_DATA_HOME") or _home(variables) / ".local/share"
        settings["store_dir"] = str(Path(variables.get("PNPM_HOME") or Path(data, "pnpm"), "store"))
    return settings


def _redirect_cargo(variables: dict[str, str], worktree: Path) -> None:
    """Where the user has all their builds in one folder, the worktree's go beside it.

    Cargo knows a package by its path within the workspace, and so mistakes one checkout's for another's.
    """
    home = Path(variables.get("CARGO_HOME") or _home(variables) / ".cargo")
    files = [folder / name for folder in (home, worktree / ".cargo") for name in ("config.toml", "config")]
    for setting, variable in _CARGO_FOLDERS.items():
        spellings = (variable, f"CARGO_BUILD_{setting.upper().replace('-', '_')}")
        given = next(filter(None, map(variables.get, spellings)), None)
        # A relative one is inside the worktree, but for that in the user's own config.
        in_config = _is_set_in(files[:2], setting) or _is_set_in(files[2:], f"{setting} *= *['\"](/|\\.\\.)")
        if Path(given).is_absolute() if given else in_config:
            own = side_folder(worktree) / f"cargo-{setting}"
            own.mkdir(parents=True, exist_ok=True)
            variables[variable] = str(own)


def _is_set_in(files: Iterable[Path], setting: str) -> bool:
    pattern = re.compile(rf"^[^#;\n]*\b{setting}", re.IGNORECASE | re.MULTILINE)
    return any(pattern.search(read_text(file)) for file in files)


def _home(variables: Mapping[str, str]) -> Path:
    return Path(variables.get("HOME") or Path.home())
