"""The `doctor` verb. Each check returns what it found, or raises a `Refusal` with the remedy."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress

import click
from attrs import asdict

from ..domain.confinement.mounts import FENCE_BADGE
from ..domain.environment import Environment
from ..domain.errors import Code, Refusal
from ..domain.policy import Settings
from ..domain.text import plural
from ..persistence import store
from ..persistence.settings import load_settings, settings_file
from ..pi import probe, registration
from ..pi.agents import load_agents
from ..pi.folders import agent_folder
from ..pi.launch import INSTALL, pi_command
from ..protocol.transport.address import this_environment
from ..ui.keys import keymap_with
from ..workspace.confinement import bubblewrap
from ..workspace.project.git_config import saved_protection
from ..workspace.runner import Git
from .arguments import json_option
from .connection import address
from .disk_report import disk_report
from .printing import say, say_json


def _pi(environment: Environment) -> str:
    command = " ".join(pi_command(environment))
    if version := probe.pi_version(environment):
        return f"{version} ({command})"
    raise Refusal(
        f"`{command} --version` fails. Run it to see why, or reinstall with `{INSTALL}`.", Code.NOT_SET_UP
    )


def _node(environment: Environment) -> str:
    """Checks Node, which does not matter if Pi runs without it."""
    try:
        return probe.node_version(environment)
    except Refusal as refusal:
        try:
            _pi(environment)
        except Refusal:
            raise refusal from None
        return "Pi brings its own"


def _models(environment: Environment) -> str:
    if models := probe.models(environment, environment.cwd):
        return f"{len(models)} available, such as {models[0]}"
    raise Refusal("`pi --list-models` fails. Run it to see why.", Code.NOT_SET_UP)


def _store(_: Environment) -> str:
    root = address().root
    if os.path.lexists(root / FENCE_BADGE):
        return f"{root}, which is read-only behind this fence"
    nearest = next(folder for folder in (root, *root.parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise Refusal(
            f"{nearest} is not a folder that you can write to. Set AGENT_BOARD_ROOT to one.", Code.NOT_SET_UP
        )
    if shutil.disk_usage(nearest).free < 10_000_000:
        raise Refusal(f"The disk of {root} is full. Free some space.", Code.NOT_SET_UP)
    count, warnings = store.inspect(root)
    if warnings:
        raise Refusal(" ".join(warnings), Code.NOT_SET_UP)
    return f"{plural(count, 'session')} in {root}"


def _settings(_: Environment) -> str:
    root = address().root
    keymap_with(load_settings(root).keys, settings_file(root))
    return str(settings_file(root)) if settings_file(root).exists() else "the defaults"


def _agents(environment: Environment) -> str:
    """Counts the agents. One that is skipped keeps nothing else from working, so it is only mentioned."""
    catalogue = load_agents(agent_folder(environment), environment.cwd)
    return " ".join((f"{len(catalogue.agents)} available.", *catalogue.problems))


def _wanted(environment: Environment) -> tuple[bool, bool]:
    """Returns whether sessions here are to be confined, and whether fenced."""
    saved, settings = saved_protection(Git(environment.cwd, environment.variables)), Settings()
    # The check of the settings reports a wrong file.
    with suppress(Refusal):
        settings = load_settings(address().root)
    return (
        settings.sandbox if saved.sandbox is None else saved.sandbox,
        settings.fence if saved.fence is None else saved.fence,
    )


def _fence(environment: Environment) -> str:
    """Says which protection sessions in worktrees have. Having no fence is no fault."""
    instead = (
        "Shell commands can write to your checkout, so its uncommitted files are recorded before each run."
    )
    if os.path.lexists(address().root / FENCE_BADGE):
        return "on: this command runs behind it"
    if why := bubblewrap.why_not(environment.variables):
        return f"off, and not available. {why} {instead}"
    if not _wanted(environment)[1]:
        return f"off, by your settings. {instead}"
    return "on: a session in a worktree can't write to your checkout, the store or other worktrees"


def _sandbox(environment: Environment) -> str:
    """Tries bubblewrap. Its absence is a fault only where the settings confine sessions."""
    is_wanted, why = _wanted(environment)[0], bubblewrap.why_not(environment.variables)
    if why and is_wanted:
        raise Refusal(f"Sessions are to be confined. {why}", Code.NOT_SET_UP)
    if why:
        return f"off, and not available. {why}"
    return f"{'on' if is_wanted else 'available'} ({shutil.which('bwrap')})"


_CHECKS: dict[str, Callable[[Environment], str]] = {
    "Pi": _pi,
    "Node": _node,
    "git": probe.git_version,
    "models": _models,
    "store": _store,
    "settings": _settings,
    "agents": _agents,
    "extension": registration.describe,
    "fence": _fence,
    "sandbox": _sandbox,
}


def _report_on_disk(*, as_json: bool) -> dict[str, object]:
    """Returns the result for the disk, which never fails, and prints it unless JSON is wanted."""
    report = disk_report(address().root, this_environment())
    if not as_json:
        say(f"{'ok':4}  {'disk':9}  {report.summary}{':' if report.removable else ''}")
        for line in report.lines():
            say(f"{'':6}{line}")
    removable = [asdict(each) for each in report.removable]
    return {
        "check": "disk",
        "ok": True,
        "detail": report.summary,
        "bytes": report.bytes,
        "removable": removable,
    }


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the set-up, and say how much disk the worktrees take.

    It looks at Pi, Node, git, the models, the store, the fence and confinement.
    """
    environment, results = this_environment(), []
    for name, check in _CHECKS.items():
        try:
            ok, detail = True, check(environment)
        except Refusal as refusal:
            ok, detail = False, str(refusal)
        results.append({"check": name, "ok": ok, "detail": detail})
        if not as_json:
            say(f"{'ok' if ok else 'FAIL':4}  {name:9}  {detail}")
    # Without all of its rows, a worktree that is in use could pass for one that nobody has.
    is_fenced = os.path.lexists(address().root / FENCE_BADGE)
    if not is_fenced and all(result["ok"] for result in results if result["check"] == "store"):
        results.append(_report_on_disk(as_json=as_json))
    if as_json:
        say_json(results)
    if failed := [str(result["check"]) for result in results if not result["ok"]]:
        raise Refusal(f"Not ready: {', '.join(failed)}. The remedies are above.", Code.NOT_SET_UP)
