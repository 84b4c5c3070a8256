"""Pi processes of each kind, and the marks and locks that keep track of them."""
