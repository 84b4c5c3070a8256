"""Knows which sessions exist, routes messages to their actors, and admits their runs."""
