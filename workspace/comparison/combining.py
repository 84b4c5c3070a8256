"""Computes a merge apart from any checkout, so that a conflict never reaches the user's."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...domain.text import one_line
from ...domain.worktree import Worktree
from .. import furnishings
from ..hooks import without_hooks, without_monitor
from ..remotes.strangers import is_free_of_strangers
from ..runner import OWN_IDENTITY, Git, GitFailed

_UNKNOWN_OPTION = 129
_ATTRIBUTES = ":(top,glob)**/.gitattributes"


class Conflict(Exception):
    def __init__(self, files: list[str], base: str | None, tree: str, sides: list[str]) -> None:
        self.files = files
        # The merged tree, with conflict markers.
        self.tree = tree
        # What the markers call the two sides.
        self.sides = sides
        # The merge base, if it was given and not git's own choice.
        self.base = base


def lost_base(git: Git, target_tip: str, work_tip: str, base: str | None) -> str | None:
    """Returns the commit that work began on if the target has lost it since, by a reset or an amend.

    An ordinary merge would bring that commit back, unseen in the session's diff.
    """
    is_lost = base and not git.contains(target_tip, base) and git.contains(work_tip, base)
    return base if is_lost else None


def merged_tree(
    git: Git, target_tip: str, work_tip: str, base: str | None = None, *, attributes_of: str | None = None
) -> str:
    """Returns the tree of a merge, or raises `Conflict`. With `base`, only the changes since that count."""
    sides = [target_tip, work_tip]
    if base:
        # `merge-tree` can be told its base only from git 2.40 on.
        anonymous = git.using(**OWN_IDENTITY)
        sides = [anonymous("commit-tree", "-p", base, f"{side}^{{tree}}", stdin="side") for side in sides]
    with _with_attributes_of(git, attributes_of or target_tip) as merger:
        status, output, errors = merger.attempt(
            "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", *sides
        )
    tree, *files = output.rstrip("\0").split("\0")
    if status == 1 and tree:
        # Git moves a file that is in a folder's way to a name that ends with its commit.
        files = [file.removesuffix(f"~{sides[0]}").removesuffix(f"~{sides[1]}") for file in files]
        raise Conflict(files, base, tree, sides)
    if status:
        raise GitFailed("merging needs git 2.38 or newer" if status == _UNKNOWN_OPTION else one_line(errors))
    return tree


@contextmanager
def _with_attributes_of(git: Git, commit: str) -> Iterator[Git]:
    """Yields git among a commit's .gitattributes. It reads those around it, which may be another branch's."""
    if not git.attempt("diff-index", "--name-only", commit, "--", _ATTRIBUTES)[1]:
        yield git
        return
    with tempfile.TemporaryDirectory() as folder:
        (files := Path(folder, "files")).mkdir()
        plain = without_hooks(without_monitor(git)).using(
            "core.sparseCheckout=false", "core.splitIndex=false"
        )
        apart = plain.with_files_in(files, Path(folder, "index"))
        apart("read-tree", commit)
        apart("checkout-index", "-z", "--stdin", stdin=apart("ls-files", "-z", "--", _ATTRIBUTES))
        # A merge driver may be one of the commit's scripts, by a relative path.
        drivers = git.look_up("config", "--get-regexp", r"^merge\..*\.driver$") or ""
        scripts = {word.removeprefix("./") for word in drivers.split()} & set(apart.names("ls-files", "-z"))
        if scripts and not is_free_of_strangers(git, scripts):
            scripts = set()
        apart("checkout-index", "--force", "-z", "--stdin", stdin="\0".join(scripts))
        yield apart


def start_resolving(git: Git, worktree: Worktree) -> bool:
    """Begins a merge of the target in the session's own worktree. Returns whether one is under way there."""
    if not Path(worktree.path).exists():
        return False
    tree = git.at(worktree.path)
    ref = worktree.target.ref
    if (tip := git.commit(ref)) is None:
        return False
    # By its name, for the message and the markers, unless the session has moved its own copy of the branch.
    target = ref if tree.commit(ref) == tip else tip
    furnishings.make_way(tree, target)
    tree.attempt("merge", "--no-commit", "--no-ff", target)
    return tree.path_of("MERGE_HEAD").exists()
