"""Defines the *base* of a worktree's work: the commit from which `diff`, the row, `push` and `merge` count.

It has all in the worktree that is not the session's to land:

- the commit that it began on
- what it has taken in from its target, or from the target's upstream
- work that it has in common with another worktree, which has landed
- its own earlier commits, if their content has reached the target, as by a squashed pull request

Where no one commit has all that, one is made. In each function, `git` is at the main checkout.
"""

import tempfile
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from ...domain.worktree import LandedSeed, Seed, Worktree
from ..checkouts import take_into_index
from ..hooks import without_hooks
from ..own_git.folder import OwnGit
from ..runner import AT_A_FIXED_TIME, OWN_IDENTITY, Git
from .arrival import find_arrival
from .combining import Conflict, merged_tree
from .commits import commits_made_in, upstreams_of
from .trial_merges import open_trial

# So many of the session's latest commits are looked for in the target.
_MOST_SOUGHT = 50
# A row's changes are counted after each tool, and the slow answers here depend on commits alone.
_ANSWERS_KEPT = 2000
_answers: dict[tuple[str, str, str], str] = {}


def base_for(
    git: Git, worktree: Worktree, tips: Sequence[str], target: str | None, *, with_arrived: bool = True
) -> str:
    """`tips` are the worktree's commit and any that it is merging, and `target` is its target's commit."""
    assert worktree.base
    if list(tips) == [worktree.base] and not worktree.landed_seeds:
        return worktree.base
    git = git.borrowing(OwnGit.beside(worktree.path).folder / "objects")
    shared = target and git.merge_base(target, *tips)
    parts = [*filter(None, [shared]), *from_upstream(git, worktree, tips)]
    # The session may have left its beginning behind, by a rebase or a reset.
    if shared != worktree.base and (not parts or git.contains(tips[0], worktree.base)):
        parts.append(worktree.base)
    base = combined(git, parts)
    if target:
        base = _with_landed_seeds(git, worktree, tips, target, base)
    if not (target and with_arrived) or shared == target:
        return base
    if len(_answers) > _ANSWERS_KEPT:
        _answers.clear()
    key = tips[0], target, base
    if (arrived := _answers.get(key)) is None:
        arrived = _answers[key] = _arrived(git, worktree, *key) or ""
    return combined(git, [arrived, base]) if arrived else base


def base_to_name(git: Git, worktree: Worktree, work: str, target: str) -> str | None:
    """Returns the base if either side lacks it, so that an ordinary merge would bring more than the work."""
    base = base_for(git, worktree, [work], target) if worktree.base else None
    if base and (base == git.merge_base(target, work) or git.contains(target, base)):
        # A step that joined others has their commits only as files.
        return base if worktree.landed_seeds and not git.contains(work, base) else None
    return base


def from_upstream(git: Git, worktree: Worktree, tips: Sequence[str]) -> list[str]:
    """Returns the newest commits that the worktree has taken in from its target's upstream."""
    tree = git.at(worktree.path) if Path(worktree.path, ".git").exists() else git
    found = {
        git.look_up("merge-base", each, *tips) for each in upstreams_of(tree, worktree.target.branch).values()
    }
    found -= {None, worktree.base}
    # It may have pushed there.
    return sorted(filter(None, found - commits_made_in(tree) if found and tree is not git else found))


def _with_landed_seeds(git: Git, worktree: Worktree, tips: Sequence[str], target: str, base: str) -> str:
    lacked: list[LandedSeed] = []
    taken_in: list[LandedSeed] = []
    for landed in worktree.landed_seeds:
        commit = landed.landed_in
        if git.contains(target, commit) and git.look_up("cat-file", "-e", landed.seed.tree) is not None:
            # Once the worktree has taken that commit in, it has the work as that ended up.
            (taken_in if any(git.contains(tip, commit) for tip in tips) else lacked).append(landed)
    if lacked and taken_in:
        # Or a seed that has grown out of one of these would conflict with it.
        had = (_part_that_landed(git, worktree, each) for each in taken_in)
        base = stand_in_commit(git, f"{base}^{{tree}}", *dict.fromkeys((base, *had)))
    return combined(git, [base, *(_part_that_landed(git, worktree, each) for each in lacked)])


