"""The verbs for getting started: `completions`, `demo` and `install-extension`."""

import click

from ..protocol.transport.address import this_environment
from ..protocol.transport.routes import THIS_COMMAND
from .connection import address
from .printing import say
from .streams import only_prints


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
@only_prints
def completions(context: click.Context, shell: str) -> None:
    """Print a shell's completion script.

    For bash, add this to ~/.bashrc: eval "$(agent-board completions bash)"
    """
    from click.shell_completion import get_completion_class

    completion = get_completion_class(shell)
    assert completion
    click.echo(completion(context.find_root().command, {}, "agent-board", "_AGENT_BOARD_COMPLETE").source())


@click.command()
def demo() -> None:
    """Learn the board in two minutes, with a scripted model. Needs no account."""
    from ..demo.lesson import Lesson
    from ..demo.stage import staged
    from ..persistence.settings import load_settings, settings_file
    from ..ui.keys import keymap_with
    from .board import open_board, require_terminal

    require_terminal()
    # The lesson teaches the keys that the user will really have. It takes none of their other settings.
    own_store = address().root
    keymap = keymap_with(load_settings(own_store).keys, settings_file(own_store))
    say("Setting up the demo…", err=True)
    with staged(THIS_COMMAND) as ids:
        open_board(label="DEMO · scripted model", guide=Lesson(ids).advise, keymap=keymap)
    say("The demo is cleared away. Run this in your project, without “demo”.", err=True)


@click.command("install-extension")
@click.option("--remove", is_flag=True, help="Take it out again.")
def install_extension(remove: bool) -> None:
    """Add /agent-board, /agents, /bg and the dock to your own Pi."""
    from ..pi import registration

    if remove:
        say("Removed from Pi." if registration.remove(this_environment()) else "It was not installed.")
    else:
        registration.install(this_environment(), THIS_COMMAND)
        say("Installed. Start pi, or /reload in it, and try /agent-board.")
