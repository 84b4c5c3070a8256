"""Makes the commits that take work to its target, apart from any checkout.

History keeps its usual shape: a fast-forward where that is possible, and otherwise one commit.
"""

import os
import tempfile
from functools import cached_property
from pathlib import Path

from attrs import frozen

from ...domain.errors import Code, Refusal
from ...domain.repository.landing_texts import commit_message
from ...domain.repository.operations import Merging
from ..comparison.arrival import has_arrived
from ..comparison.combining import Conflict, lost_base, merged_tree
from ..hooks import run_hook
from ..publishing.foreign_commits import refuse_to_squash_upstream
from ..runner import DURABLE, Git


@frozen
class Tip:
    commit: str
    tree: str
    # The work that it added had begun on commits that the target has lost, and came without them.
    is_transplanted: bool = False


def tip_at(git: Git, commit: str) -> Tip:
    return Tip(commit, git("rev-parse", f"{commit}^{{tree}}"))


class CommitMaker:
    """Makes commits as the user's own `git merge` would: through their message hooks, and signed."""

    def __init__(self, git: Git) -> None:
        self.git = git.using(*DURABLE)

    def extend(self, onto: Tip, merge: Merging) -> Tip:
        """Returns the tip that has a merge's work too, which is `onto` if that has it already.

        It raises `Conflict`, or a refusal from a hook.
        """
        assert merge.offer
        work, known = merge.offer.tip, merge.offer.arrived_in

        def has_landed_by_hand() -> bool:
            return not merge.reverts and has_arrived(self.git, merge.worktree, onto.commit, work, known)

        # Looking for that takes a dozen commands, so it is done only when something suggests it.
        if known and has_landed_by_hand():
            return onto
        try:
            tip = self._extend(onto, merge)
        except Conflict:
            if has_landed_by_hand():
                return onto
            raise
        return onto if tip != onto and tip.tree == onto.tree and has_landed_by_hand() else tip

    def _extend(self, onto: Tip, merge: Merging) -> Tip:
        assert merge.offer
        git, work, base = self.git, merge.offer.tip, merge.offer.base
        if merge.reverts:
            return self._as_one_commit(onto, merged_tree(git, onto.commit, work, base), merge)
        shared = git.attempt("merge-base", onto.commit, work)[1]
        if shared == work:
            return onto
        lost = None if shared == base else lost_base(git, onto.commit, work, base)
        if lost or merge.request.squash:
            refuse_to_squash_upstream(git, merge.worktree, work, [onto.commit, *filter(None, [lost])])
            tip = self._as_one_commit(onto, merged_tree(git, onto.commit, work, lost), merge)
            return Tip(tip.commit, tip.tree, is_transplanted=bool(lost) and tip != onto)
        if shared == onto.commit:
            return tip_at(git, work)
        tree = merged_tree(git, onto.commit, work)
        return Tip(self.commit(tree, [onto.commit, work], commit_message(merge, is_merge_commit=True)), tree)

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
        return Tip(self.commit(tree, [onto.commit], commit_message(merge, is_merge_commit=False)), tree)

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
        hooks = self.git.path_of("hooks")
        return any(os.access(hooks / name, os.X_OK) for name in ("prepare-commit-msg", "commit-msg"))

    @cached_property
    def _signing(self) -> list[str]:
        return ["-S"] if self.git.look_up("config", "--type=bool", "commit.gpgSign") == "true" else []
