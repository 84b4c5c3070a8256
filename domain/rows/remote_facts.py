"""Words how a row stands with its remote and its machine, for `show` and for the board's preview."""

from ..text import plural
from .badges import last_heard
from .row import Row

_REVIEWS = {"required": "awaits a review", "approved": "approved", "changes_requested": "changes requested"}


def remote_facts(row: Row) -> list[tuple[str, str]]:
    """Returns each fact under its label."""
    facts, request = [], row.pull_request
    if request:
        ci = request.checks and f"CI {request.checks}"
        words = filter(None, (request.state, ci, _REVIEWS.get(request.review or "")))
        facts.append(("Request", f"#{request.number} {', '.join(words)}  {request.url}"))
    is_existing = bool(row.worktree and row.worktree.existing and row.worktree.remote)
    if row.behind and row.worktree and not (is_existing and row.incoming):
        facts.append(("Behind", f"It lacks {plural(row.behind, 'commit')} of {row.worktree.target}."))
    if row.incoming:
        facts.append(("Behind", f"Someone else has pushed {plural(row.incoming, 'commit')} to its branch."))
    if away := words_for_absence(row):
        facts.append(("Away", away))
    elif row.stale:
        age = f"Its news is from {last_heard(row.stale)}" if row.stale.since else "There has been no news"
        facts.append(("Offline", f"{age}, as {row.stale.reason}."))
    return facts


def words_for_absence(row: Row) -> str | None:
    """Says when a row's machine was last seen, if that is away."""
    if not (row.stale and row.stale.machine):
        return None
    seen = f", and was last seen at {last_heard(row.stale)}" if row.stale.since else ""
    return f"{row.stale.machine} is away{seen}: {row.stale.reason}."
