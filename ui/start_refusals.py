"""Rewords the refusal of a task for the board, which has the Start dialog's fields in place of flags."""

# This maps the supervisor's words to the board's.
_REWORDINGS = {
    "To run unconfined, use --no-sandbox.": "To run unconfined, turn Confinement off.",
    "Drop --no-sandbox.": "Turn Confinement on.",
    "--no-worktree rules that out. Drop that flag": "“in place” rules that out. Choose another Isolation",
    "or use --read-only or --no-sandbox.": "or choose read-only, or turn Confinement off.",
    "or drop --no-worktree.": "or choose another Isolation.",
    "Drop --no-worktree.": "Choose another Isolation.",
    "Drop --worktree.": "Choose one model, or another Directory.",
    "or add --read-only.": "or choose read-only as the Isolation.",
    "or choose another with --cwd.": "or choose another Directory.",
}


def without_flags(refusal: str) -> str:
    for theirs, ours in _REWORDINGS.items():
        refusal = refusal.replace(theirs, ours)
    return refusal
