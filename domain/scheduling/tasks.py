"""Checks that a task is acceptable."""

import math
import re

from .. import images, limits
from ..errors import Code, OptionRefusal, Refusal
from ..pi_tools import READ_ONLY_TOOLS
from ..session import pi_commands
from ..task import Launch, Task
from ..text import one_line
from ..thinking import THINKING_LEVELS


def check_id(session_id: str) -> None:
    if not re.fullmatch(r"[0-9a-f]{8}", session_id):
        raise Refusal("A session id is eight hexadecimal digits. Send a random one.", Code.INVALID)


def check(task: Task) -> None:
    """Refuses a task with a prompt, id or setting that can't be used."""
    limits.checked_text(task.prompt, "prompt")
    if not task.launch.shell:
        pi_commands.check_prompt(task.prompt)
    elif task.images:
        raise Refusal("A shell job has no model to show an image to. Drop it.", Code.INVALID)
    images.check_all(task.images)
    check_id(task.id)
    check_launch(task.launch)
    _check_branches(task)


def _check_branches(task: Task) -> None:
    if task.pr is not None and (task.pr < 1 or task.pr >= 2**31 or (task.base, task.branch) != (None, None)):
        raise Refusal("--pr takes a pull request's number, and no --base or --branch.", Code.INVALID)
    if task.names_branch and task.worktree is False:
        raise OptionRefusal(
            "A session on another branch needs a worktree.", "Drop --no-worktree.", "worktree"
        )
    if task.bring_changes and (task.base or task.pr):
        raise Refusal("Your uncommitted changes can't be brought to another branch.", Code.INVALID)


def check_launch(launch: Launch) -> None:
    _check_model(launch)
    _check_tools(launch)
    _check_shell_job(launch)
    _check_limits(launch)
    if "\0" in f"{launch.check}{launch.item}":
        raise Refusal("The check or the item has a NUL, which no command can have. Remove it.", Code.INVALID)


def _check_model(launch: Launch) -> None:
    if launch.model is not None and not re.fullmatch(r"[^-\s\0][^\0]*", launch.model):
        raise Refusal(f"“{one_line(launch.model)}” is not a model. See `pi --list-models`.", Code.INVALID)
    if launch.thinking not in (None, *THINKING_LEVELS):
        raise Refusal(f"Unknown thinking level. Choose from {', '.join(THINKING_LEVELS)}.", Code.INVALID)


def _check_tools(launch: Launch) -> None:
    tools = launch.tools or ()
    for tool in tools:
        if not re.fullmatch(r"[+-]?[\w*][\w*.:-]*", tool):
            raise Refusal(
                f"“{one_line(tool)}” is not a tool's name. List names such as read,bash,edit.", Code.INVALID
            )
    writing_tools = sorted(set(tools) - set(READ_ONLY_TOOLS))
    if launch.read_only and writing_tools:
        raise Refusal(
            f"--read-only rules out {', '.join(writing_tools)}. Drop one flag or the other.", Code.INVALID
        )


def _check_shell_job(launch: Launch) -> None:
    if launch.shell is None:
        return
    has_pi_settings = launch.agent or launch.model or launch.check or launch.review or launch.assume
    if has_pi_settings or "\0" in launch.shell:
        raise Refusal(
            "A shell job is one command, with no agent, model, check or review. Drop those.", Code.INVALID
        )


def _check_limits(launch: Launch) -> None:
    by_name = {"--timeout": launch.timeout, "--budget": launch.budget, "The stall limit": launch.stall}
    for name, limit in by_name.items():
        if limit is not None and not 0 < limit < math.inf:
            raise Refusal(f"{name} must be a number above 0. Give one, or leave it out.", Code.INVALID)
