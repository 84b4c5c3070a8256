"""Carries out plans. What is due is decided by each plan's own row, in domain/session/plans/."""
