"""The actor that each repository's team has, which owns its cards, mail and claims."""
