"""Runs the few git commands on which `Git` itself relies. They run no hook, and are never enclosed."""

import os
import subprocess
from collections.abc import Mapping

from ...domain.environment import without_git_location
from ...domain.errors import Code, Refusal
from ...domain.text import one_line
from ..durability import GIT_SETTINGS

_TIMEOUT = 60
# The first setting covers hooks that are files, and the second those in git's config.
WITHOUT_HOOKS = ("-c", f"core.hooksPath={os.devnull}", "-c", "hook.reference-transaction.enabled=false")
DURABLY = tuple(word for key, value in GIT_SETTINGS for word in ("-c", f"{key}={value}"))


def plain_git(
    variables: Mapping[str, str], *arguments: str, stdin: str = "", may_find_nothing: bool = False
) -> str:
    """Returns the command's output, or refuses. `git config` exits with 1 where it finds nothing."""
    try:
        done = subprocess.run(
            ["git", *WITHOUT_HOOKS, *DURABLY, *arguments],
            env=without_git_location(variables),
            cwd="/",
            input=os.fsencode(stdin),
            capture_output=True,
            timeout=_TIMEOUT,
            start_new_session=True,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise Refusal(f"git took over {_TIMEOUT} s", Code.GIT_FAILED) from None
    if done.returncode and not (may_find_nothing and done.returncode == 1):
        raise Refusal(one_line(os.fsdecode(done.stderr), 400).removeprefix("fatal: "), Code.GIT_FAILED)
    return os.fsdecode(done.stdout)
