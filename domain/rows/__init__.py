"""Sessions as clients see them: rows, their groups, filters, and finding one by name."""
