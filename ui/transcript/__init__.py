"""Reading a session's conversation, or a shell job's output."""
