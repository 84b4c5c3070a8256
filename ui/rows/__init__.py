"""How a session's row is put into lines, wherever it is shown."""
