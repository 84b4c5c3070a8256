"""What is kept in files: the store, the search index, the settings and the sessions' environments."""
