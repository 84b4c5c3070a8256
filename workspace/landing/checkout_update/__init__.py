"""Moves a branch and the user's checkout of it to another commit, entirely or not at all.

`git merge --ff-only` writes file after file, so a failing filter, a full disk or a kill leaves it half done.
Here all that can fail comes first: staging.py writes every new file into a folder of its own. Then
swapping.py only renames. That can be finished or undone from wherever it was interrupted, because the
staging folder shows how far it had come. plan.py has the record that the two share.
"""
