"""Rules between sessions: what a task becomes, where it works, and when it may run."""
