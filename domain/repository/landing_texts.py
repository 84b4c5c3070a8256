"""Words how a merge ended, for its row and for the model that is asked to put it right."""

from collections.abc import Sequence

from ..errors import Code, Refusal
from ..failure import Failure
from ..session.parts.landing import Landing
from ..text import one_line
from ..worktree import Target, Worktree
from .halving import Rejection
from .merging import Merging
from .offers import TurnedBack

# This many characters at the end of a failed check's output stay on the row.
_OUTPUT_KEPT = 2000
_ADVICE_TO_FORCE = "--force skips the check."


def commit_message(merge: Merging) -> str:
    """Returns the message of the commit that takes a merge to its target."""
    assert merge.offer
    if merge.reverts and not merge.request.message:
        return f'Revert "{merge.offer.title}"\n\nThis reverts what landed as {merge.offer.base}.'
    return merge.offer.message or merge.request.message or merge.offer.title


def conflict(merge: Merging, files: Sequence[str], lost_base: str | None) -> TurnedBack:
    """`lost_base` is the work's base, if the target lacks that."""
    target, listed = merge.worktree.target, one_line(", ".join(files), 600)
    details = {"target": target.branch, "files": list(files)}
    if merge.reverts:
        text = f"Nothing was reverted: later work on {target} changed {listed} too. Revert it by hand."
        return TurnedBack(merge.id, Failure(text, Code.CONFLICT, details))
    cause = f"It builds on {lost_base[:8]}, which is not on {target}, and" if lost_base else "It"
    advice = _advice(merge, "resolve that")
    pull = f"If {target} is behind its upstream, pull and merge again." if lost_base else ""
    if pull:
        advice = f"{pull} Otherwise: {advice}"
    cause = f"{cause} conflicts with {target} in {listed}. Your checkout is unchanged."
    text = f"{cause} {advice}"
    details |= {"lost_base": lost_base} if lost_base else {}
    if _has_model(merge):
        details["cause"] = f"{cause} {pull}".strip()
    return TurnedBack(merge.id, Failure(text, Code.CONFLICT, details), is_resolvable=_has_model(merge))


def failed_check(merge: Merging, rejection: Rejection, output: str) -> TurnedBack:
    target, check = merge.worktree.target, rejection.trial.check
    command, nothing = one_line(check.command), "reverted" if merge.reverts else "merged"
    # A session's own check may test what it added, and so be bound to fail without its work.
    is_blameless = rejection.target_fails and check.owner is None
    advice = ""
    if is_blameless:
        cause = (
            f"{target} fails its check (`{command}`) by itself, so this work is not to blame. "
            f"Put {target} right, or merge work that does."
        )
        text = f"Nothing was {nothing}: {cause}"
    else:
        sentences = [f"check failed on {target} with this change (`{command}`)."]
        if rejection.target_fails:
            sentences.append(f"{target} by itself fails it too, so the work may not be to blame.")
        what = " ".join([*sentences, _difference_from_own_pass(merge)]).strip()
        cause, text = f"The {what}", f"Nothing was {nothing}: the {what}"
        advice = "" if merge.reverts else f" {_advice(merge, 'fix it')}"
    details = {
        "target": target.branch,
        "command": check.command,
        "output": output[-_OUTPUT_KEPT:].strip(),
        "target_fails": rejection.target_fails,
        "cause": text if merge.reverts or is_blameless else cause,
    }
    failure = Failure(f"{text}{advice} {_ADVICE_TO_FORCE}", Code.CHECK_NOT_PASSED, details)
    return TurnedBack(
        merge.id, failure, is_resolvable=_has_model(merge) and not (is_blameless or merge.reverts)
    )


def _difference_from_own_pass(merge: Merging) -> str:
    if merge.offer is None or merge.offer.unseen is None:
        return ""
    if not merge.offer.unseen:
        return "It passed in its own worktree, without others' work, a fresh set-up or any later edit."
    listed = one_line(", ".join(merge.offer.unseen), 300)
    return f"It passed in its own worktree, which has ignored or hidden files that don't land: {listed}."


def _has_model(merge: Merging) -> bool:
    return not (merge.offer and merge.offer.is_shell_job)


def _advice(merge: Merging, remedy: str) -> str:
    if _has_model(merge):
        return f"`agent-board merge {merge.session} --resolve` has the session {remedy}."
    return f"A shell job can't {remedy}: merge {merge.worktree.target} in {merge.worktree.path} by hand."


def not_for_merging(session_id: str, worktree: Worktree) -> Refusal:
    """Returns the refusal to merge into a remote's branch, which only a push can move."""
    verb = "push" if worktree.is_for_existing_branch else "pr"
    return Refusal(
        f"{session_id} is for {worktree.target}, which is on a remote. "
        f"`agent-board {verb} {session_id}` takes it there.",
        Code.WRONG_STATE,
    )


