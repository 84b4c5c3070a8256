"""Merging and unmerging: the dialog, and what the user is told of the queue."""
