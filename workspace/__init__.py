"""Git: checkouts, worktrees, diffs and merges."""
