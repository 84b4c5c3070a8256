"""Runs the hooks that git would have run, where the board does a git command's work in smaller steps."""

import os
from collections.abc import Callable, Sequence

from .runner import Git, reason_in


def run_hook(git: Git, name: str, arguments: Callable[[], Sequence[str]], *, inside: Git) -> str | None:
    """Runs the hook that `git` has, if any, in the checkout `inside`. Returns a sentence if it failed."""
    hooks = git.path_of("hooks")
    if not os.access(hooks / name, os.X_OK):
        return None
    # A relative core.hooksPath would be looked for in the other checkout.
    if inside.path_of("hooks") != hooks:
        inside = inside.using(f"core.hooksPath={hooks}")
    status, _, errors = inside.attempt("hook", "run", name, "--", *arguments())
    if not status:
        return None
    said = reason_in(errors[-300:])
    return f"The {name} hook exited with status {status}{said and ': '}{said}."
