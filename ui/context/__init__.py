"""What all features of the board share. board.py gathers it into the one object that views are given."""
