"""Types, transitions and policies. Nothing here does I/O."""
