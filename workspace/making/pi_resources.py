"""Gives a worktree the files that Pi would load in the user's checkout, whether git tracks them or not.

Pi reads instructions and `.agents/skills` in each folder from the repository's root down to its directory,
and `.pi/` there. What lies above the root can't be copied: pi/extension/outer-context.ts adds that.
"""

import hashlib
import json
import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ...domain.pi_files import CONTEXT_FILES
from ..runner import Git
from .local_files import Brought, bring, files_under, with_link_targets

# Pi loads code and text from these folders of .pi/. Extensions keep their own settings in others.
_PI_FOLDERS = ("extensions", "skills", "prompts", "themes", "agents", "npm", "git", "node_modules")
# These hold conversations and logins. `agent` is Pi's own folder, where the repository is the home folder.
_NEVER_COPIED = ("agent", "sessions")
# Any other folder of .pi/ that is larger than this holds data rather than settings.
_MOST_FILES, _MOST_BYTES = 500, 20_000_000
# These settings list paths, which Pi reads relative to .pi/.
_PATH_SETTINGS = ("packages", "extensions", "skills", "prompts", "themes")


def bring_pi_resources(tree: Git, source: Git, subfolder: Path) -> Brought:
    """Copies what Pi would load if it were started in `subfolder` of the checkout `source`."""
    wanted, too_large = _wanted(source.folder, tree.folder, subfolder)
    own = subfolder / ".pi"
    listed = _listed_paths(source.folder, own)
    brought = bring(tree, source, wanted, with_edits=True)
    brought.failures += [f"{entry} (too large)" for entry in too_large if not (tree.folder / entry).exists()]
    # Through a link, the rest would be written into the user's own folder.
    if (tree.folder / own).resolve().is_relative_to(tree.folder.resolve()):
        elsewhere = {text: path for text, path in listed.items() if not _is_copied(path, source.folder)}
        brought.paths += _make_absolute(tree.folder, own / "settings.json", elsewhere)
        brought.paths += _lend_packages(tree.folder, source.folder, own)
    return brought


def resources_in(source: Path, subfolder: Path) -> list[Path]:
    """Returns the files and folders that `bring_pi_resources` takes from a checkout."""
    return _wanted(source, Path(os.devnull), subfolder)[0]


def stamp(tree: Path, subfolder: Path) -> str:
    """Returns a text that changes whenever a file does that Pi, started in `subfolder`, would load."""
    wanted = [folder / name for folder in (subfolder, *subfolder.parents) for name in (*CONTEXT_FILES, ".pi")]
    listed = _listed_paths(tree, subfolder / ".pi").values()
    wanted += [path.relative_to(tree) for path in listed if path.is_relative_to(tree)]
    digest = hashlib.sha256()
    for path in sorted(with_link_targets(tree, wanted)):
        # A Pi that is running may remove a file of its own at any moment.
        with suppress(FileNotFoundError):
            digest.update(os.fsencode(f"{path}\0{(tree / path).lstat().st_ctime_ns}\0"))
    return digest.hexdigest()


def has_code(tree: Path, subfolder: Path) -> bool:
    """True if the project gives Pi extensions or packages."""
    own = tree / subfolder / ".pi"
    settings = _read_settings(own / "settings.json")
    return (own / "extensions").is_dir() or bool(settings.get("extensions") or settings.get("packages"))


def left_behind(paths: list[str], source: Path, tree: Path, subfolder: Path) -> list[str]:
    """Returns those of the user's uncommitted paths that `bring_pi_resources` will not copy."""
    wanted = set(_wanted(source, tree, subfolder)[0])
    return [path for path in paths if wanted.isdisjoint((Path(path), *Path(path).parents))]


def _wanted(source: Path, tree: Path, subfolder: Path) -> tuple[list[Path], list[Path]]:
    """Returns the files and folders to copy, and those that are too large for that."""
    wanted: list[Path] = []
    too_large: list[Path] = []
    for folder in (subfolder, *subfolder.parents):
        wanted += [folder / name for name in CONTEXT_FILES]
        for entry in _entries(folder / ".pi", source, tree):
            (too_large if _is_too_large(source, entry) else wanted).append(entry)
    listed = _listed_paths(source, subfolder / ".pi").values()
    return wanted + [path.relative_to(source) for path in listed if _is_copied(path, source)], too_large


