"""What only a row that runs a command has."""

from attrs import define


@define
class ShellJob:
    # The last text of the steps before it, for {previous}.
    previous: str = ""
    exit_status: int | None = None
