"""Loads the named agents.

They come from our own bundle, the user's agents.json, the user's agents/ folder and the project's
.pi/agents/, in that order. A later one replaces an earlier one of the same name.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from ..domain.pi_tools import BUILT_IN_TOOLS
from ..domain.scheduling.agents import Agent, Catalogue
from ..domain.scheduling.tasks import THINKING_LEVELS
from ..domain.text import one_line
from .launch import EXTENSION
from .messages import mapping
from .preferences import saved_trust

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.S | re.M)
# In bytes. An agent's prompts reach Pi in its environment and its arguments, which the system limits.
_LONGEST_PROMPT = 100_000


def load_agents(agent_folder: Path, directory: str, *, approved: bool = False) -> Catalogue:
    """Returns the agents for a directory. A file that can't be used is skipped, and named as a problem.

    The project's own count only if the user has `approved` them, or has trusted the project in Pi.
    """
    problems: list[str] = []
    found = [
        *_markdown_agents(EXTENSION / "agents", problems, "bundled"),
        *_json_agents(agent_folder / "agents.json", problems),
        *_markdown_agents(agent_folder / "agents", problems),
    ]
    untrusted = []
    if project := _project_folder(Path(directory)):
        theirs = list(_markdown_agents(project / ".pi" / "agents", problems))
        if approved or saved_trust(agent_folder, str(project)):
            found += theirs
        else:
            untrusted = theirs
    return Catalogue({a.name: a for a in found}, {a.name: a for a in untrusted}, tuple(problems))


def _project_folder(directory: Path) -> Path | None:
    """Returns the nearest folder with a .pi/agents/, looking no higher than the repository's root."""
    for folder in (directory, *directory.parents):
        if (folder / ".pi" / "agents").is_dir():
            return folder
        if (folder / ".git").exists():
            break
    return None


def _markdown_agents(folder: Path, problems: list[str], source: str | None = None) -> Iterator[Agent]:
    """Yields the agent of each Markdown file in a folder, and adds to `problems` for a bad one."""
    for path in sorted(folder.glob("[!.]*.[mM][dD]")):
        try:
            if not (parts := _FRONT_MATTER.match(path.read_text(encoding="utf-8-sig"))):
                raise ValueError("it must begin with front matter between two --- lines")
            fields = _fields(parts[1], first_line=parts.string.count("\n", 0, parts.start(1)) + 1)
            yield _agent(fields.get("name") or path.stem, source or str(path), fields, parts[2], None)
        except (OSError, ValueError, yaml.YAMLError) as error:
            problems.append(f"{path} was skipped: {one_line(str(error))}.")


def _fields(front_matter: str, first_line: int) -> dict[str, Any]:
    """Parses front matter. `first_line` is its place in the file, for the error."""
    try:
        # Every value as text, or "thinking: off" would be False.
        fields = yaml.load(front_matter, yaml.BaseLoader) or {}
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        raise ValueError(
            f"line {first_line + (mark.line if mark else 0)} is not YAML ({error.problem}). "
            "Put quotes around a value that has a colon in it"
        ) from None
    if not isinstance(fields, dict):
        raise ValueError("its front matter must be lines of key: value")
    return {key.lower(): value for key, value in fields.items()}


def _json_agents(path: Path, problems: list[str]) -> Iterator[Agent]:
    """Yields the agents of an agents.json as pi-web writes it, and adds to `problems` for a bad one."""
    try:
        listed = mapping(json.loads(path.read_text(encoding="utf-8-sig"))).get("agents")
    except FileNotFoundError:
        return
    except (OSError, ValueError) as error:
        problems.append(f"{path} was skipped: {one_line(str(error))}.")
        return
    if not isinstance(listed, dict):
        problems.append(f"{path} was skipped: it is not in pi-web's shape, so it may be another tool's.")
        return
    for key, entry in listed.items():
        try:
            yield _json_agent(key, entry, str(path))
        except ValueError as error:
            problems.append(f"The agent {one_line(key, 40)} in {path} was skipped: {error}.")


def _json_agent(key: str, entry: object, source: str) -> Agent:
    if not isinstance(entry, dict):
        raise ValueError("it is not an object")
    model = _text(entry, "defaultModel")
    if model and (provider := _text(entry, "defaultProvider")):
        model = f"{provider}/{model}"
    fields = entry | {
        "model": model,
        "thinking": entry.get("thinkingLevel"),
        "description": entry.get("description") or entry.get("name"),
    }

    def own_prompt(part: str) -> str | None:
        is_used = entry.get(f"{part}PromptUseDefault") is False
        return _text(entry, f"{part}PromptTemplate") if is_used else None

    return _agent(key, source, fields, own_prompt("append"), own_prompt("system"), title=_text(entry, "name"))


def _agent(
    name: Any,
    source: str,
    fields: dict[str, Any],
    instructions: str | None,
    system: str | None,
    title: str | None = None,
) -> Agent:
    """Builds an agent from either format's fields, or raises ValueError with what is wrong."""
    if not isinstance(name, str) or not one_line(name):
        raise ValueError("its name must be text")
    thinking = (_text(fields, "thinking") or "").lower() or None
    if thinking not in (None, *THINKING_LEVELS):
        raise ValueError(f"thinking must be one of {', '.join(THINKING_LEVELS)}")
    for prompt in filter(None, (instructions, system)):
        _check_prompt(prompt)
    description, model = _text(fields, "description") or "", _text(fields, "model")
    instructions = (instructions or "").strip() or None
    return Agent(
        one_line(name),
        description,
        source,
        _tools(fields.get("tools")),
        model,
        thinking,
        instructions,
        system,
        title,
    )


def _check_prompt(prompt: str) -> None:
    if len(prompt.encode(errors="replace")) > _LONGEST_PROMPT:
        raise ValueError("its prompt is over 100 KB")
    if found := re.search("[\0\ud800-\udfff]", prompt):
        raise ValueError(f"its prompt has U+{ord(found[0]):04X}, which can't be passed to Pi. Remove it")


def _text(fields: dict[str, Any], key: str) -> str | None:
    value = fields.get(key)
    if value is not None and not isinstance(value, str):
        raise ValueError(f"{key} must be text")
    return (value or "").strip() or None


def _tools(value: Any) -> tuple[str, ...] | None:
    """Returns the tools that an agent lists, or None if it leaves them as they are."""
    if value is None or value == "":
        return None
    names = re.split(r"[,\s]+", value) if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError("tools must be a list, or names with commas between them")
    # Agents written for other tools say Read and Bash.
    return tuple(
        name.lower() if name.lower() in BUILT_IN_TOOLS else name for name in map(str.strip, names) if name
    )
