"""Reads and checks the user's settings, which are config.toml in the store."""

import math
import re
import tomllib
from pathlib import Path
from typing import Any

from ..domain.errors import Code, Refusal
from ..domain.fields import Rule, check_fields, one_of
from ..domain.policy import Settings
from ..domain.text import one_line
from ..domain.user_commands import UserCommand


def _is_keys(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, list) and all(isinstance(key, str) for key in value))


def _is_models(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(model, str) and re.fullmatch(r"[^\s/]+/\S+", model.strip()) for model in value
    )


def _is_own_folder(value: Any) -> bool:
    """A fence makes all of it read-only, so it can't be the home folder or one above that."""
    if not (isinstance(value, str) and value.startswith(("/", "~/")) and value.isprintable()):
        return False
    return not Path.home().resolve().is_relative_to(Path(value).expanduser().resolve())


def _is_positive(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value < math.inf


def _is_zero_or_more(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < math.inf


_SECONDS: Rule = ("a number of seconds above 0", _is_positive)
_SWITCH: Rule = ("true or false", lambda value: isinstance(value, bool))
_COUNT: Rule = ("a whole number above 0", lambda value: type(value) is int and value > 0)
_RULES: dict[str, Rule] = {
    "max_running": _COUNT,
    "max_checks": _COUNT,
    "daily_budget": ("a number of dollars above 0", _is_positive),
    "stall_seconds": _SECONDS,
    "idle_seconds": ("a number of seconds", _is_zero_or_more),
    "start_seconds": _SECONDS,
    "check_seconds": ("a number of seconds, or 0 for no limit", _is_zero_or_more),
    "isolation": one_of("auto", "always"),
    "worker": one_of("headless", "hosted"),
    "sandbox": _SWITCH,
    "fence": _SWITCH,
    "worktrees": ('a folder for nothing else, such as "~/agent-board-worktrees"', _is_own_folder),
    "keep_awake": _SWITCH,
    "limit_wait_hours": ("a number of hours, or 0 to fail at once", _is_zero_or_more),
    "fallback_models": ('a list such as ["provider/id"]', _is_models),
    "summary_model": (
        '"auto", "off" or "provider/id"',
        lambda value: isinstance(value, str) and (value in ("auto", "off") or "/" in value),
    ),
    "notify": ("a shell command in quotes", lambda value: isinstance(value, str)),
    "keys": (
        "a table that gives each action a key or a list of keys",
        lambda value: isinstance(value, dict) and all(map(_is_keys, value.values())),
    ),
    "commands": (
        "tables such as [commands.NAME], each with a key and a run",
        lambda value: isinstance(value, dict) and all(isinstance(each, dict) for each in value.values()),
    ),
}
_COMMAND_RULES: dict[str, Rule] = {
    "key": ('a key such as "ctrl+l", or a list of keys', _is_keys),
    "run": (
        "a shell command in quotes",
        lambda value: isinstance(value, str) and bool(value.strip()) and "\0" not in value,
    ),
    "terminal": _SWITCH,
}


def settings_file(root: Path) -> Path:
    return root / "config.toml"


def load_settings(root: Path) -> Settings:
    """Returns the settings, or the defaults if there is no file. Refuses a file with any mistake in it."""
    path = settings_file(root)
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return Settings()
    except RecursionError:
        raise Refusal(
            f"{path} can't be read: it is nested too deeply. Correct it.", Code.NOT_SET_UP
        ) from None
    except (OSError, ValueError) as error:
        raise Refusal(
            f"{path} can't be read: {error}. Correct it, as TOML in UTF-8.", Code.NOT_SET_UP
        ) from None
    _check(values, _RULES, path)
    keys = {action: _as_keys(key) for action, key in values.pop("keys", {}).items()}
    commands = tuple(_command(name, table, path) for name, table in values.pop("commands", {}).items())
    fallbacks = tuple(dict.fromkeys(model.strip() for model in values.pop("fallback_models", ())))
    return Settings(**values, keys=keys, commands=commands, fallback_models=fallbacks)


def _check(values: dict[str, Any], rules: dict[str, Rule], place: object) -> None:
    check_fields(values, rules, place, "setting", Code.NOT_SET_UP)


def _as_keys(value: str | list[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


def _command(name: str, table: dict[str, Any], path: Path) -> UserCommand:
    place = f"{path}: [commands.{one_line(name, 60)}]"
    _check(table, _COMMAND_RULES, place)
    if not name or name != one_line(name, 60):
        raise Refusal(f"{place} needs a plain name of at most 60 characters.", Code.NOT_SET_UP)
    if "run" not in table:
        raise Refusal(f'{place} has nothing to run. Add run = "a shell command".', Code.NOT_SET_UP)
    return UserCommand(name, table["run"], _as_keys(table.get("key", [])), table.get("terminal", False))
