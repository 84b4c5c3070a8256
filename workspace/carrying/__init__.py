"""Carries repositories and worktrees between machines, as folders of files that a link can send."""
