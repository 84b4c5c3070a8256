"""What a process started by hand would inherit. It holds secrets: never store or log it."""

from dataclasses import dataclass, field

# This variable is set in every process of a session, so that they can all be found again.
MARK = "AGENT_BOARD_MARK"


# Not a class of attrs, whose import would slow every verb.
@dataclass(frozen=True, slots=True)
class Environment:
    variables: dict[str, str] = field(repr=False)
    cwd: str = "/"
    umask: int = 0o022

    def option(self, name: str) -> str | None:
        """Returns the variable `AGENT_BOARD_<name>`, or else its older spelling. Empty counts as unset."""
        return self.variables.get(f"AGENT_BOARD_{name}") or self.variables.get(f"AGENT_VIEW_{name}") or None
