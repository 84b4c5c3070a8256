"""Puts back the stash entries that a session took from others, as all worktrees share one stash.

Git does not record who removed an entry. So one that has gone is laid at a session's door only if its changes
have turned up in that session's worktree, or if the session's own commands point to it. The user stays free
to pop and drop their entries.
"""

import json
import re
import threading
from collections.abc import Callable
from pathlib import Path

from ...domain.text import one_line
from ..git_folders import git_folder, shared_git_folder
from ..runner import Git

# This file, in git's record of the worktree, has the entries that were last seen, and where the run began.
_SEEN = "board-stash.json"
# Two sessions may both seem to have taken an entry, and it must come back once.
_PUTTING_BACK = threading.Lock()
_REMOVES_AN_ENTRY = re.compile(r"\bstash\W+(pop|drop|clear|branch)\b")
_OF_A_SESSION = re.compile(r"(WIP on|On) (agent-)?board/")


def begin_run(tree: Git, log_size: int) -> None:
    """Notes the stash as it is. `log_size` is how long the log of the session's commands is so far."""
    _remember(tree, _entries(tree), log_size)


def put_back_taken(tree: Git, branch: str, log_since: Callable[[int], str]) -> str | None:
    """Restores the entries that this run has removed and did not make. Returns a note that names them."""
    try:
        seen = json.loads(_seen_file(tree).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    with _PUTTING_BACK:
        entries = _entries(tree)
        gone = {
            commit: title
            for commit, title in seen["entries"].items()
            if commit not in entries and not title.startswith((f"WIP on {branch}:", f"On {branch}:"))
        }
        log = log_since(seen["log_size"]) if gone else ""
        taken = {commit: title for commit, title in gone.items() if _was_taken(tree, commit, title, log)}
        for commit, title in reversed(taken.items()):
            tree("stash", "store", "--quiet", f"--message={title}", commit)
    # An entry that is made on no branch during the run may be the session's own, from within a rebase.
    others = {
        commit: title
        for commit, title in entries.items()
        if commit in seen["entries"] or "(no branch):" not in title
    }
    if taken or others != seen["entries"]:
        _remember(tree, taken | others, seen["log_size"])
    if not taken:
        return None
    named = ", ".join(f"{commit[:7]} “{one_line(title, 80)}”" for commit, title in taken.items())
    return (
        f"It took from the shared stash what it had not put there: {one_line(named, 400)}. "
        "That is back in `git stash list`, and may be among its changes too."
    )


def _was_taken(tree: Git, commit: str, title: str, log: str) -> bool:
    if not tree.commit(commit):
        return False
    # Git prints the id of an entry that it drops.
    if f"({commit})" in log:
        return True
    # Sessions pop their own entries all the time, so another's needs better proof than a command.
    if _REMOVES_AN_ENTRY.search(log) and "Dropped " not in log and not _OF_A_SESSION.match(title):
        return True
    if "stash clear" in log:
        return True
    differing = ("diff", "--name-only", "-z", "--no-renames")
    stashed = set(tree.names(*differing, f"{commit}^", commit, "--"))
    changed_here = set(tree.names(*differing, "HEAD", "--"))
    return bool(stashed & changed_here - set(tree.names(*differing, commit, "--")))


def _entries(tree: Git) -> dict[str, str]:
    """Returns the title of each entry by its commit, the newest first."""
    # Most repositories have no stash. Unless refs are in a reftable, its entries are the lines of this log.
    shared = shared_git_folder(tree.folder)
    may_have_entries = (shared / "logs/refs/stash").exists() or (shared / "reftable").exists()
    if (shared / "refs").is_dir() and not may_have_entries:
        return {}
    entries = tree.names("stash", "list", "-z", "--no-show-signature", "--format=%H %gs")
    return {commit: title for commit, _, title in (entry.partition(" ") for entry in entries)}


def _seen_file(tree: Git) -> Path:
    return git_folder(tree.folder) / _SEEN


def _remember(tree: Git, entries: dict[str, str], log_size: int) -> None:
    _seen_file(tree).write_text(json.dumps({"entries": entries, "log_size": log_size}))
