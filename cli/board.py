"""Opening the board."""
