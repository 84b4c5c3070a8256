"""The wiring of each feature: a class that builds and opens that feature's views.

`ui/wiring.py` builds these classes and connects them. None of them imports another. Where one leads to
another's view, it is given a function that opens it.

Most views are imported when they are first opened, because they would slow the board's start.
"""
