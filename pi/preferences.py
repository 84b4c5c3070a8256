"""The user's saved choices in Pi's agent folder."""

import json
import re
from fnmatch import fnmatch
from pathlib import Path

from ..domain.scheduling.tasks import THINKING_LEVELS
from .messages import Record, mapping, sequence, string


def read_json(path: Path) -> Record:
    """Empty if it can't be read: Pi itself reports its broken files."""
    try:
        return mapping(json.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, ValueError):
        return {}


def saved_trust(agent_folder: Path, directory: str) -> bool | None:
    """The closest saved decision for a directory or one above it."""
    decisions, start = read_json(agent_folder / "trust.json"), Path(directory).resolve()
    found = (decisions.get(str(folder)) for folder in (start, *start.parents))
    return next((decision for decision in found if isinstance(decision, bool)), None)


def headless_trust(agent_folder: Path, directory: str) -> bool:
    """What a Pi that can't ask would decide there."""
    saved = saved_trust(agent_folder, directory)
    return (
        read_json(agent_folder / "settings.json").get("defaultProjectTrust") == "always"
        if saved is None
        else saved
    )


def default_model(agent_folder: Path, directory: str) -> str | None:
    settings = _settings(agent_folder, directory)
    return (
        "/".join(filter(None, (string(settings.get(key)) for key in ("defaultProvider", "defaultModel"))))
        or None
    )


def scoped_models(agent_folder: Path, directory: str, models: list[str]) -> list[str]:
    """Those that `enabledModels` names, in its order."""
    found: list[str] = []
    for entry in map(string, sequence(_settings(agent_folder, directory).get("enabledModels"))):
        pattern = re.sub(f":({'|'.join(THINKING_LEVELS)})$", "", entry).lower()
        exact = [
            model
            for model in models
            if any(fnmatch(name.lower(), pattern) for name in (model, model.partition("/")[2]))
        ]
        found += exact or [model for model in models if pattern and pattern in model.lower()]
    return list(dict.fromkeys(found))


def _settings(agent_folder: Path, directory: str) -> Record:
    project = (
        read_json(Path(directory, ".pi", "settings.json")) if headless_trust(agent_folder, directory) else {}
    )
    return read_json(agent_folder / "settings.json") | project
