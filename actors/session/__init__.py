"""The actor that each active session has, and the drivers that carry out its effects."""
