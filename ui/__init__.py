"""The board: a terminal interface made with urwid.

From the top down, each of these layers imports only from those below it:

- `app.py` runs the loop, and `wiring.py` builds the main screen and connects the features.
- `features/` builds each feature's views, and gives each the few things that it uses.
- `views/` has a file for each screen.
- `actions/` has what a key does when that takes a request or a dialog.
- `completion/` has the list that completes an @ or a / in a box.
- `widgets/` has what screens are made of.
- The other files here each have one job for the layers above: the stack of views, the status line,
  requests, the list of sessions, remembered drafts, the table of keys.
"""
