"""The git behind a review: trees of the files as they are, what has been read, and discarding."""