def _entries(pi_folder: Path, source: Path, tree: Path) -> list[Path]:
    names = {entry.name for root in (source, tree) for entry in (root / pi_folder).glob("*")}
    return [
        pi_folder / name
        for name in sorted(names)
        # Pi locks a file by making a folder beside it. The store may be inside the repository.
        if name not in _NEVER_COPIED
        and not name.endswith(".json.lock")
        and not tree.is_relative_to(source / pi_folder / name)
    ]


def _is_too_large(source: Path, entry: Path) -> bool:
    if entry.name in _PI_FOLDERS:
        return False
    files = list(islice(files_under(source, entry), _MOST_FILES + 1))
    return len(files) > _MOST_FILES or sum((source / file).lstat().st_size for file in files) > _MOST_BYTES


def _read_settings(file: Path) -> dict[str, object]:
    """Returns a settings file's object, or an empty one. Pi reports a broken file itself."""
    try:
        settings = json.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError):
        return {}
    return settings if isinstance(settings, dict) else {}


def _listed_paths(source: Path, pi_folder: Path) -> dict[str, Path]:
    """Returns what each relative path in the project's settings leads to in the checkout, by its text."""
    settings, found = _read_settings(source / pi_folder / "settings.json"), {}
    for key in _PATH_SETTINGS:
        entries = settings.get(key)
        for entry in entries if isinstance(entries, list) else ():
            text = entry.get("source") if isinstance(entry, dict) else entry
            if isinstance(text, str) and not text.startswith(("/", "~")):
                # A sign in front switches one path on or off.
                path = Path(os.path.normpath(source / pi_folder / text.lstrip("+-")))
                # A package that is the project itself is in the worktree already.
                is_project = path.is_relative_to(source) and (source / pi_folder).is_relative_to(path)
                # Unlike Path.exists, this takes any fault in the path for a no.
                if os.path.exists(path) and not is_project:  # noqa: PTH110
                    found[text] = path
    return found


def _is_copied(path: Path, source: Path) -> bool:
    """True for a path in the checkout, unless it is an installed package, which needs its dependencies."""
    return path.is_relative_to(source) and "node_modules" not in path.relative_to(source).parts


def _make_absolute(tree: Path, settings_file: Path, paths: dict[str, Path]) -> list[str]:
    """Rewrites the given paths in the worktree's settings. Returns the file's path if it did."""
    settings = _read_settings(tree / settings_file)
    if not (paths and settings):
        return []

    def absolute(entry: object) -> object:
        if isinstance(entry, dict) and "source" in entry:
            return entry | {"source": absolute(entry["source"])}
        if isinstance(entry, str) and entry in paths:
            return entry.removesuffix(entry.lstrip("+-")) + str(paths[entry])
        return entry

    before = dict(settings)
    for key in _PATH_SETTINGS:
        if isinstance(entries := settings.get(key), list):
            settings[key] = list(map(absolute, entries))
    if settings == before:
        return []
    # It may be a link to a file of the user's.
    (tree / settings_file).unlink()
    (tree / settings_file).write_text(json.dumps(settings, indent=2) + "\n")
    return [str(settings_file)]


def _lend_packages(tree: Path, source: Path, pi_folder: Path) -> list[str]:
    """Lets the project's extensions import what they do in the checkout. Returns the link that it made.

    Node finds `.pi/node_modules` only from inside .pi/, so the project's code and installs never reach it.
    """
    link = pi_folder / "node_modules"
    if not (tree / pi_folder / "extensions").is_dir() or os.path.lexists(tree / link):
        return []
    for folder in (source / pi_folder).parents:
        if (folder / "node_modules").is_dir():
            (tree / link).symlink_to(folder / "node_modules")
            return [str(link)]
    return []
