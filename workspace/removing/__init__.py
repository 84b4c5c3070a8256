"""Removes a worktree, after looking for anything that exists only there. Start at retiring.py."""
