"""Decodes the records that tell of the user's own extensions: their background work, errors and messages."""

from pathlib import PurePosixPath

from ..domain.session.extensions import BackgroundChanged, Noticed, Woken
from ..domain.session.inputs import Event
from ..domain.session.parts.extensions import Level
from ..domain.text import one_line
from .messages import Record, sequence, string

_LONGEST_NOTICE = 500
_LONGEST_NAME = 60
_MOST_NAMES = 50
_LEVELS: dict[str, Level] = {"warning": "warning", "error": "error"}


def extension_event(kind: str, record: Record) -> Event | None:
    match kind:
        case "board_background":
            return BackgroundChanged(_names(record.get("agents")), _names(record.get("servers")))
        case "board_woken":
            return Woken()
        case "board_no_screen":
            return Noticed("screen", _no_screen(one_line(string(record.get("tool")), _LONGEST_NAME)))
        case "extension_error":
            who, when = _extension_name(string(record.get("extensionPath"))), string(record.get("event"))
            return _notice("error", f"{who} failed in {when}: {string(record.get('error'))}")
        case "extension_ui_request" if record.get("method") == "notify":
            level = _LEVELS.get(string(record.get("notifyType")), "info")
            return _notice(level, string(record.get("message")))
    return None


def _names(names: object) -> tuple[str, ...]:
    return tuple(one_line(string(name), _LONGEST_NAME) or "unnamed" for name in sequence(names)[:_MOST_NAMES])


def _notice(level: Level, text: str) -> Noticed | None:
    line = one_line(text, _LONGEST_NOTICE)
    return Noticed(level, line) if line else None


def _no_screen(tool: str) -> str:
    if tool:
        return f"The {tool} tool has no UI in the background, so the model was pointed to board_ask."
    return "An extension tried to show a screen, and has no UI in the background. Attach to use it."


def _extension_name(path: str) -> str:
    """Returns the package that an extension's file is in, or else the file's name."""
    _, in_package, inside = path.rpartition("/node_modules/")
    if in_package:
        return "/".join(inside.split("/")[: 2 if inside.startswith("@") else 1])
    file = PurePosixPath(path)
    return f"{file.parent.name}/{file.name}" if file.stem == "index" else file.name or "An extension"
