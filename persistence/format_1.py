"""Reads a session as the first store format held it: as one flat object, where it now has parts."""

from typing import Any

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


def in_parts(snapshot: dict[str, Any]) -> dict[str, Any]:
    """Returns a snapshot of either format in today's shape."""
    if "conversation" in snapshot:
        return snapshot
    rest = dict(snapshot)
    parts = {
        part: {_RENAMED.get(name, name): rest.pop(name) for name in names.split() if name in rest}
        for part, names in _PARTS.items()
    }
    return rest | parts
