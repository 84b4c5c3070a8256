"""A team's cards."""
