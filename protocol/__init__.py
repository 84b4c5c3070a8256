"""What clients ask of the supervisor: a module for each family of requests, with their results.

Each request names the type of its result, so `ask(Show(...))` is known to return a `RowJson`. Results are
TypedDicts, so that a verb can read them as they arrive: building objects needs cattrs, whose import would
slow every verb. docs/reference/protocol.md describes the same for other programs.
"""
