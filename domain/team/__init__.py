"""The rules of a repository's team: its cards, its mail and its claims on paths."""
