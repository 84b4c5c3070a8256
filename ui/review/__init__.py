"""Reviewing a session's work: its diff, comments and discards."""
