"""Runs the hooks that git would have run, where the board does a git command's work in smaller steps."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from .files import read_text
from .runner import Git, reason_in

# The hooks that git would run for the commands that the board gives `without_hooks`.
_EVENTS = ("reference-transaction", "post-index-change", "post-checkout")


def without_hooks(git: Git) -> Git:
    """The first setting covers hooks that are files, and the others those in git's config."""
    return git.using(f"core.hooksPath={os.devnull}", *(f"hook.{event}.enabled=false" for event in _EVENTS))


def has_hook(git: Git, *names: str, folder: Path | None = None) -> bool:
    """True if there is a hook for one of these events, as a file or in git's config."""
    folder = folder or git.path_of("hooks")
    if any(os.access(folder / name, os.X_OK) for name in names):
        return True
    return git.look_up("config", "--get-regexp", r"^hook\..*\.event$", f"^({'|'.join(names)})$") is not None


def has_own_post_checkout(git: Git) -> bool:
    """True if the user has a post-checkout hook, other than those of Git LFS and Husky that make nothing."""
    folder = git.path_of("hooks")
    lines = [line for line in read_text(folder / "post-checkout").splitlines() if line and line[0] != "#"]
    is_huskys_alone = folder.name == "_" and not (folder.parent / "post-checkout").exists()
    is_idle = is_huskys_alone or (
        lines and all(re.match(r"(command -v git-lfs|git lfs) ", each) for each in lines)
    )
    return has_hook(git, "post-checkout", folder=Path(os.devnull) if is_idle else folder)


def without_monitor(git: Git) -> Git:
    """Returns git without its file system monitor, a hook or daemon that `without_hooks` leaves on."""
    return git.using("core.fsmonitor=false")


def hooks_in_checkout(checkout: Path, hooks: Path) -> list[Path]:
    """Returns the part of a checkout that its hooks need, if core.hooksPath names a folder in it.

    Git looks for that folder in each worktree, and it is often ignored.
    """
    root = checkout.resolve()
    if hooks == root or not hooks.is_relative_to(root) or hooks.is_relative_to(root / ".git"):
        return []
    folder = hooks.relative_to(root)
    # Husky's hooks in .husky/_ only call the user's, which are one folder up.
    return [folder.parent if folder.name == "_" and len(folder.parts) > 1 else folder]


def run_hook(git: Git, name: str, arguments: Sequence[str]) -> str | None:
    """Runs one of the checkout's hooks, if it has that one. Returns a sentence if it failed."""
    status, _, errors = git.attempt("hook", "run", "--ignore-missing", name, "--", *arguments)
    if not status:
        return None
    said = reason_in(errors[-300:])
    return f"The {name} hook exited with status {status}{said and ': '}{said}."