def _part_that_landed(git: Git, worktree: Worktree, landed: LandedSeed) -> str:
    """Returns a commit with the seed, but for files that did not land, or that either side discarded."""
    seed, names = landed.seed, ("diff-tree", "-r", "-z", "--name-only", "--no-renames")
    start = git.look_up("merge-base", seed.head, str(worktree.base)) or seed.head
    in_seed = set(git.names(*names, start, seed.tree))
    left = in_seed.difference(git.names(*names, start, landed.landed_in))
    left |= in_seed & {*landed.discarded, *OwnGit.beside(worktree.path).discarded_paths()}
    if not left:
        return commit_of(git, seed)
    with tempfile.TemporaryDirectory() as folder:
        index = without_hooks(git).using("core.splitIndex=false", GIT_INDEX_FILE=f"{folder}/index")
        index("read-tree", seed.tree)
        take_into_index(index, seed.tree, start, left.__contains__)
        return stand_in_commit(git, index("write-tree"), commit_of(git, seed) if seed.commit else seed.head)


def _arrived(git: Git, worktree: Worktree, tip: str, target: str, base: str) -> str | None:
    """Returns the newest of the session's commits with which all its work so far is in the target."""
    log = ("log", "--format=%x01%H", "--name-only", "-z", "--no-renames", "--no-show-signature")
    entries = git(*log, "--first-parent", f"-{_MOST_SOUGHT}", tip, f"^{base}", f"^{target}", "--").split(
        "\x01"
    )[1:]
    if not entries:
        return None
    on_target = {name.lstrip("\n") for name in git(*log, target, f"^{tip}", "--").split("\0")}
    candidates = []
    for entry in entries:
        commit, *names = (name.lstrip("\n") for name in entry.split("\0") if name)
        # Work can have arrived only if the target has touched each of its files.
        if on_target.intersection(names) and on_target.issuperset(_changed_by(git, commit, base)):
            candidates.append(commit)
    if not candidates:
        return None
    arrived = None
    with open_trial(git, worktree) as trial:
        # Each counts from the last, or one that takes back a part of what has arrived would pass too.
        for commit in reversed(candidates):
            start = arrived or git.look_up("merge-base", commit, base)
            if start and find_arrival(trial, target, commit, since=start):
                arrived = commit
    return arrived


def _changed_by(git: Git, commit: str, base: str) -> list[str]:
    return git.names("diff", "--name-only", "-z", "--no-renames", f"{base}...{commit}", "--")


def without_commits(git: Git, commit: str, since: str, unwanted: Collection[str]) -> str:
    """Returns a commit like `commit`, with those of its latest taken back that are `unwanted` and still can
    be.

    A push to an existing branch makes the session's own commits part of its target.
    """
    commits = git("rev-list", "--topo-order", "--no-merges", commit, f"^{since}", "--").split()
    own = tuple(each for each in commits if each in unwanted)
    if own and len(own) == len(commits):
        return since
    key = commit, since, " ".join(own)
    if key not in _answers:
        result = commit
        for each in own:
            with suppress(Conflict):
                result = reverted(git, result, each)
        _answers[key] = result
    return _answers[key]


def reverted(git: Git, commit: str, unwanted: str) -> str:
    """Returns a commit for no branch that takes one back. Raises `Conflict`."""
    return stand_in_commit(git, merged_tree(git, commit, f"{unwanted}^", unwanted), commit)


def combined(git: Git, commits: list[str]) -> str:
    """Returns a commit that has all of these. One that conflicts with an earlier one is left out."""
    commits = list(dict.fromkeys(commits))
    if len(commits) > 1:
        newest = git("merge-base", "--independent", *commits).split()
        commits = [each for each in commits if each in newest]
    so_far, *others = commits
    for other in others:
        with suppress(Conflict):
            so_far = stand_in_commit(git, merged_tree(git, so_far, other), so_far, other)
    return so_far


def commit_of(git: Git, seed: Seed) -> str:
    """Returns the commit that stands for a seed, which is always the same one."""
    if seed.commit and git.commit(seed.commit):
        return seed.commit
    is_committed = git("rev-parse", f"{seed.head}^{{tree}}") == seed.tree
    return seed.head if is_committed else stand_in_commit(git, seed.tree, seed.head)


def stand_in_commit(git: Git, tree: str, *parents: str) -> str:
    """Makes a commit that is for no branch, and is the same whenever it is made."""
    options = [word for parent in parents for word in ("-p", parent)]
    fixed = git.using(**OWN_IDENTITY, **AT_A_FIXED_TIME)
    return fixed("commit-tree", "--no-gpg-sign", "-m", "The base of a session's work", *options, tree)
