"""Converts the JSON that earlier store formats held."""

import re
from typing import Any

from ...domain.text import one_line

# The fields that each part took from the flat snapshot.
_PARTS = {
    "conversation": "session_file owns_file session_id name_in_file model last_text usage audited audited_to "
    "outbox accepted flight dialogs",
    "work": "cwd project checkout base worktree trust_as approved waits_for_checkout changes unmeasured "
    "measuring measure_after check",
    "outcome": "error question options stopped_because",
    "family": "after deferred succeeds inherited_hold lineage endings progress batches told handed",
    "membership": "awaiting mail_taken mail_wakes",
    "summary": "brief named titled digest digest_ticket helper_usage",
    "terminal": "start_hosted attached detached_because editor_text",
    "shell_job": "previous exit_status",
}
_RENAMED = {
    "session_file": "file",
    "session_id": "pi_id",
    "told": "delivered_news",
    "handed": "unrecorded_news",
    "awaiting": "awaited_signature",
    "helper_usage": "usage",
}


# What format 2 put after the cause, in the reason why work was turned back.
_ADVICE = re.compile(
    r" `agent-board merge \S+ --resolve` has the session [a-z ]+\.| --force skips the check\."
)


def in_format_3(earlier: dict[str, Any]) -> dict[str, Any]:
    """Returns a session's snapshot with the facts that earlier formats had only in sentences."""
    snapshot = _in_parts(earlier)
    if (run := snapshot.get("run")) and (text := run.pop("waiting_for", None)):
        # The scheduler says the kind again before the row is shown. Only a budget's matters until then.
        run["wait"] = {"kind": "budget" if run.pop("waits_for_budget", False) else "slot", "text": text}
    if (landing := snapshot["work"].get("landing")) and landing["status"] in ("conflict", "failed"):
        sentences, _, output = (landing.get("reason") or "").partition("\n")
        landing |= {"cause": _ADVICE.sub("", sentences), "output": output or None}
    is_completed_job = snapshot["launch"].get("shell") and snapshot["state"] == "completed"
    if is_completed_job and not snapshot["unread"] and not snapshot["outcome"].get("before_done"):
        # Marking it done left no other trace, and it must not come back as work to review.
        snapshot["outcome"]["before_done"] = {
            "state": "completed",
            "error": None,
            "question": None,
            "options": [],
        }
    family = snapshot["family"]
    family["delegations"] = family.pop("batches", {})
    if lineage := family.get("lineage"):
        lineage["delegation_id"] = lineage.pop("batch", None)
    if snapshot.get("attempts"):
        model = one_line((snapshot["launch"]["model"] or "").rpartition("/")[2], 40)
        found = re.search(rf" \(({re.escape(model)} #\d)\)$", snapshot["name"])
        snapshot["attempt_label"] = found[1] if found else model
    return snapshot


def choices_in_format_3(choices: dict[str, Any]) -> dict[str, Any]:
    """Returns the Start dialog's remembered choices.

    Without a version, "auto" was a default and no choice.
    """
    if not choices.pop("version", None) and choices.get("isolation") == "auto":
        del choices["isolation"]
    return choices


def operations_in_format_3(operations: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Returns a repository's unfinished operations. A merge now deletes its files after it has reported."""
    is_deleting = {"kind": "merging", "step": "delete"}.items()
    return [each | {"step": "report"} if is_deleting <= each.items() else each for each in operations]


def _in_parts(snapshot: dict[str, Any]) -> dict[str, Any]:
    """Returns a snapshot in parts. The first format had one flat object."""
    if "conversation" in snapshot:
        return snapshot
    rest = dict(snapshot)
    parts = {
        part: {_RENAMED.get(name, name): rest.pop(name) for name in names.split() if name in rest}
        for part, names in _PARTS.items()
    }
    return rest | parts
