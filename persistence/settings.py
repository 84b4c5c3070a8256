"""Reads and checks the user's settings, which are config.toml in the store."""

import json
import math
import re
import shlex
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..domain.errors import Code, Refusal
from ..domain.fields import Rule, check_fields, one_of
from ..domain.machines import MOST_MACHINES, MachineSettings, require_name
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


def _is_tables(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(each, dict) for each in value.values())


def _is_list_of(pattern: str) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and all(map(_matches(pattern), value))


def _is_command(value: Any) -> bool:
    try:
        return isinstance(value, str) and "\0" not in value and bool(shlex.split(value))
    except ValueError:
        return False


def _is_sbatch_options(value: Any) -> bool:
    """It must queue one job, on the cluster that squeue looks at. sbatch takes the start of a name too."""
    if not (isinstance(value, str) and _is_command(f"sbatch {value}")):
        return False
    return not any(
        re.match(r"-[adhMVW]|--(ar\w*|clusters?|dep\w*|help|te[\w-]*|usage|vers\w*|wait|wr\w*)(=|$)", word)
        for word in shlex.split(value)
    )


def _matches(pattern: str) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, str) and bool(re.fullmatch(pattern, value))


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
    "forecast": _SWITCH,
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
    "machines": (
        f"up to {MOST_MACHINES} tables such as [machines.NAME]",
        lambda value: _is_tables(value) and len(value) <= MOST_MACHINES,
    ),
    "commands": (
        "tables such as [commands.NAME], each with a key and a run",
        _is_tables,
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


_OBJECT_NAME: Rule = ("a name as Kubernetes has them", _matches(r"[a-z0-9][a-z0-9.-]*"))
_QUANTITY: Rule = ('an amount in quotes, such as "4" or "16Gi"', _matches(r"\d+(\.\d+)?(m|k|Ki|[MGT]i?)?"))
# The settings that only one kind of machine has, by the setting that makes it of that kind.
_CLUSTER_RULES: dict[str, dict[str, Rule]] = {
    "slurm": {
        "slurm": (
            'options of sbatch such as "--partition=cpu --time=8:00:00", with none of --array, --clusters, '
            "--dependency, --test-only, --wait and --wrap",
            _is_sbatch_options,
        ),
        "folder": ('a folder that all nodes share, such as "/scratch/me"', _matches(r"(/|~/)[^\0\n\\]*")),
        "idle_seconds": _SECONDS,
    },
    "kubernetes": {
        "kubernetes": ("a context that `kubectl config get-contexts` lists", _matches(r"[^\0\n]+")),
        "image": ("the name of a container image", _matches(r"[^\s\0]+")),
        "namespace": _OBJECT_NAME,
        "secret": _OBJECT_NAME,
        "cpu": _QUANTITY,
        "memory": _QUANTITY,
        "storage": _QUANTITY,
        "idle_seconds": _SECONDS,
    },
}
_MACHINE_RULES: dict[str, Rule] = {
    "max_running": _COUNT,
    "ssh": (
        'a host as ssh takes it, such as "me@box", with any options in ssh\'s own config',
        _matches(r"[^-\s\0][^\s\0]*"),
    ),
    "command": ('a command that gives a shell there, such as "docker exec -i box sh"', _is_command),
    "env": ('a list of names of variables, such as ["NPM_TOKEN"]', _is_list_of(r"[A-Za-z_]\w*")),
    "files": (
        'a list of paths within a checkout, such as [".env"]',
        _is_list_of(r"(?![/~])(?!(.*/)?\.\.(/|$))(?!\.(/|$))(?!.*\*\*)[^\0]+"),
    ),
}


_WAYS_TOGETHER = ({"ssh", "slurm"}, {"ssh", "kubernetes"}, {"command", "slurm"})


def settings_file(root: Path) -> Path:
    return root / "config.toml"


def load_settings(root: Path) -> Settings:
    """Returns the settings, or the defaults if there is no file. Refuses a file with any mistake in it."""
    path, values = settings_file(root), {}
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        pass
    except RecursionError:
        raise Refusal(
            f"{path} can't be read: it is nested too deeply. Correct it.", Code.NOT_SET_UP
        ) from None
    except (OSError, ValueError) as error:
        raise Refusal(
            f"{path} can't be read: {error}. Correct it, as TOML in UTF-8.", Code.NOT_SET_UP
        ) from None
    _check(values, _RULES, path)
    with suppress(OSError, ValueError):
        values = json.loads(hub_settings_file(root).read_bytes()) | values
    machines = tuple(machine_from(name, table, path) for name, table in values.pop("machines", {}).items())
    keys = {action: _as_keys(key) for action, key in values.pop("keys", {}).items()}
    commands = tuple(_command(name, table, path) for name, table in values.pop("commands", {}).items())
    fallbacks = tuple(dict.fromkeys(model.strip() for model in values.pop("fallback_models", ())))
    return Settings(**values, keys=keys, commands=commands, fallback_models=fallbacks, machines=machines)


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


def machine_from(name: str, table: dict[str, Any], place: object) -> MachineSettings:
    place = f"{place}: [machines.{one_line(name, 60)}]"
    try:
        require_name(name)
    except Refusal as refusal:
        raise Refusal(f"{place}: {refusal}", Code.NOT_SET_UP) from None
    ways = table.keys() & {"ssh", "command", *_CLUSTER_RULES}
    if not ways or (len(ways) > 1 and ways not in _WAYS_TOGETHER):
        raise Refusal(
            f"{place} needs one of ssh, command, slurm and kubernetes, to say how it is reached. "
            "Besides, ssh can lead to slurm or kubernetes, and command to slurm.",
            Code.NOT_SET_UP,
        )
    own_rules = next((rules for kind, rules in _CLUSTER_RULES.items() if kind in table), {})
    _check(table, _MACHINE_RULES | own_rules, place)
    if "kubernetes" in table and "image" not in table:
        raise Refusal(f"{place} needs an image, with Python, git and Pi in it.", Code.NOT_SET_UP)
    lists: dict[str, Any] = {key: tuple(table.get(key, ())) for key in ("env", "files")}
    return MachineSettings(name, **table | lists)


def with_machine(root: Path, name: str, table: dict[str, Any] | None) -> str:
    """Returns the text of config.toml with this table for a machine, or none. All else stays as it is."""
    import tomlkit

    path = settings_file(root)
    document = tomlkit.parse(path.read_text(encoding="utf-8-sig") if path.exists() else "")
    machines = document.setdefault("machines", tomlkit.table(is_super_table=True))
    if table is None:
        machines.pop(name, None)
    else:
        machines[name] = table
    return tomlkit.dumps(document)


def hub_settings_file(root: Path) -> Path:
    """Returns the file with the settings that a hub has sent. config.toml outranks it."""
    return root / "hub-settings.json"
