"""Answers the requests of somebody who reviews a session's work."""
