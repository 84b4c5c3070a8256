"""A session's runs, and the attempts at one task side by side."""
