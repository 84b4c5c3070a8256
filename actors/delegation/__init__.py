"""The tools with which a session delegates, and the courier that brings it the results."""
