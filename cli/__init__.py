"""The verbs. Each imports what it needs late, to start quickly."""
