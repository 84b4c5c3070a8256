"""A *spare worktree* is checked out while a person types, and becomes the task's own if that is started.

Until then it is on no branch, and no hook has run in it. `filling.py` makes one, and leaves a `Manifest` of
what it was made from. `taking_over.py` compares that with how things stand at the start, and catches up.
"""
