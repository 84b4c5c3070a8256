"""Typing a task, choosing how it runs, and dispatching it."""
