"""The processes that the supervisor runs for sessions: how each is started, talked to and ended."""
