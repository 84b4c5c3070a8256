"""Reads the choices that the user has saved in Pi: trusted folders, models and other settings."""

import json
from fnmatch import fnmatch
from pathlib import Path

from ..domain.thinking import THINKING_LEVELS
from .folders import users_folder
from .messages import Record, mapping, sequence, string


def read_json(path: Path) -> Record:
    """Returns a file's JSON object, or an empty one if it can't be read. Pi reports its own broken files."""
    try:
        return mapping(json.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, ValueError, RecursionError):
        return {}


def saved_trust(agent_folder: Path, directory: str) -> bool | None:
    """Returns whether the user trusts a directory, by the nearest decision saved for it or above it."""
    decisions, start = (
        read_json(users_folder(agent_folder, directory) / "trust.json"),
        Path(directory).resolve(),
    )
    found = (decisions.get(str(folder)) for folder in (start, *start.parents))
    return next((decision for decision in found if isinstance(decision, bool)), None)


def headless_trust(agent_folder: Path, directory: str) -> bool:
    """Returns whether a Pi that can't ask the user would trust a directory."""
    saved = saved_trust(agent_folder, directory)
    return (
        read_json(users_folder(agent_folder, directory) / "settings.json").get("defaultProjectTrust")
        == "always"
        if saved is None
        else saved
    )


def default_model(agent_folder: Path, directory: str) -> str | None:
    settings = _settings(agent_folder, directory)
    return (
        "/".join(filter(None, (string(settings.get(key)) for key in ("defaultProvider", "defaultModel"))))
        or None
    )


def starting_model(agent_folder: Path, directory: str, models: list[str]) -> str | None:
    """Returns the model that a new Pi starts with, if the settings tell: the default, if that is enabled."""
    default, enabled = default_model(agent_folder, directory), scoped_models(agent_folder, directory, models)
    return enabled[0] if enabled and default not in enabled else default


def named_models(name: str, models: list[str]) -> list[str]:
    """Returns the models that a name may mean: in full, by its id alone, or by a part. Case is ignored."""
    name = split_thinking(name)[0].lower()
    return (
        [model for model in models if model.lower() == name]
        or [model for model in models if model.lower().partition("/")[2] == name]
        or [model for model in models if name in model.lower()]
    )


def split_thinking(name: str) -> tuple[str, str | None]:
    """Splits a name such as "sonnet:high" into the model and the thinking level."""
    model, _, level = name.rpartition(":")
    return (model, level) if model and level in THINKING_LEVELS else (name, None)


def scoped_models(agent_folder: Path, directory: str, models: list[str]) -> list[str]:
    """Returns those of the models that Pi's `enabledModels` setting names, in its order."""
    found: list[str] = []
    for entry in map(string, sequence(_settings(agent_folder, directory).get("enabledModels"))):
        pattern = split_thinking(entry)[0].lower()
        exact = [
            model
            for model in models
            if any(fnmatch(name.lower(), pattern) for name in (model, model.partition("/")[2]))
        ]
        found += exact or [model for model in models if pattern and pattern in model.lower()]
    return list(dict.fromkeys(found))


def session_folder_setting(agent_folder: Path, directory: str) -> str:
    """Returns `sessionDir`, or "". It is the one setting that Pi takes from a project before any trust."""
    settings = read_json(agent_folder / "settings.json") | read_json(Path(directory, ".pi", "settings.json"))
    return string(settings.get("sessionDir"))


def _settings(agent_folder: Path, directory: str) -> Record:
    """Returns Pi's settings in a directory: the user's, overridden by the project's if it is trusted."""
    project = (
        read_json(Path(directory, ".pi", "settings.json")) if headless_trust(agent_folder, directory) else {}
    )
    return read_json(agent_folder / "settings.json") | project
