"""The landing queue's work: combining queued merges, checking them, and moving their target."""
