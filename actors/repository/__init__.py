"""The actor that each repository has, which owns its worktrees, merges and purges."""
