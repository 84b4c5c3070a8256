"""Handing the terminal to a session's own Pi."""
