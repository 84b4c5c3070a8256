"""Reading a checkout, without changing it."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ..domain.errors import Code, Refusal
from ..domain.session.record import Session
from ..domain.worktree import Changes, Checkout, FileChange, Seed
from .runner import Git, GitFailed

_PATHS_KEPT = 300
_DIFF = ("diff", "--no-ext-diff", "--no-color")


def find_checkout(git: Git) -> Checkout | None:
    if not any((folder / ".git").exists() for folder in (git.folder, *git.folder.parents)):
        return None
    asked = (
        "--path-format=absolute",
        "--show-toplevel",
        "--git-common-dir",
        "HEAD",
        "--symbolic-full-name",
        "HEAD",
    )
    _, output, errors = git.query("rev-parse", *asked)
    if "not a git repository" in errors:
        return None
    if len(lines := output.split("\n")) < 2:
        raise Refusal(
            f"git can't read {git.folder}: {errors.strip()} Put that right, or choose another directory.",
            Code.GIT_FAILED,
        )
    root, common, *position = lines
    repo = str(Path(common).parent) if Path(common).name == ".git" else root
    if len(position) < 2:
        return Checkout(root, repo, None, None)
    head, name = position
    return Checkout(root, repo, head, name.removeprefix("refs/heads/") if name != "HEAD" else None)


def uncommitted(git: Git, except_for: tuple[str, ...] = (), *, submodules: bool = True) -> list[str]:
    """Returns the paths that are changed, staged or untracked."""
    which = ("--untracked-files=all", f"--ignore-submodules={'none' if submodules else 'all'}")
    entries = git.names("status", "--porcelain", "-z", "--no-renames", *which)
    return [entry[3:] for entry in entries if entry[3:] not in except_for]


def stage_all(git: Git, except_for: tuple[str, ...], *options: str) -> None:
    git("add", "--all", *options)
    on_paths(git, except_for, "reset", "--quiet")


def on_paths(git: Git, paths: Collection[str], *command: str) -> None:
    # Given none, git would take them all.
    if paths:
        listed = "\0".join(f":(literal){path}" for path in paths)
        git(*command, "--pathspec-from-file=-", "--pathspec-file-nul", stdin=listed)


def work_so_far(git: Git, except_for: tuple[str, ...]) -> Seed:
    with git.scratch_index() as scratch:
        stage_all(scratch, except_for)
        return Seed(git("rev-parse", "--verify", "HEAD"), scratch("write-tree"))


def changes(git: Git, session: Session) -> Changes:
    files = []
    for entry in filter(None, _compare(git, session, "--numstat", "-z", "--no-renames").split("\0")):
        added, removed, path = entry.split("\t", 2)
        # A binary file has dashes.
        files.append(FileChange(path, int(added.strip("-") or 0), int(removed.strip("-") or 0)))
    added_lines, removed_lines = sum(file.added for file in files), sum(file.removed for file in files)
    return Changes(len(files), added_lines, removed_lines, tuple(files[:_PATHS_KEPT]))


def diff(git: Git, session: Session) -> str:
    return _compare(git, session, "--src-prefix=a/", "--dst-prefix=b/", "--submodule=diff")


def _compare(git: Git, session: Session, *options: str) -> str:
    """Everything since the base: committed or not, tracked or not."""
    worktree = session.work.worktree
    base = session.work.base or git.at(worktree.source if worktree else git.folder)(
        "hash-object", "-t", "tree", "--stdin"
    )
    if worktree and not git.folder.exists():
        return git.at(session.work.project)(*_DIFF, *options, base, f"refs/heads/{worktree.branch}", "--")
    if worktree and worktree.target:
        # What came in from the target branch is not this session's work.
        tip = "MERGE_HEAD" if git.commit("MERGE_HEAD") else "HEAD"
        shared = git.look_up("merge-base", tip, f"refs/heads/{worktree.target}")
        base = shared if shared and shared != base and git.contains(shared, base) else base
    with git.scratch_index() as scratch:
        # Git refuses a nested repository that has no commit; the rest still counts.
        with suppress(GitFailed):
            stage_all(scratch, worktree.copied if worktree else (), "--intent-to-add", "--ignore-errors")
        return scratch(*_DIFF, *options, base, "--")
