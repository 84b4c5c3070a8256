"""Puts new rows on the board: tasks, forks, and sessions that existed before."""
