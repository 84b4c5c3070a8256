"""Other machines: the links to them, their rows, and the moves of sessions in either direction."""
