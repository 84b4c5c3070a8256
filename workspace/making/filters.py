"""Checks files out although one of the user's filters fails.

A filter may be a script in the repository that is not there yet, or need a server that can't be reached. So
its files are first written as git stores them, and it is tried again once the worktree has all else.
"""

from ..git_folders import git_folder
from ..own_config import read_settings
from ..runner import Git, reason_in

# This file, in the worktree's git folder, says that a filter failed.
_MARK = "board-unfiltered"
_HAS_A_FILTER = ":(exclude,attr:!filter)"


def write_files(tree: Git, *command: str) -> None:
    """Runs a git command that checks files out. It raises `GitFailed` unless only a filter was at fault."""
    status, _, errors = tree.attempt(*command)
    if status:
        _without_filters(tree)(*command)
    # A filter that is not `required` fails with no more than a message.
    if status or "error: " in errors:
        (git_folder(tree.folder) / _MARK).touch()


def filter_again(tree: Git) -> str | None:
    """Gives the filters another try if one failed. Returns a note if one still does."""
    mark = git_folder(tree.folder) / _MARK
    if not mark.exists():
        return None
    entries = tree.names("ls-files", "-z", "-t", "--", _HAS_A_FILTER)
    # Each is a tag, a space and the path. A sparse checkout leaves out those with an S.
    paths = {entry[2:] for entry in entries if entry[0] != "S"}
    paths -= set(_without_filters(tree).names("diff", "--name-only", "-z", "--no-renames"))
    lenient = tree.using(*(f"filter.{name}.required=false" for name in _filters(tree)))
    for path in paths:
        (tree.folder / path).unlink(missing_ok=True)
    status, _, errors = lenient.attempt("checkout-index", "--index", "-z", "--stdin", stdin="\0".join(paths))
    if status:
        # Git gives up on all if a long-running filter does not even start.
        unwritten = tree("ls-files", "-z", "--deleted", "--", _HAS_A_FILTER)
        _without_filters(tree)("checkout-index", "--index", "-z", "--stdin", stdin=unwritten)
    if status or "error: " in errors:
        return f"A filter failed, so some files are as git stores them: {reason_in(errors[:300])}."
    mark.unlink()
    return None


def _filters(git: Git) -> set[str]:
    keys = (key.removeprefix("filter.") for key in read_settings(git) if key.startswith("filter."))
    return {key.rpartition(".")[0] for key in keys}


def _without_filters(git: Git) -> Git:
    off = ("smudge=", "clean=", "process=", "required=false")
    return git.using(*(f"filter.{name}.{setting}" for name in _filters(git) for setting in off))
