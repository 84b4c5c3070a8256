"""Gives a worktree's processes the user's variables, with paths into the checkout turned to the worktree."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from attrs import frozen

from ...domain.worktree import SIDE_SUFFIX
from ..runner import Git
from .counterparts import Counterparts
from .installers import redirect_installers
from .pythons import Pythons
from .search_paths import module_folders, program_folders
from .side_folder import side_folder
from .stand_ins import Installation

# Lists of folders that code is loaded from, beside PATH and NODE_PATH.
_CODE_PATHS = (
    "PYTHONPATH", "MYPYPATH", "RUBYLIB", "PERL5LIB", "CLASSPATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH",
)  # fmt: skip
# Variables that begin so say where the user, their shell and their tools' own files are, not their project.
_NOT_THE_PROJECTS = ("AGENT_BOARD_", "PI_", "GIT_", "XDG_", "DIRENV_", "PWD", "OLDPWD", "_")


@frozen
class Redirection:
    variables: dict[str, str]
    # The paths by which a checkout's code can still be reached.
    left_behind: tuple[str, ...] = ()


def redirect(git: Git, variables: Mapping[str, str], checkouts: Iterable[str], siblings: Path) -> Redirection:
    """Returns the variables for the worktree that `git` is at. It raises OSError if it can't write.

    `siblings` is a pattern for the repository's other worktrees, whose sessions may have started this one.
    """
    counterparts, trees = Counterparts(git, git.folder, checkouts, siblings), siblings.parent
    redirected = dict(variables)
    # Where the home folder is under git, almost any variable leads into the checkout.
    if counterparts.of(Path(variables.get("HOME", ""))) is None:
        redirected |= _project_variables(variables, counterparts)
    for name in _CODE_PATHS:
        _set(redirected, name, map(counterparts.follow, _entries(variables, name)))
    node_path = [each for each in _entries(variables, "NODE_PATH") if not _is_another_worktrees(each, trees)]
    _set(redirected, "NODE_PATH", (new for old in node_path for new in module_folders(old, counterparts)))
    _redirect_programs(redirected, counterparts, trees)
    redirect_installers(redirected, counterparts)
    return Redirection(redirected, tuple(dict.fromkeys(map(str, counterparts.left_behind))))


def for_set_up(variables: Mapping[str, str], worktree: str) -> dict[str, str]:
    """Returns redirected variables in which no stand-in is active, so that installers make a real virtualenv.

    The stand-in stays on PATH. It stays active too over a conda environment, which would be next in line.
    """
    is_stand_in = Path(variables.get("VIRTUAL_ENV", "")).is_relative_to(side_folder(worktree))
    has_conda = variables.get("CONDA_DEFAULT_ENV", "base") != "base"
    unwanted = "VIRTUAL_ENV" if is_stand_in and not has_conda else None
    return {name: value for name, value in variables.items() if name != unwanted}


def _project_variables(variables: Mapping[str, str], counterparts: Counterparts) -> dict[str, str]:
    """Returns the likes of PROJECT_ROOT and BUNDLE_GEMFILE: those that name a path which git tracks."""
    lists = ("PATH", "NODE_PATH", *_CODE_PATHS)
    return {
        name: str(counterparts.of(Path(value)))
        for name, value in variables.items()
        if value.startswith("/") and name not in lists and not name.startswith(_NOT_THE_PROJECTS)
        if counterparts.is_tracked(Path(value))
    }


def _redirect_programs(variables: dict[str, str], counterparts: Counterparts, trees: Path) -> None:
    """Sets PATH, and with it VIRTUAL_ENV and PYTHONPATH."""
    pythons, path = Pythons(counterparts), _entries(variables, "PATH")
    on_path = [Installation.at(folder.parent) for folder in path if folder.name == "bin"]
    named = Installation.at(Path(variables["VIRTUAL_ENV"])) if variables.get("VIRTUAL_ENV") else None
    active = named or next(filter(None, on_path), None)
    if named and _is_another_worktrees(Path(variables["VIRTUAL_ENV"]), trees):
        variables["VIRTUAL_ENV"] = str(named.prefix)
    active = active if active and pythons.needs_stand_in(active) else None
    own = pythons.place_of_own(active)

    folders = []
    for folder in path:
        if not _is_another_worktrees(folder, trees):
            folders += program_folders(folder, counterparts, pythons)
        elif original := Installation.at(folder.parent):
            folders += program_folders(original.prefix / "bin", counterparts, pythons)
    if active:
        stand_in = pythons.stand_in(active)
        # pyenv activates a virtualenv without putting it on PATH.
        position = folders.index(stand_in / "bin") if stand_in / "bin" in folders else 0
        # The worktree's own comes first even before it exists, for a session that goes on to make it.
        folders[position:position] = [prefix / "bin" for prefix in (own, stand_in) if prefix]
        variables["VIRTUAL_ENV"] = str(own if own and Installation.at(own) else stand_in)
        variables["AGENT_BOARD_VIRTUAL_ENV"] = str(active.prefix)
    _set(variables, "PATH", folders)
    imports = pythons.import_folders(variables, path)
    _set(variables, "PYTHONPATH", [*_entries(variables, "PYTHONPATH"), *imports])


def _is_another_worktrees(folder: Path, trees: Path) -> bool:
    """True for what was made for the session that started this one, and goes when its worktree does."""
    return any(each.parent == trees and each.name.endswith(SIDE_SUFFIX) for each in folder.parents)


def _entries(variables: Mapping[str, str], name: str) -> list[Path]:
    return list(map(Path, variables[name].split(os.pathsep))) if variables.get(name) else []


def _set(variables: dict[str, str], name: str, folders: Iterable[Path]) -> None:
    """Sets a list of folders. One that has not changed keeps its very spelling."""
    wanted = list(folders)
    if wanted != _entries(variables, name):
        variables[name] = os.pathsep.join(dict.fromkeys(map(str, wanted)))
