"""What the keys of the list do to a session, or to the list, that needs no screen of its own."""
