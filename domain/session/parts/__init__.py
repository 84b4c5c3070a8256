"""The parts of a session's record. Each feature keeps its fields in a part of its own."""
