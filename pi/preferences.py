"""The user's saved choices in Pi's agent folder."""

import json
from pathlib import Path

from .messages import Record, mapping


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
