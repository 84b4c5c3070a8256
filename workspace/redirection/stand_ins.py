"""A stand-in is a small virtualenv that a worktree uses in place of one of the user's.

It holds no packages. It imports the user's from where they are, but through its own copies of the editable
installs, which lead to the worktree, and it runs the user's console scripts with its own Python. Whatever is
installed while it is active goes into the stand-in, so the user's virtualenv is never changed.
"""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from .counterparts import Counterparts
from .editables import installed_copies, read_editables
from .side_folder import place_for, put_file, put_link

_CONFIG = "pyvenv.cfg"
# A stand-in has a link of this name to the installation that it stands in for.
_ORIGINAL = "stands-in-for"
_INTERPRETER = re.compile(r"(python|pypy)[\d.]*t?")


@frozen
class Installation:
    """A Python with packages of its own: a virtualenv, or else a whole one such as a conda environment."""

    prefix: Path
    site: Path

    @classmethod
    def at(cls, prefix: Path) -> "Installation | None":
        """Returns the installation in a folder. For a stand-in, that is the one that it stands in for."""
        with suppress(OSError):
            if (prefix / _ORIGINAL).is_symlink():
                prefix = (prefix / _ORIGINAL).readlink()
            if prefix.is_absolute() and (prefix / "bin/python").exists():
                sites = sorted(prefix.glob("lib/py*/site-packages"))
                # conda keeps python3.1 as a link to python3.11.
                return next((cls(prefix, site) for site in sites if not site.parent.is_symlink()), None)
        return None

    @property
    def is_virtualenv(self) -> bool:
        return (self.prefix / _CONFIG).is_file()

    def leads_to_checkout(self, counterparts: Counterparts) -> bool:
        return read_editables(self.site, counterparts).leads_to_checkout


def make_stand_in(original: Installation, counterparts: Counterparts) -> Path:
    """Returns the stand-in's folder, having brought it up to date with the original."""
    python = (original.prefix / "bin/python").resolve()
    folder = place_for(counterparts.worktree, "python", (original.site, python))
    put_link(folder / _ORIGINAL, original.prefix)
    if original.is_virtualenv:
        put_file(folder / _CONFIG, os.fsdecode((original.prefix / _CONFIG).read_bytes()))
    else:
        put_file(folder / _CONFIG, f"home = {python.parent}\ninclude-system-site-packages = false\n")
    # Some systems look for compiled packages there.
    put_link(folder / "lib64", Path("lib"))
    _borrow_packages(original, folder, counterparts)
    for program in (original.prefix / "bin").iterdir():
        ours = folder / "bin" / program.name
        if _INTERPRETER.fullmatch(program.name):
            put_link(ours, python)
        # One that is there may have been installed in the stand-in since.
        elif not ours.exists() and (words := _words_to_run(program, folder, original)):
            # Not a link, through which an installer might overwrite the user's program.
            put_file(ours, f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n', 0o755)
    return folder


def _borrow_packages(original: Installation, folder: Path, counterparts: Counterparts) -> None:
    site, rewritten = folder / original.site.relative_to(original.prefix), folder / "editables"
    files = read_editables(original.site, counterparts).files
    for name, text in files.items():
        put_file(rewritten / name, text)
    for stale in [*rewritten.glob("*.pth"), *rewritten.glob("*.py")]:
        if stale.name not in files:
            stale.unlink(missing_ok=True)
    # Python does not read the .pth files of a folder that a .pth file names, so the original's have no
    # effect. This file's name sorts last, so that what is installed in the stand-in comes first.
    lines = (rewritten, original.site, f"import site; site.addsitedir({str(rewritten)!a})")
    put_file(site / "~borrowed.pth", "".join(f"{line}\n" for line in lines))
    copies = installed_copies(original.site, counterparts)
    counterparts.left_behind += [copy for copy in copies if not (site / copy.name).exists()]


def _words_to_run(program: Path, folder: Path, original: Installation) -> list[str] | None:
    """Returns how the stand-in runs a program in the original's bin, or None if it has no need to."""
    if not (program.is_file() and os.access(program, os.R_OK | os.X_OK)) or program.name.startswith(
        "activate"
    ):
        return None
    with program.open("rb") as file:
        start = file.read(512)
    # For a long path, installers write a script that is both shell and Python.
    if re.match(rb"#![^\n]*(python|pypy)|#!/bin/sh\n'''exec'", start):
        return [str(folder / "bin/python"), str(program)]
    # The bin of a whole installation stays on PATH.
    return [str(program)] if original.is_virtualenv else None
