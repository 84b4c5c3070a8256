"""What makes a new worktree ready to work in, beyond its files: a command, a script, both or neither."""

from attrs import frozen

# The key in a repository's git config that holds its set-up command. If it is empty, none is wanted.
SETUP_KEY = "agent-board.setup"
# A repository's own set-up script, from the root of the checkout that a worktree comes from.
SETUP_SCRIPT = ".pi/agent-board-setup"


@frozen
class Script:
    path: str
    # The SHA-256 of its content.
    digest: str


@frozen
class SetUpPlan:
    """What setting up a worktree would run now. Two plans are equal if they would run the same."""

    command: str | None = None
    script: Script | None = None
    # Whether the user lets the script run. None if they have not been asked.
    may_run_script: bool | None = None

    @property
    def needs_approval(self) -> bool:
        return self.script is not None and self.may_run_script is None

    @property
    def fingerprint(self) -> str:
        """Is a text that changes whenever what would run does, and is empty if nothing would."""
        digest = self.script.digest if self.script and self.may_run_script else None
        return "\n".join(filter(None, (self.command, digest)))

    @property
    def remark(self) -> str | None:
        """Is a sentence for the row if the script is left out."""
        is_skipped = self.script and not self.may_run_script
        return f"{SETUP_SCRIPT} was not run, as the repository is not trusted." if is_skipped else None


@frozen
class SetUpOffer:
    """What a repository's files imply, of the things that the user has not yet chosen for it."""

    # The set-up, and the files that it goes by.
    command: str | None
    lock_files: tuple[str, ...]
    check: str | None
