"""A plan's page, on which it is read, edited and approved."""
