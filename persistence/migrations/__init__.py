"""What brings a store of an earlier format up to this one. Each step runs once, in a transaction.

A new field with a default needs no step. A snapshot that can't be read is left as it is.
"""
