"""Reads what a repository says about itself: its check, its set-up and whether its sessions are confined."""
