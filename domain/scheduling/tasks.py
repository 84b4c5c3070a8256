"""A task as a client dispatches it, and what makes one acceptable."""

import math
import re

from attrs import Factory, frozen

from .. import limits
from ..errors import Code, Refusal
from ..pi_tools import READ_ONLY_TOOLS
from ..session.parts.launch import Launch
from ..text import one_line

THINKING_LEVELS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")


@frozen
class Task:
    # Chosen by the dispatcher, who can then repeat the request safely.
    id: str
    prompt: str
    cwd: str
    name: str | None = None
    tags: tuple[str, ...] = ()
    launch: Launch = Factory(Launch)
    # None leaves it to the isolation setting and to who else is there.
    worktree: bool | None = None
    # The user vouches for the project's own files.
    trust: bool = False
    # Someone is about to attach, so its first Pi should be an interactive one.
    hosted: bool = False
    after: tuple[str, ...] = ()
    # After a single session, it goes on where that one worked.
    inherit: bool = True


def check_id(session_id: str) -> None:
    if not re.fullmatch(r"[0-9a-f]{8}", session_id):
        raise Refusal("A session id is eight hexadecimal digits. Send a random one.", Code.INVALID)


def check(task: Task) -> None:
    limits.checked_text(task.prompt, "prompt")
    check_id(task.id)
    launch = task.launch
    if launch.model is not None and not re.fullmatch(r"[^-\s\0][^\0]*", launch.model):
        raise Refusal(f"“{one_line(launch.model)}” is not a model. See `pi --list-models`.", Code.INVALID)
    if launch.thinking not in (None, *THINKING_LEVELS):
        raise Refusal(f"Unknown thinking level. Choose from {', '.join(THINKING_LEVELS)}.", Code.INVALID)
    for tool in launch.tools or ():
        if not re.fullmatch(r"[+-]?[\w*][\w*.:-]*", tool):
            raise Refusal(
                f"“{one_line(tool)}” is not a tool's name. List names such as read,bash,edit.", Code.INVALID
            )
    if launch.read_only and (writers := set(launch.tools or ()) - set(READ_ONLY_TOOLS)):
        raise Refusal(
            f"--read-only rules out {', '.join(sorted(writers))}. Drop one flag or the other.", Code.INVALID
        )
    if launch.shell is not None and ("\0" in launch.shell or launch.agent or launch.model or launch.check):
        raise Refusal("A shell job is one command, with no agent, model or check. Drop those.", Code.INVALID)
    for flag, limit in (
        ("--timeout", launch.timeout),
        ("--budget", launch.budget),
        ("The stall limit", launch.stall),
    ):
        if limit is not None and not 0 < limit < math.inf:
            raise Refusal(f"{flag} must be a number above 0. Give one, or leave it out.", Code.INVALID)
