"""Other machines: the view that lists them, moving sessions, and programs that run there."""
