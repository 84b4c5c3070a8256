"""Finds what of the user's own set-up for Pi goes to another machine. Logins never do."""

import codecs
import json
from pathlib import Path

from ..domain.environment import Environment
from ..domain.pi_files import INSTRUCTION_FILES
from .folders import agent_folder, resolved
from .preferences import read_json, saved_trust

_IN_AGENT_FOLDER = ("agents", "agents.json", "skills", "prompts", "SYSTEM.md", "APPEND_SYSTEM.md")


def users_resources(environment: Environment, checkout: str, replica: str) -> dict[str, Path | bytes]:
    """Returns each file or folder, or a file's content, by its place in a replica's `users_folder`."""
    folder, root = agent_folder(environment), Path(checkout)
    found: dict[str, Path | bytes] = {name: folder / name for name in _IN_AGENT_FOLDER}
    found["skills/shared"] = resolved("~/.agents/skills", environment)
    # Pi reads one file of instructions from its own folder, and one from each above the checkout.
    candidates = ([each / name for name in INSTRUCTION_FILES] for each in (folder, *reversed(root.parents)))
    files = filter(None, (next(filter(Path.is_file, each), None) for each in candidates))
    if instructions := b"\n\n".join(file.read_bytes().removeprefix(codecs.BOM_UTF8) for file in files):
        found["AGENTS.md"] = instructions
    decisions = {replica: saved_trust(folder, checkout)} | {
        replica + path.removeprefix(checkout): decision
        for path, decision in read_json(folder / "trust.json").items()
        if path.startswith(f"{checkout}/")
    }
    by_default = read_json(folder / "settings.json").get("defaultProjectTrust")
    found["trust.json"] = json.dumps(decisions).encode()
    found["settings.json"] = json.dumps({"defaultProjectTrust": by_default}).encode()
    return found
