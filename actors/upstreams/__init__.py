"""Keeps rows true to their remotes: it fetches, asks GitHub, and finishes work that has arrived."""
