"""The list that completes an @ or a / in the task box and the reply boxes.

The board loads `scope.py` and `view.py` at its start, and the rest once one of those characters is typed.
"""
