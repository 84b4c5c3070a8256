"""The board's screens, a file for each."""
