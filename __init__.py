"""Agent Board: one terminal board for many background Pi sessions."""

__version__ = "0.3.0"
