"""Compares a session's work with its target branch, by merges that are computed apart from any checkout."""
