"""Runs commands under bubblewrap, and gives a confined session's worktree a git folder of its own."""
