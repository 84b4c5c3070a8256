"""What a picker of directories offers for a typed text."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from .dialogs import Pick, matching
from .lines import short_path


def directory_picks(here: str, recent: Sequence[str], typed: str) -> list[Pick]:
    """Returns the folder that the text names, the recent ones that match it, and its completions.

    A relative path starts from `here`.
    """
    picks = []
    if not typed.startswith(("/", "~", ".")):
        picks = matching([Pick(path, short_path(path), "recent") for path in dict.fromkeys(recent)], typed)
    if not typed:
        return picks
    parent, slash, start = ("~", "/", "") if typed == "~" else typed.rpartition("/")
    # A half-typed path may name nothing, an unknown user's home, or a folder that can't be read.
    with suppress(OSError, ValueError, RuntimeError):
        folder = Path(here, Path(parent + slash).expanduser())
        exact = (folder / start).resolve()
        if exact.is_dir():
            picks.insert(0, Pick(str(exact), f"{short_path(str(exact)).rstrip('/')}/"))
        for child in sorted(folder.iterdir()):
            if _completes(child.name, start) and child.is_dir():
                picks.append(Pick(str(child.resolve()), f"{parent}{slash}{child.name}/"))
    return picks


def _completes(name: str, start: str) -> bool:
    """Returns whether a file's name goes on from `start`. A hidden one is offered only after its dot."""
    if not start:
        return not name.startswith(".")
    return name.startswith(start) and name != start
