"""Describes Pi sessions that were started elsewhere, well enough to choose one and adopt it."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

from attrs import frozen

from ..domain.environment import Environment
from ..domain.errors import Code, Refusal
from ..domain.text import title_of
from .folders import agent_folder
from .messages import mapping, string, text_of
from .session_file import entries
from .session_paths import sessions_folder


@frozen
class Existing:
    """What a session file says about its session."""

    file: str
    session_id: str
    cwd: str
    name: str | None
    prompt: str
    model: str | None
    modified: float

    @property
    def title(self) -> str:
        return title_of(self.name or self.prompt)


def describe(path: Path, *, limit: int | None = None) -> Existing:
    """Reads a session file, or only its first `limit` entries. Refuses a file that is none."""
    try:
        modified, found = path.stat().st_mtime, entries(str(path))
        header = next(found, {})
    except OSError as error:
        raise Refusal(
            f"{path} can't be read: {error.strerror}. Give a .jsonl file from Pi's sessions folder.",
            Code.INVALID,
        ) from None
    if header.get("type") != "session" or not string(header.get("cwd")):
        raise Refusal(
            f"{path} is not a Pi session. Give a .jsonl file from Pi's sessions folder.", Code.INVALID
        )
    name, prompt, model = None, "", None
    for entry in islice(found, limit):
        message = mapping(entry.get("message"))
        if entry.get("type") == "session_info":
            name = string(entry.get("name")) or None
        elif message.get("role") == "user":
            prompt = prompt or text_of(message.get("content"))
        elif message.get("model"):
            model = f"{message.get('provider')}/{message['model']}"
    return Existing(str(path), string(header.get("id")), header["cwd"], name, prompt, model, modified)


def recent(environment: Environment, excluded: set[str], count: int = 100) -> list[Existing]:
    """Returns the latest sessions in Pi's folders, newest first, without the `excluded` files."""
    usual, chosen = agent_folder(environment) / "sessions", sessions_folder(environment, environment.cwd)
    everything = {*usual.resolve().glob("*/*.jsonl"), *chosen.resolve().glob("*.jsonl")}
    files = (path for path in everything if str(path) not in excluded and path.exists())
    found = []
    for path in sorted(files, key=lambda path: path.stat().st_mtime, reverse=True)[:count]:
        with suppress(Refusal):
            found.append(describe(path, limit=200))
    return found
