"""The main screen: the header, the list with its preview, the footer, and the way of a key to an action."""
