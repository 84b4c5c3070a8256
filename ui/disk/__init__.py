"""What takes up the disk, and the keys that free it."""
