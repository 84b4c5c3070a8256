"""A person's presence at a session's own interactive Pi."""

from attrs import define


@define
class Terminal:
    # Someone is about to attach, so its first Pi should be an interactive one.
    start_hosted: bool = False
    attached: bool = False
    # Why the last attach ended, unless the person ended it.
    detached_because: str | None = None
    # What was left in Pi's editor.
    editor_text: str = ""
