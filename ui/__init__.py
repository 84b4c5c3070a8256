"""The urwid board."""
