"""Keeps rows true to their target branches, whoever moves those. It reads repositories and changes none."""
