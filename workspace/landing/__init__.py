"""Takes work to its target: makes the commits, checks them in a worktree, and moves the branch."""
