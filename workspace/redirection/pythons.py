"""Decides which Python a worktree's processes get: its own virtualenv, a stand-in, or the user's as it is."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from .counterparts import Counterparts
from .editables import read_editables
from .stand_ins import Installation, make_stand_in

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
# Where packages are installed without a virtualenv, from the home folder.
_USER_SITES = (".local/lib/python3*/site-packages", "Library/Python/3*/lib/python/site-packages")
# The same from the parent of a folder on PATH: Debian's and Homebrew's, and those behind pyenv's shims.
_SHARED_SITES = ("lib/python3*/*-packages", "versions/*/lib/python3*/site-packages")


class Pythons:
    def __init__(self, counterparts: Counterparts) -> None:
        self._counterparts = counterparts
        self._stand_ins: dict[Path, Path] = {}

    @cached_property
    def is_python_project(self) -> bool:
        root = self._counterparts.worktree
        return any(any(root.glob(f"{depth}{name}")) for depth in ("", "*/") for name in _PROJECT_FILES)

    def needs_stand_in(self, python: Installation) -> bool:
        """True if it would run the checkout's code, or an install in the worktree would end up in it."""
        counterparts = self._counterparts
        if python.prefix.is_relative_to(counterparts.worktree):
            return False
        if python.is_virtualenv:
            is_the_projects = self.is_python_project or counterparts.of(python.prefix)
            return bool(is_the_projects) or python.leads_to_checkout(counterparts)
        return (python.prefix / "conda-meta").is_dir() and python.leads_to_checkout(counterparts)

    def stand_in(self, python: Installation) -> Path:
        if python.prefix not in self._stand_ins:
            self._stand_ins[python.prefix] = make_stand_in(python, self._counterparts)
        return self._stand_ins[python.prefix]

    def place_of_own(self, active: Installation | None) -> Path | None:
        """Returns where the worktree's own virtualenv is, or else where one is expected.

        It is None if what is there is a link to the checkout's or a copy of it, which is noted.
        """
        counterparts = self._counterparts
        counterpart = counterparts.of(active.prefix) if active else None
        places = [place for place in (counterpart, counterparts.worktree / ".venv") if place]
        own = next(filter(None, map(Installation.at, places)), None)
        if own is None:
            return places[0]
        if own.leads_to_checkout(counterparts):
            counterparts.left_behind.append(own.prefix)
            return None
        return own.prefix

    def import_folders(self, variables: Mapping[str, str], path: list[Path]) -> list[Path]:
        """Returns what PYTHONPATH needs to outrank the editable installs that are in no virtualenv."""
        if not self.is_python_project:
            return []
        home = Path(variables.get("HOME", "/"))
        sites = [site for pattern in _USER_SITES for site in home.glob(pattern)]
        for prefix in dict.fromkeys(folder.parent for folder in path if folder.is_absolute()):
            python = Installation.at(prefix)
            if not (python and (python.is_virtualenv or python.prefix in self._stand_ins)):
                sites += [site for pattern in _SHARED_SITES for site in prefix.glob(pattern)]
        folders = [each for site in sites for each in read_editables(site, self._counterparts).import_folders]
        return [folder for folder in folders if folder.is_relative_to(self._counterparts.worktree)]
