"""Peeking at a session, and answering or replying to it."""
