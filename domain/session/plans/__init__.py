"""A plan: a row with a branch of its own, on which its tasks land in the order of their dependencies."""