def instructions(merge: Merging, lost_base: str | None, *, is_merge_started: bool) -> str:
    """Returns what the model is told when its work is sent back. `lost_base` is as for `conflict`."""
    assert merge.failure
    target, details = merge.worktree.target, merge.failure.details
    if merge.failure.code is Code.CHECK_NOT_PASSED:
        opening = (
            f"{target} has been merged into your worktree, so you can reproduce that. Don't abort the merge."
            if is_merge_started
            else f"Run `git rebase --onto {target} {lost_base}` to reproduce that."
            if lost_base
            else f"If your worktree lacks commits of {target}, merge them in to reproduce that."
        )
        return (
            f"[agent-board] Your work was not landed: combined with {target}, it fails the check "
            f"`{details['command']}`. {opening} {_difference_from_own_pass(merge)} "
            "Fix the cause, and keep the intent of both sides. "
            f"You need not commit. The end of its output:\n\n{details['output']}"
        )
    return to_resolve(target, details["files"], lost_base, is_merge_started=is_merge_started)


def to_resolve(target: Target, paths: Sequence[str], lost_base: str | None, *, is_merge_started: bool) -> str:
    """Returns what the model is told of a conflict with a branch."""
    files = "".join(f"\n- {path}" for path in paths)
    if lost_base:
        return (
            f"[agent-board] Your work builds on commits that are not on {target}. Run `git rebase --onto "
            f"{target} {lost_base}` in your worktree. These files will conflict:{files}\n"
            "Resolve each conflict without bringing those commits along, and finish the rebase."
        )
    opening = (
        f"A merge of {target} into your worktree has been started, and these files conflict:"
        if is_merge_started
        else f"Run `git merge {target}` in your worktree. These files will conflict:"
    )
    return (
        f"[agent-board] {opening}{files}\nResolve each conflict so that both sides' intent is kept, and "
        "remove the markers. Don't abort the merge. Stage any file that has no markers (a binary or deleted "
        "one) with git add. You need not commit."
    )


def to_move_off(target: Target, dropped: Sequence[str]) -> str:
    commits = "".join(f"\n- {one_line(each)}" for each in dropped[:100])
    return (
        f"[agent-board] Your branch has others' commits that were since taken off the remote:{commits}\n"
        f"Rebase your own commits, all of them and no others, onto {target}. Resolve each conflict without "
        "bringing those commits along, and finish the rebase."
    )


def cause_of(failure: Failure) -> str:
    """Returns why a merge was turned back, without advice on a verb's flags."""
    return str(failure.details.get("cause", failure.text))


def landed(merge: Merging) -> Landing:
    """Returns how a merge or an unmerge stands that has reached its target."""
    assert merge.link
    target = merge.worktree.target
    if target.remote:
        return Landing("landed", merge.link.after, " ".join((f"Its work is in {target}.", *merge.remarks)))
    if merge.passed:
        how = passed(merge.passed)
    elif merge.link.before == merge.link.after:
        how = f"That changed nothing, as {target} was like that already."
    else:
        how = f"It landed unchecked, as {'that was forced' if merge.request.force else 'there is no check'}."
    if merge.reverts:
        sentences = [f"Reverted on {target}, and the row has its work back.", how]
        return Landing("reverted", merge.link.after, " ".join((*sentences, *merge.remarks)))
    sentences = [f"Merged into {target}.", how]
    if merge.link.is_transplanted:
        sentences.append("It is one commit, as its branch has more than its own work, which `diff` showed.")
    return Landing("landed", merge.link.after, " ".join((*sentences, *merge.remarks)))


def passed(checks: Sequence[str]) -> str:
    return (
        f"It passed {', '.join(f'`{one_line(each)}`' for each in checks)}."
        if checks
        else "There is no check."
    )


def not_landed(merge: Merging) -> Landing:
    """Returns how a merge stands that has been turned back."""
    assert merge.failure
    is_conflict = merge.failure.code is Code.CONFLICT
    reason = merge.failure.text
    cause, output = cause_of(merge.failure), merge.failure.details.get("output")
    if merge.is_sent_back:
        what = "the conflict" if is_conflict else "the failed check"
        cause = reason = f"Not merged yet: it was sent back to resolve {what}. Review that, then merge again."
    return Landing(
        "conflict" if is_conflict else "failed",
        reason=f"{reason}\n{output}" if output else reason,
        cause=cause,
        output=output or None,
        resolution="sent_back" if merge.is_sent_back else "possible" if merge.is_resolvable else None,
    )


def remedy_without_target(merge: Merging, holder: str) -> str:
    """Says what to do when there is no branch to land on. `holder` is the branch or commit with the work."""
    if merge.reverts:
        return "Restore it, then unmerge again."
    return f"Restore it, or merge {holder} by hand." if merge.worktree.target else f"Merge {holder} by hand."
