"""Says what takes the place of one folder on PATH or NODE_PATH, in a worktree."""

import os
from functools import cache
from pathlib import Path

from .counterparts import Counterparts
from .pythons import Pythons
from .side_folder import folder_of_links
from .stand_ins import Installation

# These are large, and nobody links a project's programs into them.
_SYSTEM_FOLDERS = {Path(each) for each in ("/bin", "/sbin", "/usr/bin", "/usr/sbin")}


def program_folders(folder: Path, counterparts: Counterparts, pythons: Pythons) -> list[Path]:
    """Returns the folders to search for programs in place of one."""
    if not folder.is_absolute() or folder in _SYSTEM_FOLDERS:
        return [folder]
    python = Installation.at(folder.parent) if folder.name == "bin" else None
    if python and pythons.needs_stand_in(python):
        return [pythons.stand_in(python) / "bin", *([] if python.is_virtualenv else [python.prefix / "bin"])]
    counterpart = counterparts.of(folder)
    if counterpart is None:
        return [*_relinked_programs(folder, counterparts, pythons), folder]
    missing = set(_names_in(folder)) - set(_names_in(counterpart))
    # What git does not track may be tools, which the session keeps. What it has deleted must stay gone.
    if not (missing and missing - counterparts.tracked_in(folder)):
        return [counterpart]
    counterparts.leave_behind(folder)
    return [counterpart, *_relinked_programs(folder, counterparts, pythons), folder]


def module_folders(folder: Path, counterparts: Counterparts) -> list[Path]:
    """Returns the folders to search for Node's modules in place of one."""
    followed = counterparts.follow(folder)
    if followed != folder or not folder.is_absolute():
        return [followed]
    # A workspace's own packages, and those given to `npm link`, are links among the dependencies.
    names = _names_in(folder)
    names += [f"{scope}/{name}" for scope in names if scope[0] == "@" for name in _names_in(folder / scope)]
    targets = {name: (folder / name).resolve() for name in names if (folder / name).is_symlink()}
    followed_targets = {name: _followed_link(target, counterparts) for name, target in targets.items()}
    links = {name: target for name, target in followed_targets.items() if target}
    return [*folder_of_links(counterparts.worktree, folder, links), folder]


def _relinked_programs(folder: Path, counterparts: Counterparts, pythons: Pythons) -> list[Path]:
    """Returns a folder that overrides the links by which npm, pipx or uv expose a checkout's programs."""
    links = {}
    installation_at = cache(Installation.at)
    for name, target in _links_in(folder).items():
        python = installation_at(target.parent.parent) if target.parent.name == "bin" else None
        if python and python.is_virtualenv:
            if python.leads_to_checkout(counterparts):
                links[name] = pythons.stand_in(python) / "bin" / target.name
        elif followed := _followed_link(target, counterparts):
            links[name] = followed
    return folder_of_links(counterparts.worktree, folder, links)


def _links_in(folder: Path) -> dict[str, Path]:
    """Returns where each link in a folder of programs leads, by its name."""
    try:
        with os.scandir(folder) as entries:
            links = [Path(entry.path) for entry in entries if entry.is_symlink()]
        # Homebrew's thousands of links are relative, and not worth following.
        worthwhile = (link for link in links if link.readlink().parts[:2] != ("..", "Cellar"))
        return {link.name: Path(os.path.realpath(link)) for link in worthwhile}
    except OSError:
        return {}


def _followed_link(target: Path, counterparts: Counterparts) -> Path | None:
    """Returns where a link should lead instead, if it leads to a checkout's own code."""
    followed = target if "node_modules" in target.parts else counterparts.follow(target)
    return None if followed == target else followed


def _names_in(folder: Path) -> list[str]:
    try:
        return [each.name for each in folder.iterdir()]
    except OSError:
        return []
