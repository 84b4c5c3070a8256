"""The actions that the user adds to the board, with `[commands.NAME]` in config.toml."""

from attrs import frozen


@frozen
class UserCommand:
    name: str
    # This is a shell command.
    run: str
    # With no key, only the menu offers it.
    keys: tuple[str, ...] = ()
    # Whether it gets the screen, instead of running in the background.
    terminal: bool = False
