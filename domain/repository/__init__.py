"""The rules of a repository: the steps of making, merging and purging worktrees. Start at steps.py."""
