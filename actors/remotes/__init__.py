"""Reaches a repository's remotes: git's fetch, and GitHub through the user's own `gh`."""
