"""The requests that clients make of the supervisor, in a file for each feature.

Each request names the type of its result, so `ask(Show(...))` is known to return a `RowJson`. A new one is
also listed in catalogue.py. docs/protocol.md describes the same for other programs.
"""
