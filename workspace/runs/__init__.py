"""Looks at a worktree before and after each run: it records the files, and guards the shared stash."""
