"""Makes a worktree, gives it what git does not check out, and mends it. Start at worktrees.py."""
