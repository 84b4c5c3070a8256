"""Commits the work in a worktree, and pushes its branch."""
