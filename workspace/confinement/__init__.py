"""Runs commands under bubblewrap: behind a fence, or confined. Start at bubblewrap.py."""
