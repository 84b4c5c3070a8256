"""One session: its record, what can happen to it, and the pure transitions. Start at lifecycle.py."""
