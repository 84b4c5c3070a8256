"""Gives each worktree a git folder of its own, so that nothing done with git there changes the user's.

Start at folder.py, which has the layout. exchange.py keeps such a folder and the user's repository in step.
"""
