"""Turns the paths in a user's environment that lead into their checkout towards a worktree instead.

Without this, a session that has the user's virtualenv, PATH or NODE_PATH would edit the worktree's code and
test the checkout's. variables.py is the way in. Nothing here writes to the checkout or to a virtualenv of
the user's, and nothing in the worktree: what must be made goes in a folder beside it.
"""
