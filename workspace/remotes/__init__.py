"""A repository's remotes: which branch is where, fetching them, and distrusting a stranger's."""
