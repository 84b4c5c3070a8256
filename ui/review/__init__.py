"""What the review view is made of: the diff as rows, how those are drawn, and what its keys change."""
