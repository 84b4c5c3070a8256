"""What a key does when that takes a request or a dialog. Several views can share one action."""
