"""Loads the named agents.

They come from our own bundle, the user's agents.json, the user's agents/ folder and the project's
.pi/agents/, in that order. A later one replaces an earlier one of the same name.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from attrs import frozen

from ..domain.scheduling.agents import Agent, Catalogue
from ..domain.text import one_line
from ..domain.thinking import THINKING_LEVELS
from . import front_matter
from .agent_restrictions import read_restrictions
from .agent_tools import plain
from .folders import users_folder
from .launch import EXTENSION
from .messages import mapping
from .preferences import saved_trust

# In bytes. An agent's prompts reach Pi in its environment and its arguments, which the system limits.
_LONGEST_PROMPT = 100_000
# In characters. No more than this is read of a file.
_LONGEST_FILE = 2_000_000
# Values of `model` and `thinking` that leave the choice to whoever starts the agent.
_INHERITED = ("inherit", "default")
# An agents.json is written by a program, which keeps fields of its own there. Only these may restrict.
_RESTRICTING = re.compile(
    r"tools|allow|den[yi]|block|forbid|exclude|restrict|permission|readonly|sandbox|maxturns|^(en|dis)abled?$"
)


@frozen
class _Skipped:
    """A definition that can't be used, with the names by which someone may ask for it."""

    names: tuple[str, ...]
    problem: str


def load_agents(agent_folder: Path, directory: str, *, approved: bool = False) -> Catalogue:
    """Returns the agents for a directory. A file that can't be used is skipped, and named as a problem.

    The project's own count only if the user has `approved` them, or has trusted the project in Pi.
    """
    own = users_folder(agent_folder, directory)
    found = [
        *_markdown_agents(EXTENSION / "agents", "bundled"),
        *_json_agents(own / "agents.json"),
        *_markdown_agents(own / "agents"),
    ]
    untrusted: list[Agent | _Skipped] = []
    if project := _project_folder(Path(directory)):
        trusted = approved or saved_trust(agent_folder, str(project))
        (found if trusted else untrusted).extend(_markdown_agents(project / ".pi" / "agents"))
    skipped = [each for each in (*found, *untrusted) if isinstance(each, _Skipped)]
    return Catalogue(
        _by_name(found),
        _by_name(untrusted),
        problems=tuple(each.problem for each in skipped),
        refused={name.lower(): each.problem for each in skipped for name in each.names},
    )


def _by_name(definitions: list[Agent | _Skipped]) -> dict[str, Agent]:
    """Returns the last definition of each name.

    One that was skipped still hides the earlier ones, which may allow what it was written to forbid.
    """
    agents: dict[str, Agent] = {}
    for each in definitions:
        if isinstance(each, Agent):
            agents[each.name] = each
        else:
            hidden = {name.lower() for name in each.names}
            agents = {name: agent for name, agent in agents.items() if name.lower() not in hidden}
    return agents


def _project_folder(directory: Path) -> Path | None:
    """Returns the nearest folder with a .pi/agents/, looking no higher than the repository's root."""
    for folder in (directory, *directory.parents):
        if (folder / ".pi" / "agents").is_dir():
            return folder
        if (folder / ".git").exists():
            break
    return None


def _read(path: Path) -> str:
    if path.exists() and not path.is_file():
        raise ValueError("it is not a regular file")
    with path.open(encoding="utf-8-sig") as file:
        text = file.read(_LONGEST_FILE + 1)
    if len(text) > _LONGEST_FILE:
        raise ValueError("it is over 2 MB")
    return text


def _was_skipped(what: object, error: Exception) -> str:
    if isinstance(error, RecursionError):
        return f"{what} was skipped: it is nested too deeply."
    if isinstance(error, UnicodeDecodeError):
        return f"{what} was skipped: it is not in UTF-8. Save it as that."
    return f"{what} was skipped: {one_line(str(error), 300)}."


def _markdown_agents(folder: Path, source: str | None = None) -> Iterator[Agent | _Skipped]:
    for path in sorted(folder.glob("[!.]*.[mM][dD]")):
        text = ""
        try:
            text = _read(path)
            yield _markdown_agent(text, path.stem, source or str(path))
        except (OSError, ValueError, RecursionError) as error:
            yield _Skipped((front_matter.apparent_name(text) or path.stem,), _was_skipped(path, error))


def _markdown_agent(text: str, file_name: str, source: str) -> Agent:
    as_written, body = front_matter.split(text)
    fields = {plain(key): value for key, value in as_written.items()}
    replaces = "replace" in (fields.get("systempromptmode"), fields.get("promptmode"))
    instructions, system = (None, body.strip() or None) if replaces else (body, None)
    return _agent(fields.get("name") or file_name, source, fields, as_written, instructions, system)


def _json_agents(path: Path) -> Iterator[Agent | _Skipped]:
    """Yields the agents of an agents.json as pi-web writes it."""
    try:
        listed = mapping(json.loads(_read(path))).get("agents")
        if not isinstance(listed, dict):
            raise ValueError("it is not in pi-web's shape, so it may be another tool's")
    except FileNotFoundError:
        return
    except (OSError, ValueError, RecursionError) as error:
        yield _Skipped((), _was_skipped(path, error))
        return
    for key, entry in listed.items():
        try:
            yield _json_agent(key, entry, str(path))
        except ValueError as error:
            title = mapping(entry).get("name")
            names = (key, title) if isinstance(title, str) else (key,)
            yield _Skipped(names, _was_skipped(f"The agent {one_line(key, 40)} in {path}", error))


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

    rules = {
        name: value
        for name, value in entry.items()
        if _RESTRICTING.search(plain(name)) and value not in (None, "")
    }
    return _agent(
        key, source, fields, rules, own_prompt("append"), own_prompt("system"), _text(entry, "name")
    )


def _agent(
    name: Any,
    source: str,
    fields: dict[str, Any],
    rules: dict[str, Any],
    instructions: str | None,
    system: str | None,
    title: str | None = None,
) -> Agent:
    """Builds an agent from either format's fields, or raises ValueError with what is wrong.

    `rules` are the fields that may restrict it, under the names that they have in the file.
    """
    if not isinstance(name, str) or not one_line(name):
        raise ValueError("its name must be text")
    thinking = (_choice(fields, "thinking") or _choice(fields, "effort") or "").lower() or None
    thinking = "off" if thinking in ("false", "none") else thinking
    if thinking not in (None, *THINKING_LEVELS):
        raise ValueError(f"thinking must be one of {', '.join(THINKING_LEVELS)}")
    for prompt in filter(None, (instructions, system)):
        _check_prompt(prompt)
    description, model = _text(fields, "description") or "", _choice(fields, "model")
    tools, restrictions = read_restrictions(rules)
    instructions = (instructions or "").strip() or None
    return Agent(
        one_line(name),
        description,
        source,
        tools,
        model,
        thinking,
        instructions,
        system,
        title,
        restrictions,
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


def _choice(fields: dict[str, Any], key: str) -> str | None:
    """Returns what a field chooses, or None if it leaves the choice to whoever starts the agent."""
    value = _text(fields, key)
    return None if value and value.lower() in _INHERITED else value
