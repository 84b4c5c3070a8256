"""Makes the commits that take work to its target, apart from any checkout.

History keeps its usual shape: a fast-forward where that is possible, and otherwise one commit.
"""

import os
import tempfile
from functools import cached_property
from pathlib import Path

from attrs import evolve, field, frozen

from ...domain.errors import Code, Refusal
from ...domain.repository.landing_texts import commit_message
from ...domain.repository.merging import Merging
from ...domain.worktree import Worktree
from ..comparison.arrival import has_arrived
from ..comparison.base import base_to_name, stand_in_commit
from ..comparison.combining import Conflict, merged_tree
from ..hooks import has_hook, run_hook
from ..own_git.folder import OwnGit
from ..runner import Git


@frozen
class Tip:
    commit: str
    tree: str
    # The branch of the work that it added has more than that work, which came without the rest.
    is_transplanted: bool = False
    # The worktrees whose work it has though the rows don't know that yet, each with its commit.
    landed: tuple[tuple[Worktree, str], ...] = field(default=(), eq=False)


def tip_at(git: Git, commit: str) -> Tip:
    return Tip(commit, git("rev-parse", f"{commit}^{{tree}}"))


class CommitMaker:
    """Makes commits as the user's own `git merge` would: through their message hooks, and signed."""

    def __init__(self, git: Git) -> None:
        self.git = git

    def extend(self, onto: Tip, merge: Merging) -> Tip:
        """Returns the tip that has a merge's work too, which is `onto` if that has it already.

        It raises `Conflict`, or a refusal from a hook.
        """
        assert merge.offer
        work, known = merge.offer.tip, merge.offer.arrived_in
        base = merge.offer.base if merge.reverts else self._base_to_name(onto, merge)

        def has_landed_by_hand() -> bool:
            return not merge.reverts and has_arrived(self.git, merge.worktree, onto.commit, work, base, known)

        # Looking for that takes a dozen commands, so it is done only when something suggests it.
        if known and has_landed_by_hand():
            return onto
        try:
            tip = self._extend(onto, merge, base)
        except Conflict:
            if has_landed_by_hand():
                return onto
            raise
        if tip.commit == onto.commit or (tip.tree == onto.tree and has_landed_by_hand()):
            return onto
        return evolve(tip, landed=onto.landed + (() if merge.reverts else ((merge.worktree, tip.commit),)))

    def _base_to_name(self, onto: Tip, merge: Merging) -> str | None:
        assert merge.offer
        worktree = evolve(merge.worktree, base=merge.offer.base)
        for other, landed_in in onto.landed:
            worktree = worktree.after_landing_of(
                other, landed_in, OwnGit.beside(other.path).discarded_paths()
            )
        return base_to_name(self.git, worktree, merge.offer.tip, onto.commit)

    def _extend(self, onto: Tip, merge: Merging, base: str | None) -> Tip:
        assert merge.offer
        git, work = self.git, merge.offer.tip
        if merge.reverts:
            return self._as_one_commit(onto, merged_tree(git, onto.commit, work, base), merge)
        shared = git.merge_base(onto.commit, work)
        if shared == work:
            return onto
        has_more = bool(base) or merge.offer.has_unfit_history
        if has_more or merge.request.squash:
            tip = self._as_one_commit(onto, merged_tree(git, onto.commit, work, base), merge)
            return Tip(tip.commit, tip.tree, is_transplanted=has_more and tip != onto)
        if shared == onto.commit:
            return tip_at(git, work)
        tree = merged_tree(git, onto.commit, work)
        return Tip(self.commit(tree, [onto.commit, work], commit_message(merge)), tree)

    def commit(self, tree: str, parents: list[str], message: str, *, heed_hooks: bool = True) -> str:
        """Makes a commit. Without `heed_hooks`, the hooks may edit its message but not refuse it."""
        edited, complaint = self._through_hooks(f"{message}\n", "merge" if len(parents) > 1 else "message")
        if complaint and heed_hooks:
            raise Refusal(
                f"Nothing was merged. {complaint} Give a message that it accepts with -m.", Code.GIT_FAILED
            )
        if not edited.strip():
            if heed_hooks:
                raise Refusal("Nothing was merged: a hook left the commit message empty.", Code.GIT_FAILED)
            edited = f"{message}\n"
        options = [word for parent in parents for word in ("-p", parent)]
        return self.git("commit-tree", *self._signing, *options, tree, stdin=edited)

    def _as_one_commit(self, onto: Tip, tree: str, merge: Merging) -> Tip:
        if tree == onto.tree:
            return onto
        return Tip(self.commit(tree, [onto.commit], commit_message(merge)), tree)

    def _through_hooks(self, message: str, source: str) -> tuple[str, str | None]:
        """Returns the message as the hooks leave it, and a sentence if one of them failed."""
        if not self._has_message_hooks:
            return message, None
        git = self.git
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "COMMIT_EDITMSG")
            file.write_bytes(os.fsencode(message))
            complaint = run_hook(git, "prepare-commit-msg", [str(file), source])
            complaint = complaint or run_hook(git, "commit-msg", [str(file)])
            return git("stripspace", stdin=os.fsdecode(file.read_bytes())) + "\n", complaint

    @cached_property
    def _has_message_hooks(self) -> bool:
        return has_hook(self.git, "prepare-commit-msg", "commit-msg")

    @cached_property
    def _signing(self) -> list[str]:
        return ["-S"] if self.git.look_up("config", "--type=bool", "commit.gpgSign") == "true" else []


class TrialCommitMaker(CommitMaker):
    """Makes the same trees in commits that are in nobody's name, and that no hook hears of."""

    def commit(self, tree: str, parents: list[str], message: str, *, heed_hooks: bool = True) -> str:
        return stand_in_commit(self.git, tree, *parents)
